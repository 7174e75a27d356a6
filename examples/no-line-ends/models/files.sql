-- Records of 15 bytes, one after another. Those that start with `H` are headers, and are passed over.
create table payment (
  kind    varchar options (width = 1, record_code = 'P'),
  account varchar options (width = 5),
  cents   integer options (width = 7),
  zone    varchar options (width = 2)
) with (file = 'PAYMENTS.dat', format = 'fixed', record_length = 15);
