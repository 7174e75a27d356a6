/*
target = "dw.dim_customer"
ikm = "scd2"

[options]
key = ["id"]
surrogate_key = "customer_key"
overwrite = ["email"]
effective = "#DAY"
*/
select id, name, city, email from dw.stg_customer
