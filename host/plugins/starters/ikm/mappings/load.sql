/*
target = "dw.customer"
ikm = "PLUGIN_NAME"

[options]
key = ["id"]
*/
select id, name from src.customer
