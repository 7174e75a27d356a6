create table emp (
  empno integer primary key,
  ename varchar(20),
  sal   decimal(7,2),
  constraint paid check (sal > 0)
);
