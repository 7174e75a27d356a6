//! A mapping's SELECT.

use std::fmt;

use eltra_sql::Name;

/// Words that would not be read as a name without quotes.
const RESERVED: &str = "all and as asc by case check column constraint create cross current_date current_time default desc \
    distinct else end except false fetch for foreign from full group having in index inner intersect into is join key left like \
    limit minus natural not null offset on or order outer primary references right select set table then to true union unique \
    user using values when where window with";

/// One of a logical schema.
#[derive(Clone, Debug)]
pub struct Table {
    schema: String,
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    UnionAll,
    Minus,
    Intersect,
}

#[derive(Clone, Debug)]
pub struct Select {
    /// Each expression, with the name of its target column.
    columns: Vec<(String, String)>,
    from: String,
    conditions: Vec<String>,
    group_by: Vec<String>,
    combined: Vec<(SetOperator, Self)>,
}

/// Plain, so that it matches in any case, unless it needs quotes.
pub(crate) fn spelt(name: &str) -> Name {
    Name {
        text: name.into(),
        quoted: !Name::is_plain(name) || RESERVED.split_whitespace().any(|word| word.eq_ignore_ascii_case(name)),
    }
}

impl Table {
    pub fn new(schema: &str, name: &str) -> Self {
        Self { schema: schema.into(), name: name.into() }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", spelt(&self.schema), spelt(&self.name))
    }
}

/// Of all its columns, until some are chosen.
impl From<Table> for Select {
    fn from(table: Table) -> Self {
        Self {
            columns: Vec::new(),
            from: table.to_string(),
            conditions: Vec::new(),
            group_by: Vec::new(),
            combined: Vec::new(),
        }
    }
}

impl Select {
    /// Each goes to the target column of its name.
    pub fn columns<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Self {
        names.into_iter().fold(self, |select, name| select.expression(name, &spelt(name).to_string()))
    }

    /// Gives each of the `target`'s columns the one of the `source`'s that has its name, in any case, and else NULL. So the
    /// branches of a union line up, however their sources are laid out.
    pub fn by_name(self, target: &[&str], source: &[&str]) -> Self {
        target.iter().fold(self, |select, column| {
            let found = Name::unquoted(*column).find(source, |name| name).one();
            select.expression(column, &found.map_or("null".into(), |name| spelt(name).to_string()))
        })
    }

    /// In place of any earlier one for that column.
    pub fn expression(mut self, column: &str, expression: &str) -> Self {
        match self.columns.iter_mut().find(|(_, own)| own == column) {
            Some((old, _)) => *old = expression.into(),
            None => self.columns.push((expression.into(), column.into())),
        }
        self
    }

    pub fn join(self, table: &Table, condition: &str) -> Self {
        Self { from: format!("{}\njoin {table} on {condition}", self.from), ..self }
    }

    pub fn left_join(self, table: &Table, condition: &str) -> Self {
        Self { from: format!("{}\nleft join {table} on {condition}", self.from), ..self }
    }

    pub fn filter(mut self, condition: &str) -> Self {
        self.conditions.push(condition.into());
        self
    }

    pub fn group_by(mut self, expression: &str) -> Self {
        self.group_by.push(expression.into());
        self
    }

    /// Operators apply from left to right, on every engine.
    pub fn combine(mut self, operator: SetOperator, other: Self) -> Self {
        self.combined.push((operator, other));
        self
    }

    fn own_text(&self) -> String {
        let item = |(expression, column): &(String, String)| match spelt(column).to_string() {
            name if name == *expression => name,
            name => format!("{expression} as {name}"),
        };
        let columns = if self.columns.is_empty() {
            "*".into()
        } else {
            self.columns.iter().map(item).collect::<Vec<_>>().join(", ")
        };
        let conditions = match self.conditions.as_slice() {
            [] => String::new(),
            [only] => format!("\nwhere {only}"),
            several => format!("\nwhere ({})", several.join(")\nand (")),
        };
        let groups =
            if self.group_by.is_empty() { String::new() } else { format!("\ngroup by {}", self.group_by.join(", ")) };
        format!("select {columns}\nfrom {}{conditions}{groups}", self.from)
    }
}

impl fmt::Display for Select {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let enclosed = |text: &str| format!("select * from (\n{text}\n) combined");
        let mut text = self.own_text();
        for (position, (operator, other)) in self.combined.iter().enumerate() {
            // Some engines bind INTERSECT more tightly than the others, and some do not.
            if *operator == SetOperator::Intersect && position > 0 {
                text = enclosed(&text);
            }
            let word = match operator {
                SetOperator::Union => "union",
                SetOperator::UnionAll => "union all",
                SetOperator::Minus => "except",
                SetOperator::Intersect => "intersect",
            };
            text += &format!(
                "\n{word}\n{}",
                if other.combined.is_empty() { other.to_string() } else { enclosed(&other.to_string()) }
            );
        }
        out.write_str(&text)
    }
}
