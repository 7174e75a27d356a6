use super::*;

#[tokio::test]
async fn a_session_reads_back_as_it_was_logged() {
    let folder = tempfile::tempdir().unwrap();
    let repository = Repository::open(folder.path()).await.unwrap();
    let mut log = repository.start_session("load", "dev", None).await.unwrap();
    log.start_step("load").await.unwrap();
    log.start_task("Insert", "insert …").await.unwrap();
    log.end_task(Status::Done, Some(3), None).await.unwrap();
    let outcome = Outcome {
        status: Status::Warning,
        counts: Counts { inserts: 3, errors: 1, ..Counts::default() },
        message: None,
    };
    log.end_step(outcome.clone()).await.unwrap();
    log.end(outcome).await.unwrap();
    let stored = repository.session(log.session.id).await.unwrap().unwrap();
    assert_eq!(format!("{stored:?}"), format!("{:?}", log.session));
}

#[tokio::test]
async fn a_session_runs_only_as_long_as_its_owner_lives() {
    let folder = tempfile::tempdir().unwrap();
    let (writer, reader) =
        (Repository::open(folder.path()).await.unwrap(), Repository::open(folder.path()).await.unwrap());
    for (task, message) in [("Insert", "before the session did"), (COMMIT_TASK, "check the target")] {
        let mut log = writer.start_session("load", "dev", None).await.unwrap();
        log.start_step("load").await.unwrap();
        log.start_task(task, "").await.unwrap();
        assert_eq!(reader.sessions(1).await.unwrap()[0].outcome.status, Status::Running);
        let id = log.session.id;
        drop(log);
        let session = reader.session(id).await.unwrap().unwrap();
        assert_eq!((session.outcome.status, session.steps[0].tasks[0].status), (Status::Error, Status::Error));
        assert!(session.outcome.message.unwrap().contains(message));
    }
}

#[tokio::test]
async fn a_repository_of_a_later_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let repository = Repository::open(folder.path()).await.unwrap();
    let later = "insert into _sqlx_migrations values (999, 'later', current_timestamp, true, x'', 0)";
    sqlx::query(later).execute(&mut *repository.connection.lock().await).await.unwrap();
    repository.close().await.unwrap();
    assert!(matches!(Repository::open(folder.path()).await, Err(Error::Newer)));
}

#[tokio::test]
async fn a_repository_of_the_first_format_keeps_its_sessions() {
    use sqlx::ConnectOptions;

    let folder = tempfile::tempdir().unwrap();
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(folder.path().join("repository.db"));
    let mut old = options.create_if_missing(true).connect().await.unwrap();
    crate::migrator(&crate::MIGRATIONS[..1]).run(&mut old).await.unwrap();
    let insert =
        "insert into session (name, context, owner, status, started, inserts) values ('a', 'dev', '', 'done', 0, 7)";
    sqlx::query(insert).execute(&mut old).await.unwrap();
    sqlx::Connection::close(old).await.unwrap();

    let session = Repository::open(folder.path()).await.unwrap().session(1).await.unwrap().unwrap();
    assert_eq!((session.name.as_str(), session.outcome.counts.inserts, session.parent), ("a", 7, None));
}
