/*
target = "dw.mailing"

[options]
truncate = true
*/
select mail from files.shop
union select address from files.fair
minus select mail from files.opted_out
