//! A counter of `eltra.toml`, which gives each number once.

use eltra_sql::Name;

use crate::section::{Literal, Section};
use crate::{Diagnostic, Faults, Located};

#[derive(Clone)]
pub struct Sequence {
    pub name: String,
    pub keeper: Keeper,
}

#[derive(Clone)]
pub enum Keeper {
    Repository {
        start: i64,
        increment: i64,
    },
    /// A logical schema, and a sequence of the database's own there.
    Server {
        on: Located<String>,
        native: Located<String>,
    },
}

impl Sequence {
    pub(crate) fn parse(name: Located<String>, table: Located<Literal>, faults: &mut Faults) -> Option<Self> {
        let mut section = Section::new(format!("sequence `{}`", name.value), table, faults);
        section.text("description");
        let keeper = if section.has("native") || section.has("on") {
            section
                .required_text("on")
                .zip(section.required_text("native"))
                .map(|(on, native)| Keeper::Server { on, native })
        } else {
            let [start, increment] = ["start", "increment"].map(|key| section.whole(key).unwrap_or(1));
            Some(Keeper::Repository { start, increment })
        };
        section.finish();
        let why = match keeper {
            Some(Keeper::Repository { increment: 0, .. }) => "cannot have an `increment` of 0",
            _ if !Name::is_plain(&name) => "cannot name a sequence: it must be letters, digits and `_`",
            keeper => return Some(Self { name: name.value, keeper: keeper? }),
        };
        faults.push(Diagnostic::invalid("invalid-sequence", format!("`{}` {why}", name.value)).at(&name.span));
        None
    }

    /// What `#NAME_NEXTVAL` refers to.
    pub fn variable(&self) -> String {
        format!("{}_NEXTVAL", self.name)
    }

    /// What `:NAME_NEXTVAL` refers to. No author can spell it, and it is declared only where each row can get a value.
    pub fn row_variable(variable: &str) -> String {
        format!(":{variable}")
    }

    /// The reverse of [`Sequence::row_variable`].
    pub fn of_row_variable(name: &str) -> Option<&str> {
        name.strip_prefix(':')
    }
}
