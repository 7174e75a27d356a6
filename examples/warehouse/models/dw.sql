-- A sale whose lookup finds nothing breaks NOT NULL, and is set aside.
create table fact_sale (
  receipt      integer primary key,
  sold         date not null,
  customer_key bigint not null,
  product_key  bigint not null,
  quantity     integer,
  amount       decimal(11,2),
  constraint some_sold check (quantity > 0)
);
