-- Times are microseconds since 1970, in UTC.

create table session (
    id      integer primary key autoincrement,
    name    text not null,
    context text not null,
    -- The lock that its process holds while it runs.
    owner   text not null,
    status  text not null,
    started bigint not null,
    ended   bigint,
    inserts bigint not null default 0,
    updates bigint not null default 0,
    deletes bigint not null default 0,
    errors  bigint not null default 0,
    message text
);

create index session_running on session (id) where status = 'running';

create table step (
    session bigint not null references session on delete cascade,
    number  bigint not null,
    name    text not null,
    status  text not null,
    started bigint not null,
    ended   bigint,
    inserts bigint not null default 0,
    updates bigint not null default 0,
    deletes bigint not null default 0,
    errors  bigint not null default 0,
    message text,
    primary key (session, number)
);

create table task (
    session bigint not null,
    step    bigint not null,
    number  bigint not null,
    name    text not null,
    sql     text not null,
    status  text not null,
    started bigint not null,
    ended   bigint,
    rows    bigint,
    message text,
    primary key (session, step, number),
    foreign key (session, step) references step on delete cascade
);
