-- The agent that runs or ran it, and the only one that may take it from the queue.
alter table session add column agent text;
alter table session add column wanted text;
-- When the agent started that holds its secrets, and so is the only one that can run it.
alter table session add column holder bigint;
alter table session add column started_by text;
alter table session add column schedule text;
-- Whether it stays queued while another of its schedule runs.
alter table session add column waits bigint not null default 0;
-- What its running task has moved so far.
alter table session add column progress text;

create index session_queued on session (id) where status = 'queued';
create index session_by_schedule on session (schedule, id) where schedule is not null;
create index session_by_name on session (name, id);

-- Each lives as long as its owner's lock.
create table agent (
    owner       text primary key,
    name        text not null,
    address     text not null,
    concurrency bigint not null,
    started     bigint not null
);

create table schedule (
    name     text primary key,
    -- Every time up to this has been dealt with.
    last_due bigint not null,
    -- Its pattern and its zone. Under new ones, it has missed nothing.
    times    text not null
);

create table account (
    name     text primary key,
    role     text not null,
    -- An argon2 hash. With none, only its tokens work.
    password text
);

create table token (
    id      integer primary key autoincrement,
    -- The SHA-256 of the token, which itself is not kept.
    digest  text not null unique,
    holder  text not null,
    -- That which a directory gave. With none, the holder is an account.
    role    text,
    label   text not null,
    -- Whether it is a browser's cookie.
    browser bigint not null,
    created bigint not null,
    expires bigint
);

create table activity (
    id     integer primary key autoincrement,
    moment bigint not null,
    who    text not null,
    what   text not null
);
