//! What a procedure has done, and how much of it would outlast a failure.

use eltra_project::procedure::Count;
use eltra_repository::Counts;

use crate::servers::Link;

#[derive(Default)]
pub(super) struct Ledger {
    /// Each server that has been sent a statement since its last commit.
    pub(super) pending: Vec<(Link, Counts)>,
    /// In words.
    pub(super) lasting: Vec<String>,
}

impl Ledger {
    pub(super) fn add(&mut self, link: &Link, counts: Counts) {
        match self.pending.iter_mut().find(|(own, _)| own == link) {
            Some((_, sum)) => *sum += counts,
            None => self.pending.push((link.clone(), counts)),
        }
    }

    /// Takes what is pending there.
    pub(super) fn settle(&mut self, link: &Link) -> Counts {
        self.pending.extract_if(.., |(own, _)| own == link).last().map(|(_, counts)| counts).unwrap_or_default()
    }

    pub(super) fn note(&mut self, lasting: String) {
        if !self.lasting.contains(&lasting) {
            self.lasting.push(lasting);
        }
    }
}

pub(super) fn counted(count: Option<Count>, rows: u64) -> Counts {
    let mut counts = Counts::default();
    match count {
        Some(Count::Inserts) => counts.inserts = rows,
        Some(Count::Updates) => counts.updates = rows,
        Some(Count::Deletes) => counts.deletes = rows,
        Some(Count::Errors) => counts.errors = rows,
        None => {}
    }
    counts
}
