create table emp (
  id   integer primary key,
  sal  integer not null,
  dept integer references files.dept (id),
  constraint paid check (sal > 0)
);
