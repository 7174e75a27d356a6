-- `eltra reverse files` proposes such a model from the data.
create table stock (
  item        varchar options (width = 7),
  description varchar options (width = 20),
  on_hand     integer options (width = 8),
  counted     date    options (width = 11, format = 'dd.MM.yyyy')
) with (file = 'STOCK.txt', format = 'fixed', header = 1);
