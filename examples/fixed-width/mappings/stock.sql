/*
target = "dw.stock"

[options]
truncate = true
*/
select * from files.stock
