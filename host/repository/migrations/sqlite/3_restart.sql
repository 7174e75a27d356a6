-- `plan` or `session`.
alter table session add column kind text not null default 'session';
-- That of its scenario.
alter table session add column version text;
-- How to start it again, as JSON. One that has none is restarted by its parent.
alter table session add column launch text;
-- The key of the work in its parent that started it.
alter table session add column origin text;
alter table session add column stop bigint not null default 0;

create index session_by_start on session (started) where parent is null;

-- What a restart need not do again. It is in doubt while it has a receipt, by which its server can tell.
create table checkpoint (
    session bigint not null references session on delete cascade,
    number  bigint not null,
    key     text not null,
    state   text not null,
    receipt text,
    primary key (session, number)
);

-- By the SHA-256 of its bytes.
create table blob (
    digest text primary key,
    bytes  blob not null
);

create table scenario (
    name    text not null,
    version text not null,
    digest  text not null references blob,
    created bigint not null
);

create unique index scenario_by_name on scenario (lower(name), version);
