//! One suite, which each test plays on SQLite and then on PostgreSQL.

use eltra_test_servers::{Log, Postgres, Purpose};
use sqlx::Row;

use super::*;

const FOLDER: &str = "a b?#%";

enum Place {
    Folder(tempfile::TempDir),
    Database(String),
}

impl Place {
    async fn try_open(&self) -> Result<Repository> {
        match self {
            Self::Folder(folder) => Repository::open(&folder.path().join(FOLDER)).await,
            Self::Database(url) => Repository::connect(url, None).await,
        }
    }

    async fn open(&self) -> Repository {
        self.try_open().await.unwrap()
    }
}

async fn start<'r>(repository: &'r Repository, parent: Option<u64>) -> SessionLog<'r> {
    repository.start_session(Opening { name: "load", context: "dev", parent, ..Opening::default() }).await.unwrap()
}

fn ended(status: Status) -> Outcome {
    Outcome { status, counts: Counts { inserts: 3, errors: 1, ..Counts::default() }, message: None }
}

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        #[test]
        fn the_suite_passes_on_sqlite_and_postgres() {
            let (server, runtime) = (Postgres::start(Purpose::Tests, Log::Usual).unwrap(), tokio::runtime::Runtime::new().unwrap());
            $(for place in [Place::Folder(tempfile::tempdir().unwrap()), Place::Database(server.create_database(stringify!($test)).unwrap())] {
                runtime.block_on($test(&place));
            })*
        }
    };
}

on_both![
    a_session_reads_back_as_it_was_logged,
    a_session_runs_only_as_long_as_its_owner_lives,
    only_one_can_resume_and_finds_the_checkpoints,
    a_purge_takes_whole_families_and_leaves_no_orphan,
    many_at_once_get_each_number_and_version_once,
    a_repository_of_a_later_format_is_refused,
];

async fn a_session_reads_back_as_it_was_logged(place: &Place) {
    let repository = place.open().await;
    let mut log = start(&repository, None).await;
    log.start_step("load").await.unwrap();
    log.start_task("Insert", "insert …").await.unwrap();
    log.end_task(Status::Done, Some(3), None).await.unwrap();
    log.end_step(ended(Status::Warning)).await.unwrap();
    log.end(ended(Status::Warning)).await.unwrap();
    let stored = repository.session(log.session.id).await.unwrap().unwrap();
    assert_eq!(format!("{stored:?}"), format!("{:?}", log.session));
}

async fn a_session_runs_only_as_long_as_its_owner_lives(place: &Place) {
    let reader = place.open().await;
    for (task, message) in [("Insert", "before the session did"), (COMMIT_TASK, "check the target")] {
        let writer = place.open().await;
        let mut log = start(&writer, None).await;
        log.start_step("load").await.unwrap();
        log.start_task(task, "\0").await.unwrap();
        let id = log.session.id;
        for repository in [&reader, &writer] {
            assert_eq!(repository.sessions(1).await.unwrap()[0].outcome.status, Status::Running);
        }
        writer.close().await.unwrap();
        // A server takes a moment to see that its client has left.
        while reader.summary(id).await.unwrap().unwrap().outcome.status == Status::Running {
            tokio::task::yield_now().await;
        }
        let session = reader.session(id).await.unwrap().unwrap();
        assert_eq!((session.outcome.status, session.steps[0].tasks[0].status), (Status::Error, Status::Error));
        assert!(session.outcome.message.unwrap().contains(message));
    }
}

async fn only_one_can_resume_and_finds_the_checkpoints(place: &Place) {
    let (one, other) = (place.open().await, place.open().await);
    let mut log = start(&one, None).await;
    let (kept, undone) =
        (log.checkpoint("a", "1", Some("?")).await.unwrap(), log.checkpoint("a", "2", Some("?")).await.unwrap());
    log.checkpoint("a", "3", Some("?")).await.unwrap();
    log.settle(kept, true).await.and(log.settle(undone, false).await).unwrap();
    log.end(ended(Status::Error)).await.unwrap();
    let resume = async |repository| {
        Repository::resume_session(repository, log.session.id, None, &[Status::Error]).await.unwrap()
    };
    let resumed: Vec<SessionLog<'_>> =
        <[_; 2]>::from(tokio::join!(resume(&one), resume(&other))).into_iter().flatten().collect();
    assert_eq!(resumed.len(), 1);
    let found: Vec<_> =
        resumed[0].recall("a").into_iter().map(|found| (found.state, found.receipt.is_some())).collect();
    assert_eq!(found, [("1".into(), false), ("3".into(), true)]);
}

async fn a_purge_takes_whole_families_and_leaves_no_orphan(place: &Place) {
    let repository = place.open().await;
    for child_runs_on in [false, true, false] {
        let mut parent = start(&repository, None).await;
        let mut child = start(&repository, Some(parent.session.id)).await;
        child.start_step("step").await.and(child.start_task("task", "").await).unwrap();
        child.checkpoint("key", "", None).await.unwrap();
        parent.end(ended(Status::Done)).await.unwrap();
        if !child_runs_on {
            child.end(ended(Status::Done)).await.unwrap();
        }
    }
    assert_eq!(repository.purge(&Purge { status: Some(Status::Error), ..Purge::default() }).await.unwrap(), 0);
    assert_eq!(repository.purge(&Purge { keep: 1, ..Purge::default() }).await.unwrap(), 2);
    let left = "select (select min(session) from step), (select min(session) from task), (select min(session) from checkpoint)";
    let row = &repository.rows(sqlx::query(left)).await.unwrap()[0];
    assert_eq!([0, 1, 2].map(|column| row.get::<i64, _>(column)), [4; 3]);
}

async fn many_at_once_get_each_number_and_version_once(place: &Place) {
    let work = async |number: u8| {
        let repository = place.open().await;
        let drawn = repository.change_sequence("dev", "BATCH", 1, |next| Some(next + 1)).await.unwrap().unwrap();
        (drawn, repository.shelve("Load", None, &[(number.to_string(), vec![number, 0])]).await.unwrap().0.version)
    };
    let all: Vec<(i64, String)> = std::thread::scope(|scope| {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let threads: Vec<_> = (0..12).map(|number| scope.spawn(move || runtime().block_on(work(number)))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(all.iter().map(|(drawn, _)| drawn).sum::<i64>(), (1..=12).sum::<i64>());
    let repository = place.open().await;
    let versions: Vec<String> =
        repository.scenarios(Some("LOAD")).await.unwrap().into_iter().map(|own| own.version).collect();
    assert_eq!(versions, (1..=12).map(|number| format!("{number:03}")).collect::<Vec<_>>());
    assert_eq!(repository.shelve("load", Some("1"), &[("other".into(), vec![])]).await.unwrap().1, Shelved::Taken);
    assert_eq!(repository.blob("7").await.unwrap(), [7, 0]);
}

async fn a_repository_of_a_later_format_is_refused(place: &Place) {
    let later = "insert into _sqlx_migrations select 999, 'later', installed_on, success, checksum, 0 from _sqlx_migrations limit 1";
    place.open().await.write(sqlx::query(later)).await.unwrap();
    assert!(matches!(place.try_open().await, Err(Error::Newer)));
}

#[tokio::test]
async fn a_repository_of_each_earlier_format_keeps_its_sessions() {
    let (server, mut places) = (
        tokio::task::spawn_blocking(|| Postgres::start(Purpose::Tests, Log::Usual)).await.unwrap().unwrap(),
        Vec::new(),
    );
    for format in 1..store::SQLITE_MIGRATIONS.len() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join(FOLDER)).unwrap();
        let url = format!(
            "sqlite://{}?mode=rwc",
            url::Url::from_file_path(folder.path().join(FOLDER).join("repository.db")).unwrap().path()
        );
        places.push((store::open(&url, &[], &store::SQLITE_MIGRATIONS[..format]).await, Place::Folder(folder)));
    }
    for format in 1..store::POSTGRES_MIGRATIONS.len() {
        let url = std::thread::scope(|scope| scope.spawn(|| server.create_database(&format!("old{format}"))).join())
            .unwrap()
            .unwrap();
        let settings = ["create schema eltra; set search_path = eltra"];
        places.push((store::open(&url, &settings, &store::POSTGRES_MIGRATIONS[..format]).await, Place::Database(url)));
    }
    for (old, place) in places {
        let (mut old, insert) = (
            old.unwrap(),
            "insert into session (name, context, owner, status, started, inserts) values ('a', 'dev', '', 'done', 0, 7)",
        );
        sqlx::query(insert).execute(&mut old).await.unwrap();
        old.close().await.unwrap();

        let session = place.open().await.session(1).await.unwrap().unwrap();
        assert_eq!((session.name.as_str(), session.outcome.counts.inserts, session.parent), ("a", 7, None));
    }
}
