/*
target = "dw.dim_product"
ikm = "scd2"

[options]
key = ["sku"]
surrogate_key = "product_key"
overwrite = ["title"]
effective = "#DAY"
*/
select sku, title, price from dw.stg_product
