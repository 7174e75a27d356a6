/*
target = "dw.dim_customer"
ikm = "scd2"

[options]
key = ["id"]
surrogate_key = "sk"
overwrite = ["phone"]
*/
select id, city, phone
from files.customer
