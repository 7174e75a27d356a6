/*
description = "Sample rows for the shop. Its tag keeps it out of the nightly plan"
target = "shop.#TABLE"
for_each = "sample.*"
tags = ["sample"]

[options]
truncate = true
*/
select * from sample.#TABLE
