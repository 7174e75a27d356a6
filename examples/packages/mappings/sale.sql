/*
target = "dw.sale"
ikm = "merge"

[options]
key = ["shop", "id"]
*/
select #SHOP as shop, id, amount from shop.sales
