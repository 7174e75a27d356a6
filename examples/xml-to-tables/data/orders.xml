<?xml version="1.0" encoding="UTF-8"?>
<orders xmlns="urn:example:shop">
  <order number="1001">
    <customer><name>Bakery &amp; Co</name><city>Lyon</city></customer>
    <line sku="FLOUR"><qty>20</qty><price>0.95</price></line>
    <line sku="YEAST"><qty>4</qty><price>2.40</price></line>
  </order>
  <order number="1002">
    <customer><name>Corner Café</name></customer>
    <line sku="SUGAR"><qty>5</qty><price>1.10</price></line>
  </order>
</orders>
