//! Text whose letters remember where they came from.

use std::fmt;

#[derive(Clone, Copy)]
pub(crate) struct Letter {
    pub(crate) letter: char,
    pub(crate) origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Author,
    /// A variable, a row or a message.
    Data,
    /// The name of a table or a column, which the host will quote.
    Name,
    /// One letter stands for a whole piece of SQL, by its position among those of a module's task.
    Verbatim(usize),
    /// The empty list of a key that is missing. It may be tested, but not printed.
    NoKey,
}

#[derive(Clone, Default)]
pub(crate) struct Text(pub(crate) Vec<Letter>);

/// Stands for what is empty, but must still be seen when it is printed. It is never spelt.
const NOTHING: char = '\0';

impl Letter {
    pub(crate) fn is_spelt(&self) -> bool {
        self.letter != NOTHING || self.is_written()
    }

    pub(crate) fn is_written(self) -> bool {
        self.origin == Origin::Author
    }

    /// Whether the author wrote this one.
    pub(crate) fn is(self, letter: char) -> bool {
        self.letter == letter && self.is_written()
    }
}

impl Text {
    pub(crate) fn of(text: &str, origin: Origin) -> Self {
        let letters = text.chars().chain((origin != Origin::Author && text.is_empty()).then_some(NOTHING));
        Self(letters.map(|letter| Letter { letter, origin }).collect())
    }

    pub(crate) fn new(text: &str, is_data: bool) -> Self {
        Self::of(text, if is_data { Origin::Data } else { Origin::Author })
    }

    pub(crate) fn code(text: &str) -> Self {
        Self::of(text, Origin::Author)
    }

    pub(crate) fn data(text: &str) -> Self {
        Self::of(text, Origin::Data)
    }

    pub(crate) fn name(text: &str) -> Self {
        Self::of(text, Origin::Name)
    }

    pub(crate) fn joined(parts: impl IntoIterator<Item = Self>, separator: &Self) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect::<Vec<_>>().join(separator.0.as_slice()))
    }

    pub(crate) fn has_data(&self) -> bool {
        self.0.iter().any(|letter| letter.origin == Origin::Data)
    }

    /// Each stretch of one origin.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (Origin, String)> {
        self.0.chunk_by(|one, next| one.origin == next.origin).map(|run| (run[0].origin, spelt(run)))
    }

    /// Code and data by turns, from code.
    pub(crate) fn pieces(&self) -> Vec<String> {
        let first = self.0.first().filter(|first| !first.is_written()).map(|_| String::new());
        first.into_iter().chain(self.runs().map(|(_, text)| text)).collect()
    }
}

impl FromIterator<Self> for Text {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

pub(crate) fn spelt(letters: &[Letter]) -> String {
    letters.iter().filter(|letter| letter.is_spelt()).map(|letter| letter.letter).collect()
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&spelt(&self.0))
    }
}
