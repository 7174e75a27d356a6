create table sales (
  receipt  integer,
  sold     date,
  customer integer,
  sku      varchar(8),
  quantity integer
) with (file = 'sales_*.csv', header = 1, on_error = 'reject', archive = 'done');
