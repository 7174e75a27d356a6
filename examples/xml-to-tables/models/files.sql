create table line (
  line_pk  bigint options (path = '#'),
  order_fk bigint options (path = '../#'),
  sku      text options (path = '@sku'),
  qty      bigint,
  price    numeric,
  primary key (line_pk),
  foreign key (order_fk) references order (order_pk)
) with (file = 'orders.xml', format = 'xml', path = '/orders/order/line', decimal = '.');

create table order (
  order_pk      bigint options (path = '#'),
  number        bigint options (path = '@number'),
  customer_name text options (path = 'customer/name'),
  customer_city text options (path = 'customer/city'),
  primary key (order_pk)
) with (file = 'orders.xml', format = 'xml', path = '/orders/order');
