/*
target = "dw.customer"
ikm = "PLUGIN_NAME"

[options]
truncate = true
scope = "id > 1"
*/
select id, name from src.customer
