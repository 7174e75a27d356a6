//! How much one call of a plugin may take.

use std::time::Duration;

use wasmtime::ResourceLimiter;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    /// Of all the instance's memories and tables together.
    pub memory_bytes: usize,
    /// Of what it hands to the host at once.
    pub answer_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(10), memory_bytes: 256 << 20, answer_bytes: 64 << 20 }
    }
}

/// wasmtime's own limit is for each memory, and a component may have many.
pub(crate) struct MemoryBudget {
    left: usize,
    pub(crate) exceeded: bool,
}

impl MemoryBudget {
    pub(crate) fn new(bytes: usize) -> Self {
        Self { left: bytes, exceeded: false }
    }

    fn spend(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.exceeded = bytes > self.left;
        wasmtime::ensure!(!self.exceeded, "out of memory");
        self.left -= bytes;
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.spend(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.spend(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }
}
