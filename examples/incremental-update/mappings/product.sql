/*
target = "dw.product"
ikm = "merge"

[options]
key = ["sku"]
delete_missing = true
max_deletes = "50%"
not_compared = ["changed_in"]
*/
select sku, name, price, #SESSION_ID as changed_in
from files.product
