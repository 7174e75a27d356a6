//! What some steps came to.

use std::ops::AddAssign;

use eltra_project::{Diagnostic, Faults, Origin};
use eltra_repository::{Counts, Outcome, Status};

/// A loop may fail without end. The log has every fault.
const MOST_FAULTS: usize = 100;

#[derive(Default)]
pub(crate) struct Account {
    /// Of what was committed.
    pub(crate) counts: Counts,
    pub(crate) errors: Vec<Diagnostic>,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Account {
    pub(crate) fn failure(faults: impl Into<Faults>) -> Self {
        Self { errors: faults.into().0, ..Self::default() }
    }

    pub(crate) fn has_failed(&self) -> bool {
        !self.errors.is_empty()
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let (status, fault) = match (self.errors.first(), self.warnings.first()) {
            (Some(fault), _) => (Status::Error, Some(fault)),
            (None, Some(fault)) => (Status::Warning, Some(fault)),
            (None, None) => (Status::Done, None),
        };
        Outcome { status, counts: self.counts, message: fault.map(Diagnostic::to_string) }
    }

    /// Steps may have committed, so the exit status must not say that nothing ran.
    pub(crate) fn started(self) -> Self {
        let failed = |fault: Diagnostic| fault.with_origin(Origin::Failed);
        Self { errors: self.errors.into_iter().map(failed).collect(), ..self }
    }

    /// Adds the note to each fault.
    pub(crate) fn noted(self, note: impl Fn() -> String) -> Self {
        let add = |faults: Vec<Diagnostic>| faults.into_iter().map(|fault| fault.with_note(note())).collect();
        Self { errors: add(self.errors), warnings: add(self.warnings), ..self }
    }
}

impl AddAssign for Account {
    fn add_assign(&mut self, more: Self) {
        self.counts += more.counts;
        for (own, more) in [(&mut self.errors, more.errors), (&mut self.warnings, more.warnings)] {
            own.extend(more.into_iter().take(MOST_FAULTS.saturating_sub(own.len())));
        }
    }
}
