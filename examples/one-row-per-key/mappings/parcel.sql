/*
target = "dw.parcel"
ikm = "merge"

[options]
key = ["parcel"]
duplicates = "keep-last"
*/
select * from files.status
