//! Text whose letters remember where they came from.

use std::fmt;

#[derive(Clone, Copy)]
pub(crate) struct Letter {
    pub(crate) letter: char,
    /// From a variable, a row or a message.
    pub(crate) is_data: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Text(pub(crate) Vec<Letter>);

/// Stands for data that is empty, which must still reach the host as a value. It is never spelt.
const NOTHING: char = '\0';

impl Letter {
    pub(crate) fn is_spelt(&self) -> bool {
        self.letter != NOTHING || !self.is_data
    }

    /// Whether the author wrote this one.
    pub(crate) fn is(self, letter: char) -> bool {
        self.letter == letter && !self.is_data
    }
}

impl Text {
    pub(crate) fn new(text: &str, is_data: bool) -> Self {
        let letters = text.chars().chain((is_data && text.is_empty()).then_some(NOTHING));
        Self(letters.map(|letter| Letter { letter, is_data }).collect())
    }

    pub(crate) fn code(text: &str) -> Self {
        Self::new(text, false)
    }

    pub(crate) fn has_data(&self) -> bool {
        self.0.iter().any(|letter| letter.is_data)
    }

    /// Code and data by turns, from code.
    pub(crate) fn pieces(&self) -> Vec<String> {
        let runs = self.0.chunk_by(|one, next| one.is_data == next.is_data).map(spelt);
        self.0.first().filter(|first| first.is_data).map(|_| String::new()).into_iter().chain(runs).collect()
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
