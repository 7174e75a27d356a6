//! How many cores a process may use.

use std::num::NonZero;
use std::sync::LazyLock;

/// The one setting that limits them. Connectors that Eltra starts inherit it.
pub const CORES_VARIABLE: &str = "ELTRA_CORES";

/// `None` if the setting is not a whole number above zero.
pub fn cores_allowed() -> Option<usize> {
    static ALLOWED: LazyLock<Option<usize>> = LazyLock::new(|| {
        let all = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        let limit = std::env::var(CORES_VARIABLE).ok().filter(|text| !text.is_empty());
        Some(limit.map_or(Ok(all), |text| text.trim().parse()).ok()?.min(all).get())
    });
    *ALLOWED
}

pub fn cores() -> usize {
    cores_allowed().unwrap_or(1)
}
