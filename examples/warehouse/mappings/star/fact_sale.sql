/*
description = "Replaces one day. Each sale gets the versions that held at its end"
target = "dw.fact_sale"

[options]
delete_all = true
scope = "sold = #DAY"
flow_control = true
max_errors = 100
*/
select s.receipt, s.sold, c.customer_key, p.product_key, s.quantity, s.quantity * p.price as amount
from dw.stg_sale s
left join dw.dim_customer c on c.id = s.customer and s.sold >= date(c.valid_from) and s.sold < date(c.valid_to)
left join dw.dim_product p on p.sku = s.sku and s.sold >= date(p.valid_from) and s.sold < date(p.valid_to)
where s.sold = #DAY
