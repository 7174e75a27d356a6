//! Conditions on one source, which every row that matters to the SELECT meets.

use eltra_sql::Fragment;

/// Columns are given by their positions in the source. To leave out a part of an [`All`](Filter::All) only lets more
/// rows through.
#[derive(Clone, Debug, PartialEq)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Null {
        column: usize,
        is_null: bool,
    },
    /// Each operand is a value or a variable. There are several only for a list.
    Compare {
        column: usize,
        comparison: Comparison,
        operands: Vec<Fragment>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    In,
    NotIn,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// With its two sides changed over.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            same => same,
        }
    }
}
