//! How people spell numbers and dates, and how one column's spelling is told from its values.
//!
//! A column starts with every reading open: both decimal marks, and each order of day, month and year. Each value
//! closes those that cannot read it. A value is accepted only if the readings that stay open agree on it.

mod date;
mod number;
mod pattern;

pub(crate) use date::Order;
pub(crate) use number::Mark;
pub(crate) use pattern::Pattern;

/// One way to read a column.
pub(crate) trait Reading: Copy + PartialEq + 'static {
    const ALL: &[Self];
}

/// The readings that are still open, as a bit for each of [`Reading::ALL`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Open(pub(crate) u8);

impl Open {
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn all<R: Reading>() -> Self {
        Self((1 << R::ALL.len()) - 1)
    }

    #[inline(always)]
    pub(crate) fn only<R: Reading>(reading: R) -> Self {
        Self(R::ALL.iter().position(|other| *other == reading).map_or(0, |bit| 1 << bit))
    }

    pub(crate) fn readings<R: Reading>(self) -> impl Iterator<Item = R> {
        R::ALL.iter().copied().filter(move |reading| self.0 & Self::only(*reading).0 != 0)
    }

    pub(crate) fn retain<R: Reading>(self, mut fits: impl FnMut(R) -> bool) -> Self {
        Self(self.readings().filter(|reading| fits(*reading)).fold(0, |open, reading| open | Self::only(reading).0))
    }

    pub(crate) fn is_settled(self) -> bool {
        self.0.count_ones() <= 1
    }
}

/// Whether the text is a number or a date under any reading.
pub(crate) fn looks_like_value(text: &str) -> bool {
    let text = text.trim();
    Mark::ALL
        .iter()
        .any(|mark| mark.read(text, &mut String::new()).is_some() && text.ends_with(|last: char| last.is_ascii_digit()))
        || Order::ALL.iter().any(|order| order.read(text).is_some())
}

#[cfg(test)]
mod tests;
