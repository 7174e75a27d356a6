/*
target = "dw.stg_sale"
consume = "files.sales"
ikm = "merge"

[options]
key = ["receipt"]

[full_options]
delete_missing = true
*/
select receipt, sold, customer, sku, quantity, _file as origin from files.sales
