/*
target = "dw.stg_#TABLE"
for_each = "shop.*"

[options]
truncate = true
*/
select * from shop.#TABLE
