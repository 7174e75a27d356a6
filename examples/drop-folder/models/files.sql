-- Where a sender writes straight into the folder, add `settle = '30s'`.
create table sales (
  till   integer,
  sold   date,
  amount decimal(9,2)
) with (file = 'sales_*.csv', header = 1, on_error = 'reject', archive = 'done');
