/*
description = "One more row for each night's load"
target = "dw.load_log"
*/
select #DAY as loaded_day, count(*) as sales from dw.fact_sale where sold = #DAY
