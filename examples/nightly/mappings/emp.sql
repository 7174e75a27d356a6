/*
target = "dw.emp"
ikm = "merge"

[options]
flow_control = true
*/
select * from files.emp
