//! Finds the date format that a column's values all have, so that a model can state it and a writer keep to it.

use crate::spelling::{Open, Order, Pattern, Reading};

/// For each order of day, month and year: the format so far, or `Some(None)` once the values differ.
#[derive(Clone, Default)]
pub(super) struct DateHabit([Option<Option<String>>; 3]);

impl DateHabit {
    pub(super) fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let texts: Vec<&str> = texts.map(str::trim).filter(|text| !text.is_empty()).collect();
        let format = |order: Order, first: &str| {
            let pattern = Pattern::new(&order.pattern(first)).ok()?;
            texts
                .iter()
                .all(|text| pattern.read(text).is_some_and(|own| Some(own) == order.read(text)))
                .then_some(pattern.text)
        };
        Self(std::array::from_fn(|order| texts.first().map(|first| format(Order::ALL[order], first))))
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = match (own.take(), other) {
                (Some(own), Some(other)) if own != other => Some(None),
                (own, other) => own.or(other),
            };
        }
    }

    /// Only where the values have left one order open. ISO dates leave all.
    pub(super) fn format(&self, orders: Open) -> Option<&str> {
        let order = orders.readings::<Order>().next().filter(|_| orders.is_settled())?;
        self.0[order as usize].as_ref()?.as_deref()
    }
}
