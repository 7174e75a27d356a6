//! Makes the writers of an object take turns, by a lock object that only a conditional write can take.
//!
//! Its holder keeps rewriting it. One that stays the same for a whole [`LEASE`] is taken over, so no two clocks are compared.

use std::sync::Arc;
use std::time::{Duration, Instant};

use eltra_connector::{Class, Error, Result};
use eltra_store::Store;
use object_store::Error::{AlreadyExists, NotFound, Precondition};
use object_store::path::Path as Key;
use object_store::{ObjectStoreExt, PutMode, UpdateVersion};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

const LEASE: Duration = Duration::from_secs(20);
const RENEWAL: Duration = Duration::from_secs(4);
const POLL: Duration = Duration::from_millis(200);

pub(super) struct Turn {
    lock: Arc<Mutex<Lock>>,
    renewer: JoinHandle<()>,
}

struct Lock {
    store: Store,
    key: Key,
    /// The one that it expects to find.
    version: Option<UpdateVersion>,
}

impl Turn {
    pub(super) async fn take(store: Store, key: Key) -> Result<Self> {
        let (mut lock, mut seen) = (Lock { store, key, version: None }, (None, Instant::now()));
        while !lock.write().await? {
            tokio::time::sleep(POLL).await;
            let version = match lock.store.objects.head(&lock.key).await {
                Err(NotFound { .. }) => None,
                found => found.map_err(|error| lock.store.fault(error))?.e_tag,
            };
            if version != seen.0 {
                seen = (version, Instant::now());
            }
            let abandoned = seen.0.clone().filter(|_| seen.1.elapsed() > LEASE);
            lock.version = abandoned.map(|e_tag| UpdateVersion { e_tag: Some(e_tag), version: None });
        }
        let lock = Arc::new(Mutex::new(lock));
        let renewed = lock.clone();
        let renewer = tokio::spawn(async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                renewed.lock().await.write().await.ok();
            }
        });
        Ok(Self { lock, renewer })
    }

    /// After this, the turn lasts for another lease.
    pub(super) async fn confirm(&self) -> Result<()> {
        let lost = || Error::new(Class::Resource, "the run was held up for so long that another has taken its turn");
        self.lock.lock().await.write().await?.then_some(()).ok_or_else(lost)
    }

    pub(super) async fn release(self) {
        let mut lock = self.lock.lock().await;
        self.renewer.abort();
        if lock.write().await.unwrap_or(false) {
            lock.store.objects.delete(&lock.key).await.ok();
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.renewer.abort();
    }
}

impl Lock {
    /// False if it is not as expected.
    async fn write(&mut self) -> Result<bool> {
        let mode = self.version.clone().map_or(PutMode::Create, PutMode::Update);
        let content = format!("{:032x}", fastrand::u128(..));
        match self.store.objects.put_opts(&self.key, content.into(), mode.into()).await {
            Ok(written) => self.version = Some(written.into()),
            Err(AlreadyExists { .. } | Precondition { .. }) => return Ok(false),
            Err(error) => return Err(self.store.fault(error)),
        }
        Ok(true)
    }
}
