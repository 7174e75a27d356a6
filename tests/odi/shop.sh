# shellcheck shell=bash
# Imports these files of rows with those of the shop, goes into the new project, and gives it its servers and its data.
import_with_shop() {
  local rows
  mkdir exports
  for rows in "$REPOSITORY/tests/odi/shop.rows" "$@"; do odi-export "$rows" > "exports/$(basename "$rows").xml"; done
  eltra import odi exports -o new && cd new || return
  printf 'SHOP_URL=%s\nWAREHOUSE_URL=%s\n' "$SRC" "$DW" > .env
  mkdir -p data/lists
  printf 'zip;town\r\n1;K\366ln\r\n' > data/lists/towns_2026.txt
  src "create table customer (id integer, name varchar(20), zip varchar(5)); create table sale (customer_id integer, amount decimal(7,2));
    insert into customer values (1, 'Ann', '1'), (2, null, '9'), (3, 'Cy', '1');
    insert into sale values (1, 10), (1, 5), (2, 1), (3, -4)"
}
