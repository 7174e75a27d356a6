//! Opens each file once for the whole process. DuckDB's lock keeps other processes out, but not a second instance in this one.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use adbc_core::options::{AdbcVersion, OptionDatabase};
use adbc_core::{Database as _, Driver as _};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedDriver};
use eltra_connector::{Class, Error, Result, Server};
use tempfile::TempDir;

use crate::error::OrError;

const LIBRARY_VARIABLE: &str = "ELTRA_DUCKDB_LIBRARY";
const IN_MEMORY: &str = "duckdb::memory:";
const LOCK_POLL: Duration = Duration::from_millis(20);
/// SQL must be no way to other files, or to code from elsewhere.
const SETTINGS: [(&str, &str); 3] = [
    ("enable_external_access", "false"),
    ("autoinstall_known_extensions", "false"),
    ("autoload_known_extensions", "false"),
];

static DRIVER: Mutex<Option<ManagedDriver>> = Mutex::new(None);
static OPEN: Mutex<BTreeMap<PathBuf, Arc<Instance>>> = Mutex::new(BTreeMap::new());

struct Instance {
    database: ManagedDatabase,
    /// Held by its one writer.
    turn: Arc<tokio::sync::Mutex<()>>,
    _spill: Option<TempDir>,
}

/// The last one of a file closes it.
pub(crate) struct Database {
    path: PathBuf,
    instance: Option<Arc<Instance>>,
}

impl Database {
    /// Waits for another process that has the file.
    pub(crate) async fn open(server: &Server) -> Result<Self> {
        let path = server.path();
        let beside = path.parent().and_then(|folder| Some(folder.canonicalize().ok()?.join(path.file_name()?)));
        let path = path.canonicalize().ok().or(beside).unwrap_or(path);
        if server.url == IN_MEMORY && !server.read_only {
            let error = Error::new(Class::Connection, "a database in memory would keep nothing");
            return Err(error.with_fix("name a file, as in `duckdb:warehouse.duckdb`"));
        }
        let is_kept = server.url != IN_MEMORY && (!server.read_only || path.exists());
        loop {
            let path = path.clone();
            match tokio::task::spawn_blocking(move || Self::try_open(path, is_kept)).await? {
                Err(error) if error.message.contains("Could not set lock on file") => {
                    tokio::time::sleep(LOCK_POLL).await
                }
                opened => return opened,
            }
        }
    }

    fn try_open(path: PathBuf, is_kept: bool) -> Result<Self> {
        if !is_kept {
            return Ok(Self { path, instance: Some(Instance::start(None)?.into()) });
        }
        let mut open = lock(&OPEN);
        let instance = match open.get(&path) {
            Some(instance) => instance.clone(),
            None => Instance::start(Some(&path))?.into(),
        };
        open.insert(path.clone(), instance.clone());
        Ok(Self { path, instance: Some(instance) })
    }

    pub(crate) fn identity(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn connect(&self) -> Result<ManagedConnection> {
        self.instance().database.new_connection().or_error()
    }

    pub(crate) fn turn(&self) -> Arc<tokio::sync::Mutex<()>> {
        self.instance().turn.clone()
    }

    fn instance(&self) -> &Instance {
        self.instance.as_ref().expect("it is taken only as the database is dropped")
    }
}

impl Drop for Database {
    /// Under the lock, so that the file is not opened again while it is being closed.
    fn drop(&mut self) {
        let mut open = lock(&OPEN);
        self.instance = None;
        open.retain(|_, instance| Arc::strong_count(instance) > 1);
    }
}

impl Instance {
    fn start(file: Option<&Path>) -> Result<Self> {
        // It would spill into the working directory.
        let private = || tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir();
        let spill = file.is_none().then(private).transpose().map_err(|error| Error::new(Class::Resource, error))?;
        let paths = [("path", file), ("temp_directory", spill.as_ref().map(TempDir::path))];
        let paths = paths.into_iter().filter_map(|(key, path)| Some((key, path?.to_string_lossy().into_owned())));
        let options = paths
            .chain([("threads", eltra_connector::cores().to_string())])
            .chain(SETTINGS.map(|(key, value)| (key, value.into())));
        let opened = driver()?
            .new_database_with_opts(options.map(|(key, value)| (OptionDatabase::Other(key.into()), value.into())));
        let database = opened.map_err(|error| Error::new(Class::Connection, error.message))?;
        Ok(Self { database, turn: Arc::default(), _spill: spill })
    }
}

/// It stays loaded, since its threads may outlive a database.
fn driver() -> Result<ManagedDriver> {
    let mut loaded = lock(&DRIVER);
    if let Some(driver) = &*loaded {
        return Ok(driver.clone());
    }
    let usual = format!("{}duckdb{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    let library = std::env::var_os(LIBRARY_VARIABLE).unwrap_or(usual.into());
    let driver = ManagedDriver::load_dynamic_from_filename(&library, Some(b"duckdb_adbc_init"), AdbcVersion::V110);
    let missing = |error: adbc_core::error::Error| {
        Error::new(Class::Connection, format!("cannot load DuckDB's library {}: {}", library.display(), error.message)).with_fix(format!(
            "install `libduckdb` 1.5 or later, from duckdb.org or conda-forge; if it is in no usual folder, set {LIBRARY_VARIABLE} to its file"
        ))
    };
    Ok(loaded.insert(driver.map_err(missing)?).clone())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
