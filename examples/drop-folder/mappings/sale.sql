/*
target = "dw.sale"
consume = "files.sales"

[full_options]
truncate = true
*/
select till, sold, amount, _file as origin from files.sales
