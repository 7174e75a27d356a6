/*
target = "dw.orders"

[options]
truncate = true
*/
select number, customer_name, customer_city from files."order"
