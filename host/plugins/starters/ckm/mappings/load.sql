/*
target = "dw.customer"
ckm = "PLUGIN_NAME"

[options]
flow_control = true
*/
select id, name from src.customer
