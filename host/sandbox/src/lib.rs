//! Runs plugins, and protects the host from them.
//!
//! Start at [`Sandbox::load`], then [`Plugin::plan`]. Each call gets a fresh instance with its own [`Limits`], so
//! nothing learned from one mapping reaches the next. WASI is linked, since most toolchains import it, but it offers no
//! file, socket or environment, and its clock and random numbers are fixed.
//!
//! A [`Toolbox`] holds tools, which can also call the host: its caller answers each call, or refuses it.
//!
//! The sandbox protects the host, not the database: a module can still return harmful SQL.

mod contract;
mod guest;
mod limits;
mod toolbox;

use std::path::PathBuf;
use std::time::Duration;

use eltra_plugin::{Failure, Manifest, Mapping, Task};
use wasmtime::component::{Component, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine, Store, Trap};

use crate::contract::{Planner, PlannerPre};
use crate::guest::Guest;
pub use crate::limits::Limits;
pub use crate::toolbox::Toolbox;

/// How often a running plugin yields, so that its deadline and Ctrl-C are noticed.
const TICK: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the sandbox: {0}")]
    Setup(String),
    #[error("it is not a plugin for this version of Eltra: {0}")]
    Invalid(String),
    #[error("it ran past its deadline of {0:?}")]
    Deadline(Duration),
    #[error("it went past its limit of {} MiB of memory", .0 >> 20)]
    Memory(usize),
    #[error("it crashed: {0}")]
    Crashed(String),
}

pub struct Sandbox {
    linker: Linker<Guest>,
    limits: Limits,
}

pub struct Plugin {
    pub manifest: Manifest,
    code: Code,
}

struct Code {
    planner: PlannerPre<Guest>,
    limits: Limits,
}

impl Sandbox {
    /// Compiled code is kept under `cache`, by a digest of the component and the compiler's settings. It is trusted when
    /// read back, so the folder must be the user's own and never part of a project.
    pub fn new(cache: Option<PathBuf>, limits: Limits) -> Result<Self, Error> {
        // Without a cache that can be written, each run compiles again, which is slower but the same.
        let cache = cache.and_then(|folder| Cache::new(CacheConfig::new().with_directory(folder).clone()).ok());
        let setup = |error: wasmtime::Error| Error::Setup(format!("{error:#}"));
        let engine = Engine::new(Config::new().epoch_interruption(true).cache(cache)).map_err(setup)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).map_err(setup)?;
        let ticking = engine.weak();
        std::thread::spawn(move || {
            while ticking.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        });
        Ok(Self { linker, limits })
    }

    /// Compiles a component, or finds it compiled, and asks what it holds. This blocks while it compiles.
    pub async fn load(&self, wasm: &[u8]) -> Result<Plugin, Error> {
        let planner = Component::from_binary(self.linker.engine(), wasm)
            .and_then(|component| PlannerPre::new(self.linker.instantiate_pre(&component)?))
            .map_err(|error| Error::Invalid(error.root_cause().to_string()))?;
        let code = Code { planner, limits: self.limits };
        let manifest =
            code.call(async |planner, store| planner.eltra_plugin_knowledge_modules().call_describe(store).await);
        Ok(Plugin { manifest: contract::lift_manifest(manifest.await?)?, code })
    }
}

impl Plugin {
    /// The inner error is the module's own word on the mapping.
    pub async fn plan(&self, module: &str, mapping: Mapping) -> Result<Result<Vec<Task>, Failure>, Error> {
        let request = contract::lower_request(module, mapping);
        let answer = self
            .code
            .call(async |planner, store| planner.eltra_plugin_knowledge_modules().call_plan(store, &request).await);
        contract::lift_answer(answer.await?)
    }
}

impl Code {
    async fn call<T>(
        &self,
        call: impl AsyncFnOnce(&Planner, &mut Store<Guest>) -> wasmtime::Result<T>,
    ) -> Result<T, Error> {
        let (time, mut store) = (self.limits.time, new_store(self.planner.engine(), self.limits));
        // A timeout, not the epoch, ends the call: an epoch cannot reach a guest that waits inside a host function.
        let outcome = tokio::time::timeout(time, async {
            let planner = self.planner.instantiate_async(&mut store).await?;
            call(&planner, &mut store).await
        });
        outcome.await.map_err(|_| Error::Deadline(time))?.map_err(|error| crash(&error, &store, self.limits))
    }
}

fn new_store(engine: &Engine, limits: Limits) -> Store<Guest> {
    let mut store = Store::new(engine, Guest::new(limits.memory_bytes));
    store.limiter(|guest| &mut guest.memory);
    store.set_hostcall_fuel(limits.answer_bytes);
    store.set_epoch_deadline(1);
    store.epoch_deadline_async_yield_and_update(1);
    store
}

fn crash(error: &wasmtime::Error, store: &Store<Guest>, limits: Limits) -> Error {
    match error.downcast_ref::<Trap>() {
        _ if store.data().memory.exceeded => Error::Memory(limits.memory_bytes),
        Some(trap) => Error::Crashed(trap.to_string()),
        None => Error::Crashed(error.root_cause().to_string()),
    }
}

#[cfg(test)]
mod tests;
