create table customer (id integer primary key, name varchar(20) not null, check (id > 0));
