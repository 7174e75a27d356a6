/*
description = "Keeps each table of the shop equal to its source"
for_each = "shop.*"
target = "dw.#TABLE"
ikm = "merge"
journal = "shop.#TABLE"

[options]
add_columns = true
*/
select * from shop.#TABLE
