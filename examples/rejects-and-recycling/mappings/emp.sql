/*
target = "dw.emp"
ikm = "merge"

[options]
flow_control = true
recycle_errors = true
max_errors = 100
*/
select * from files.emp
