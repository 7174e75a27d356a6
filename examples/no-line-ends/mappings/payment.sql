/*
target = "dw.payment"

[options]
truncate = true
*/
select account, cents, zone, _line as record from files.payment
