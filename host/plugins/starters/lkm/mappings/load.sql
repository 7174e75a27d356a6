/*
target = "dw.customer"
lkm = "PLUGIN_NAME"
*/
select id, upper(name) as name from files.customer
