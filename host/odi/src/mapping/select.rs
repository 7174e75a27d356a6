//! A SELECT in its parts, and how it is written.

use std::collections::BTreeMap;

use crate::names::identifier;
use crate::text::{code_has, pieces, qualified};

#[derive(Clone, Default)]
pub(super) struct Query {
    /// The named sub-queries that come first.
    pub(super) with: Vec<(String, Query)>,
    /// Each with the set operator before it.
    pub(super) branches: Vec<(String, Select)>,
}

#[derive(Clone, Default)]
pub(super) struct Select {
    pub(super) is_distinct: bool,
    /// Each name, and its expression.
    pub(super) columns: Vec<(String, String)>,
    pub(super) flow: Flow,
    /// By default, as in ODI, the other columns where some are aggregates.
    pub(super) groups: Option<Vec<String>>,
    pub(super) order: Option<String>,
}

/// Rows on their way: a FROM and its conditions.
#[derive(Clone, Default)]
pub(super) struct Flow {
    pub(super) from: String,
    pub(super) is_join: bool,
    pub(super) filters: Vec<String>,
    /// What each of ODI's aliases now means, by its name in capitals.
    pub(super) scope: BTreeMap<String, Meaning>,
}

#[derive(Clone)]
pub(super) enum Meaning {
    Table(String),
    /// By the column's name in capitals.
    Expressions(BTreeMap<String, String>),
}

impl Flow {
    pub(super) fn of(table: &str, alias: &str, odi_alias: &str) -> Self {
        let from = if table.rsplit('.').next() == Some(alias) { table.into() } else { format!("{table} {alias}") };
        Self { from, scope: [(odi_alias.to_uppercase(), Meaning::Table(alias.into()))].into(), ..Self::default() }
    }

    pub(super) fn column(&self, alias: &str, column: &str) -> Option<String> {
        match self.scope.get(&alias.to_uppercase())? {
            Meaning::Table(alias) => Some(format!("{alias}.{}", identifier(column))),
            Meaning::Expressions(columns) => columns.get(&column.to_uppercase()).cloned(),
        }
    }

    /// An expression of ODI's in the names of this flow.
    pub(super) fn resolve(&self, text: &str) -> String {
        let bracketed = |own: String| if is_atom(&own) || is_atom(text.trim()) { own } else { format!("({own})") };
        let text = qualified(text.trim(), |alias, column| self.column(alias, column).map(bracketed));
        if text.lines().last().is_some_and(|line| line.contains("--")) { text + "\n" } else { text }
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &String> {
        self.scope
            .values()
            .filter_map(|meaning| if let Meaning::Expressions(own) = meaning { Some(own.values()) } else { None })
            .flatten()
    }

    /// `kind` is as in `left join`.
    pub(super) fn join(&mut self, kind: &str, other: Self, conditions: &[String]) {
        let table = if other.is_join { format!("(\n{}\n)", indented(&other.from)) } else { other.from };
        let mut scope = other.scope;
        self.scope.append(&mut scope);
        let conditions: Vec<String> = conditions.iter().map(|condition| self.resolve(condition)).collect();
        self.from += &format!("\n{kind} {table}{}", clause(" on ", &conditions));
        self.filters.extend(other.filters);
        self.is_join = true;
    }
}

pub(super) fn is_atom(expression: &str) -> bool {
    pattern!(r#"^([\w.$#]|"[^"]*")+$"#).is_match(expression)
}

pub(super) fn has_window(expression: &str) -> bool {
    code_has(expression, pattern!(r"(?i)\bover\s*\(|\brownum\b|nextval\b"))
}

pub(super) fn is_aggregate(expression: &str) -> bool {
    code_has(expression, pattern!(r"(?i)\b(sum|count|min|max|avg|listagg|median|stddev|variance)\s*\("))
        && !code_has(expression, pattern!(r"(?i)\bover\s*\(|\bselect\b"))
}

pub(super) fn has_column(expression: &str) -> bool {
    code_has(expression, pattern!(r#"(^|[^#:\w])[A-Za-z_]\w*\.[\w"]"#))
}

fn indented(text: &str) -> String {
    // A line break within a string is a part of its value.
    let indent =
        |(piece, _): (&str, bool)| if piece.starts_with('\'') { piece.into() } else { piece.replace('\n', "\n  ") };
    format!("  {}", pieces(text).into_iter().map(indent).collect::<String>())
}

fn clause(word: &str, conditions: &[String]) -> String {
    let needs_brackets = |condition: &str| conditions.len() > 1 && code_has(condition, pattern!(r"(?i)\bor\b"));
    let each: Vec<String> =
        conditions.iter().map(|own| if needs_brackets(own) { format!("({own})") } else { own.clone() }).collect();
    if each.is_empty() { String::new() } else { format!("{word}{}", each.join("\n  and ")) }
}

impl Select {
    fn groups(&self) -> Vec<String> {
        let expressions = || self.columns.iter().map(|(_, expression)| expression);
        let is_grouped = expressions().chain(&self.flow.filters).any(|expression| is_aggregate(expression));
        let others =
            || expressions().filter(|own| is_grouped && !is_aggregate(own) && has_column(own)).cloned().collect();
        self.groups.clone().unwrap_or_else(others)
    }

    fn text(&self) -> String {
        let result = |(name, expression): &(String, String)| {
            let name = identifier(name);
            let is_own = is_atom(expression) && expression.ends_with(&format!(".{name}"));
            indented(&if is_own { expression.clone() } else { format!("{expression} as {name}") })
        };
        let results: Vec<String> = self.columns.iter().map(result).collect();
        let (having, filters): (Vec<String>, Vec<String>) =
            self.flow.filters.iter().cloned().partition(|filter| is_aggregate(filter));
        let groups = Some(self.groups().join(", ")).filter(|groups| !groups.is_empty());
        [
            format!("select{}\n{}", if self.is_distinct { " distinct" } else { "" }, results.join(",\n")),
            format!("\nfrom {}", if self.flow.from.is_empty() { "dual" } else { &self.flow.from }),
            clause("\nwhere ", &filters),
            groups.map(|groups| format!("\ngroup by {groups}")).unwrap_or_default(),
            clause("\nhaving ", &having),
            self.order.as_ref().map(|order| format!("\norder by {order}")).unwrap_or_default(),
        ]
        .concat()
    }
}

impl From<Select> for Query {
    fn from(select: Select) -> Self {
        Self { with: Vec::new(), branches: vec![(String::new(), select)] }
    }
}

impl Query {
    pub(super) fn text(&self) -> String {
        let named: Vec<String> =
            self.with.iter().map(|(name, query)| format!("{name} as {}", query.bracketed())).collect();
        let mut text = if named.is_empty() { String::new() } else { format!("with {}\n", named.join(",\n")) };
        for (position, (operator, select)) in self.branches.iter().enumerate() {
            text += &if position == 0 {
                select.text()
            } else {
                format!("\n{}\n{}", operator.to_lowercase().replace('_', " "), select.text())
            };
        }
        text
    }

    pub(super) fn bracketed(&self) -> String {
        format!("(\n{}\n)", indented(&self.text()))
    }

    /// Those of the first branch.
    pub(super) fn columns(&self) -> &[(String, String)] {
        self.branches.first().map_or(&[], |(_, select)| &select.columns)
    }

    pub(super) fn expression(&self, name: &str) -> Option<&str> {
        self.columns().iter().find(|(own, _)| own == name).map(|(_, expression)| expression.as_str())
    }

    /// With no new name, it is taken out.
    pub(super) fn rename(&mut self, name: &str, new: Option<&str>) {
        for (_, select) in &mut self.branches {
            select.groups = Some(select.groups());
            select.columns.retain_mut(|(own, _)| own != name || new.map(|new| *own = new.into()).is_some());
        }
    }
}
