/*
target = "dw.order_line"

[options]
truncate = true
*/
select o.number, l.sku, l.qty, l.price
from files.line l
join files."order" o on o.order_pk = l.order_fk
