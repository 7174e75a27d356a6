-- The session whose step started this one.
alter table session add column parent bigint references session;

create index session_by_parent on session (parent) where parent is not null;

-- Values outlive the sessions that set them. That with the highest id is the latest.
create table variable (
    id      integer primary key autoincrement,
    context text not null,
    name    text not null,
    value   text,
    saved   bigint not null
);

create index variable_by_name on variable (context, name, id);

create table sequence (
    context text not null,
    name    text not null,
    next    bigint not null,
    primary key (context, name)
);
