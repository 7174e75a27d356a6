//! SQL as a list of fragments.

use crate::{Name, Value};

/// A statement or a part of one. Build it with [`sql!`](crate::sql).
///
/// Text has no implicit way in: it becomes [`code`](Sql::code), a [`name`](Sql::name) or a [`Value`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sql(Vec<Fragment>);

#[derive(Clone, Debug, PartialEq)]
pub enum Fragment {
    /// Written as it is.
    Code(String),
    /// Quoted as an identifier.
    Name(String),
    /// Written as a literal.
    Value(Value),
    /// A literal whose value only the host knows: a project's variable, a secret, or an earlier task's result.
    Variable(String),
    /// One string literal with variables inside it.
    Text(Vec<TextPart>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum TextPart {
    Literal(String),
    Variable(String),
}

impl Sql {
    pub fn code(code: impl Into<String>) -> Self {
        Self(vec![Fragment::Code(code.into())])
    }

    pub fn name(name: impl Into<String>) -> Self {
        Self(vec![Fragment::Name(name.into())])
    }

    pub fn variable(name: impl Into<String>) -> Self {
        Self(vec![Fragment::Variable(name.into())])
    }

    pub fn fragments(&self) -> &[Fragment] {
        &self.0
    }

    pub fn push(&mut self, fragment: Fragment) {
        match (self.0.last_mut(), fragment) {
            (Some(Fragment::Code(code)), Fragment::Code(more)) => code.push_str(&more),
            (_, fragment) => self.0.push(fragment),
        }
    }

    pub fn append(&mut self, other: &impl ToSql) {
        self.extend(other.to_sql());
    }

    pub fn join(separator: &str, items: impl IntoIterator<Item = impl ToSql>) -> Self {
        let mut joined = Self::default();
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                joined.push(Fragment::Code(separator.into()));
            }
            joined.append(&item);
        }
        joined
    }

    /// The condition that all of these hold.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::connect(" and ", conditions, "1 = 1")
    }

    /// The condition that any of these holds.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::connect(" or ", conditions, "1 = 0")
    }

    fn connect(word: &str, conditions: impl IntoIterator<Item = Self>, of_none: &str) -> Self {
        let enclosed = |condition: &Self| Self::fill("({condition})", &[("condition", condition)]);
        match conditions.into_iter().collect::<Vec<_>>().as_slice() {
            [] => Self::code(of_none),
            [only] => only.clone(),
            several => Self::join(word, several.iter().map(enclosed)),
        }
    }

    /// Whether some word or name in it is `name`, in any case.
    pub fn mentions(&self, name: &str) -> bool {
        let name = Name::unquoted(name);
        self.0.iter().any(|fragment| match fragment {
            Fragment::Code(code) if Name::is_plain(&name.text) => {
                code.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| name.matches(word))
            }
            Fragment::Code(code) => code.contains(&name.text),
            Fragment::Name(other) => name.matches(other),
            _ => false,
        })
    }

    /// Puts each argument where `template` names it in braces. Arguments are never searched for further holes.
    pub fn fill(template: &str, arguments: &[(&str, &dyn ToSql)]) -> Self {
        let mut pieces = template.split('{');
        let mut filled = Self::code(pieces.next().unwrap_or_default());
        for piece in pieces {
            let hole = piece.split_once('}').and_then(|(hole, rest)| {
                arguments.iter().find(|(name, _)| *name == hole).map(|(_, argument)| (argument, rest))
            });
            match hole {
                Some((argument, rest)) => {
                    filled.extend(argument.to_sql());
                    filled.push(Fragment::Code(rest.into()));
                }
                None => filled.push(Fragment::Code(format!("{{{piece}"))),
            }
        }
        filled
    }

    /// The variables that rendering will ask for.
    pub fn variables(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for fragment in &self.0 {
            match fragment {
                Fragment::Variable(name) => names.push(name.as_str()),
                Fragment::Text(parts) => names.extend(parts.iter().filter_map(|part| match part {
                    TextPart::Variable(name) => Some(name.as_str()),
                    TextPart::Literal(_) => None,
                })),
                _ => {}
            }
        }
        names
    }
}

/// Builds [`Sql`] from a literal template with named holes.
///
/// ```
/// use eltra_sql::{Sql, Technology, Value, sql};
///
/// let table = Sql::name("order");
/// let query = sql!("select * from {table} where who = {who}", table, who = Value::from("O'Neil"));
/// assert_eq!(query.render(&Technology::default())?, r#"select * from "order" where who = 'O''Neil'"#);
/// # Ok::<(), eltra_sql::RenderError>(())
/// ```
#[macro_export]
macro_rules! sql {
    (@argument $name:ident) => { &$name };
    (@argument $name:ident $value:expr) => { &$value };
    ($template:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        // The arguments end with this statement, so that they are not held across an `await`.
        let filled = $crate::Sql::fill($template, &[$((stringify!($name), $crate::sql!(@argument $name $($value)?))),*]);
        filled
    }};
}

/// What may stand in a hole of [`sql!`](crate::sql). A list becomes its items, separated by commas.
pub trait ToSql {
    fn to_sql(&self) -> Sql;
}

impl ToSql for Sql {
    fn to_sql(&self) -> Sql {
        self.clone()
    }
}

impl ToSql for Value {
    fn to_sql(&self) -> Sql {
        Sql(vec![Fragment::Value(self.clone())])
    }
}

impl<T: ToSql + ?Sized> ToSql for &T {
    fn to_sql(&self) -> Sql {
        (**self).to_sql()
    }
}

impl<T: ToSql> ToSql for [T] {
    fn to_sql(&self) -> Sql {
        Sql::join(", ", self)
    }
}

impl<T: ToSql> ToSql for Vec<T> {
    fn to_sql(&self) -> Sql {
        self.as_slice().to_sql()
    }
}

impl Extend<Fragment> for Sql {
    fn extend<I: IntoIterator<Item = Fragment>>(&mut self, fragments: I) {
        fragments.into_iter().for_each(|fragment| self.push(fragment));
    }
}

impl FromIterator<Fragment> for Sql {
    fn from_iter<I: IntoIterator<Item = Fragment>>(fragments: I) -> Self {
        let mut sql = Self::default();
        sql.extend(fragments);
        sql
    }
}

impl IntoIterator for Sql {
    type Item = Fragment;
    type IntoIter = std::vec::IntoIter<Fragment>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
