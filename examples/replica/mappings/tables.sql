/*
description = "Keeps each table of the shop equal to its source"
for_each = "shop.*"
target = "dw.#TABLE"
ikm = "merge"
journal = "shop.#TABLE"
*/
select * from shop.#TABLE
