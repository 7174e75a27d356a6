//! What keeps the agent from its work. Each is logged when it comes and when it goes, not at every try.

use std::sync::{Mutex, PoisonError};

use crate::{Result, log};

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Settings,
    Clock,
    Bays,
}

#[derive(Default)]
pub(crate) struct Troubles(Mutex<[Option<String>; 3]>);

impl Troubles {
    pub(crate) fn note<T>(&self, part: Part, result: Result<T>) -> Option<T> {
        let (mut all, now) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), result.as_ref().err().map(ToString::to_string));
        match (std::mem::replace(&mut all[part as usize], now.clone()), now) {
            (Some(before), None) => log(format!("mended: {before}")),
            (before, Some(now)) if before.as_ref() != Some(&now) => log(now),
            _ => {}
        }
        result.ok()
    }

    pub(crate) fn are_none(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().all(Option::is_none)
    }
}
