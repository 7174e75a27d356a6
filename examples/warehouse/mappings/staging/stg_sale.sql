/*
target = "dw.stg_sale"
consume = "files.sales"

[full_options]
truncate = true
*/
select receipt, sold, customer, sku, quantity, _file as origin from files.sales
