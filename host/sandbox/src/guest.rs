//! The world as one call of a plugin sees it.

use std::time::Duration;

use wasmtime_wasi::{Deterministic, HostMonotonicClock, HostWallClock, ResourceTable, WasiCtx, WasiCtxView, WasiView};

use crate::limits::MemoryBudget;

/// Handles take the host's memory, which the guest's budget does not see.
const MOST_HANDLES: usize = 1000;

pub(crate) struct Guest {
    wasi: WasiCtx,
    handles: ResourceTable,
    pub(crate) memory: MemoryBudget,
    /// Where a tool's calls of the host go.
    pub(crate) host: Option<tokio::sync::mpsc::Sender<crate::toolbox::Call>>,
}

impl Guest {
    pub(crate) fn new(memory_bytes: usize) -> Self {
        let fixed = || Deterministic::new((1..=u8::MAX).collect());
        let mut wasi = WasiCtx::builder();
        wasi.wall_clock(Stopped).monotonic_clock(Stopped).allow_tcp(false).allow_udp(false);
        wasi.secure_random(fixed()).insecure_random(fixed()).insecure_random_seed(0);
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MOST_HANDLES);
        Self { wasi: wasi.build(), handles, memory: MemoryBudget::new(memory_bytes), host: None }
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

/// A clock that always reads zero.
struct Stopped;

impl HostWallClock for Stopped {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }
}

impl HostMonotonicClock for Stopped {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        0
    }
}
