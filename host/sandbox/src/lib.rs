//! Runs plugins, and protects the host from them.
//!
//! Start at [`Sandbox::load`], then [`Plugin::plan`]. Each call gets a fresh instance with its own [`Limits`], so
//! nothing learned from one mapping reaches the next. WASI is linked, since most toolchains import it, but it offers no
//! file, socket or environment, and its clock and random numbers are fixed.
//!
//! A plugin may also hold tools, which can call the host: the caller of [`Plugin::run`] answers each call, or refuses it.
//!
//! The sandbox protects the host, not the database: a module can still return harmful SQL.

mod contract;
mod guest;
mod limits;
mod toolbox;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use eltra_plugin::tool::{Outcome, Tool};
use eltra_plugin::{Attributes, Failure, Manifest, Mapping, Task};
use tokio::sync::mpsc;
use wasmtime::component::{Component, Instance, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine, Store, Trap};

use crate::contract::Planner;
use crate::guest::Guest;
pub use crate::limits::Limits;
use crate::toolbox::Toolbox;

/// In one plan.
pub const MOST_TASKS: usize = 10_000;
/// The package of the WIT, and the versions of it that this host speaks.
const CONTRACT: (&str, &str) = ("eltra:plugin/", "0.1.");
/// A tool earns this part of the time that the host spends on its calls, so that it may poll for days but not spin.
const EARNED: u32 = 10;
/// A quicker call is no wait, and earns nothing.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

/// How often a running plugin yields, so that its deadline and Ctrl-C are noticed.
const TICK: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the sandbox: {0}")]
    Setup(String),
    #[error("it is not a plugin for this version of Eltra: {0}")]
    Invalid(String),
    #[error("it was built for version {0} of the plugin contract, and this Eltra has {1}x")]
    OtherVersion(String, &'static str),
    #[error("it ran past its deadline of {0:?}")]
    Deadline(Duration),
    #[error("it went past its limit of {} MiB of memory", .0 >> 20)]
    Memory(usize),
    #[error("its answer went past the limit of {0}")]
    Flood(String),
    #[error("it crashed: {0}")]
    Crashed(String),
}

pub struct Sandbox {
    linker: Linker<Guest>,
    limits: Limits,
}

pub struct Plugin {
    /// With no name and no modules, if it holds only tools.
    pub manifest: Manifest,
    pub tools: Vec<Tool>,
    code: InstancePre<Guest>,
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
        toolbox::link_host(&mut linker).map_err(setup)?;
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
        let invalid = |error: wasmtime::Error| Error::Invalid(error.root_cause().to_string());
        let engine = self.linker.engine();
        let component = Component::from_binary(engine, wasm).map_err(invalid)?;
        let shape = component.component_type();
        let own = shape.exports(engine).filter_map(|(name, _)| name.strip_prefix(CONTRACT.0)?.split_once('@'));
        let (interfaces, versions): (Vec<&str>, Vec<&str>) = own.unzip();
        if let Some(other) = versions.iter().find(|version| !version.starts_with(CONTRACT.1)) {
            return Err(Error::OtherVersion((*other).into(), CONTRACT.1));
        }
        let [has_modules, has_tools] = ["knowledge-modules", "tools"].map(|name| interfaces.contains(&name));
        if !has_modules && !has_tools {
            return Err(Error::Invalid("it exports neither knowledge modules nor tools".into()));
        }
        let code = self.linker.instantiate_pre(&component).map_err(invalid)?;
        let mut plugin = Plugin { manifest: Manifest::default(), tools: Vec::new(), code, limits: self.limits };
        if has_modules {
            let describe = async |instance: &Instance, store: &mut Store<Guest>| {
                Planner::new(&mut *store, instance)?.eltra_plugin_knowledge_modules().call_describe(store).await
            };
            plugin.manifest = contract::lift_manifest(plugin.call(describe, no_host).await?)?;
        }
        if has_tools {
            let describe = async |instance: &Instance, store: &mut Store<Guest>| {
                Toolbox::new(&mut *store, instance)?.eltra_plugin_tools().call_describe(store).await
            };
            plugin.tools = toolbox::lift_tools(plugin.call(describe, no_host).await?)?;
        }
        Ok(plugin)
    }
}

impl Plugin {
    /// The inner error is the module's own word on the mapping.
    pub async fn plan(&self, module: &str, mapping: Mapping) -> Result<Result<Vec<Task>, Failure>, Error> {
        let request = contract::lower_request(module, mapping);
        let plan = async |instance: &Instance, store: &mut Store<Guest>| {
            Planner::new(&mut *store, instance)?.eltra_plugin_knowledge_modules().call_plan(store, &request).await
        };
        contract::lift_answer(self.call(plan, no_host).await?)
    }

    async fn call<T>(
        &self,
        call: impl AsyncFnOnce(&Instance, &mut Store<Guest>) -> wasmtime::Result<T>,
        mut serve: impl AsyncFnMut(String, Attributes) -> Outcome,
    ) -> Result<T, Error> {
        let (mut store, (host, mut calls)) = (new_store(self.code.engine(), self.limits), mpsc::channel(1));
        store.data_mut().host = Some(host);
        let mut guest = Box::pin(async {
            let instance = self.code.instantiate_async(&mut store).await?;
            call(&instance, &mut store).await
        });
        let mut left = self.limits.time;
        let outcome = loop {
            let resumed = Instant::now();
            // A timer, not the epoch, ends the call: an epoch cannot reach a guest that waits inside a host function.
            let (capability, arguments, answer) = tokio::select! {
                outcome = &mut guest => break outcome,
                Some(call) = calls.recv() => call,
                () = tokio::time::sleep(left) => return Err(Error::Deadline(self.limits.time)),
            };
            let (called, unspent) = (Instant::now(), left.checked_sub(resumed.elapsed()));
            left = unspent.ok_or(Error::Deadline(self.limits.time))?;
            answer.send(serve(capability, arguments).await).ok();
            left = self.limits.time.min(left + called.elapsed().saturating_sub(SHORTEST_WAIT) / EARNED);
        };
        drop(guest);
        outcome.map_err(|error| crash(&error, &store, self.limits))
    }
}

async fn no_host(_: String, _: Attributes) -> Outcome {
    Err("only a running tool can call the host".into())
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
        Some(Trap::HostcallFuelExhausted) => Error::Flood(format!("{} MiB", limits.answer_bytes >> 20)),
        Some(trap) => Error::Crashed(trap.to_string()),
        None => Error::Crashed(error.root_cause().to_string()),
    }
}

#[cfg(test)]
mod tests;
