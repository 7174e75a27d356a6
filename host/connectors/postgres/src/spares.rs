//! Keeps a connection for a moment after its mapping, since to open one takes longer than a small load.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use eltra_connector::Server;
use tokio::task::JoinHandle;

use crate::connect::SETTINGS;
use crate::session::Session;

/// Enough to reach the next step, and too short to be in anyone's way.
const KEPT_FOR: Duration = Duration::from_millis(500);
/// DISCARD ALL, less the prepared statements, which the client library counts on.
const FORGET: &str = "close all; set session authorization default; reset role; reset all; unlisten *; \
    select pg_advisory_unlock_all(); discard temp; discard sequences";

#[derive(Clone, Default)]
pub(crate) struct Spares(Arc<Mutex<Vec<Spare>>>);

struct Spare {
    server: Server,
    since: Instant,
    /// Once it is as good as new.
    session: JoinHandle<Option<Session>>,
}

impl Spares {
    pub(crate) fn keep(&self, session: Session) {
        let server = session.server.clone();
        let renew = async move {
            let rollback = if session.usage.is_in_transaction { "rollback; " } else { "" };
            let script = format!("{rollback}{FORGET}; {SETTINGS}");
            let (forgot, ()) = tokio::join!(session.control(&script), session.watch_client());
            forgot.ok().map(|()| session)
        };
        self.all().push(Spare { server, since: Instant::now(), session: tokio::spawn(renew) });
        let spares = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            spares.all().retain(|spare| spare.since.elapsed() < KEPT_FOR);
        });
    }

    pub(crate) async fn take(&self, server: &Server) -> Option<Session> {
        let is_for_it =
            |spare: &mut Spare| spare.server == Server { read_only: spare.server.read_only, ..server.clone() };
        let spare = self.all().extract_if(.., is_for_it).next()?;
        let mut session = spare.session.await.ok()??;
        (session.server, session.usage) = (server.clone(), Default::default());
        // This also shows that it still lives.
        session.find_place().await.ok().map(|()| session)
    }

    pub(crate) fn clear(&self) {
        self.all().clear();
    }

    fn all(&self) -> MutexGuard<'_, Vec<Spare>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
