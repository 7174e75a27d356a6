//! What the binder is told of the sources, and what it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use eltra_project::{Located, Span, Token};
use eltra_sql::{Fragment, Name, Sql, sql};

use crate::Filter;
use crate::arithmetic::{self, Operation};

/// A source's columns.
pub type Relation = Vec<SourceColumn>;

#[derive(Clone, Debug)]
pub struct SourceColumn {
    pub name: String,
    /// Its name on the staging engine, which for a work table is Eltra's choice.
    pub spelling: String,
    pub hidden: bool,
}

/// A column of a source, by their positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub source: usize,
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Only handed on as it is.
    Picked,
    /// In an expression, a condition or an order.
    Computed,
}

/// What the query's own words suggest of a column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expects {
    Number,
    Moment,
    Text,
    /// It is compared with this column, or shares a column of a union with it.
    Like(Origin),
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    /// `None` for an expression with no alias.
    pub name: Option<Name>,
    /// Where it was named. `None` for a column that comes from a `*` alone.
    pub span: Option<Span>,
    /// The source columns whose values arrive here unchanged.
    pub origins: Vec<Origin>,
    /// Those that its values are computed from.
    pub inputs: Vec<Origin>,
    /// Whether any value is not computed: one of a column, a literal or a variable.
    pub straight: bool,
    /// Whether its values come from several branches of a union.
    pub united: bool,
}

#[derive(Default)]
pub struct Binding {
    /// `None` where only the engine can tell, as for `*` over a function.
    pub outputs: Option<Vec<Output>>,
    /// The columns that are needed.
    pub uses: BTreeMap<Origin, Use>,
    pub expects: Vec<(Origin, Expects)>,
    /// The columns that a sub-query compares with those of the query around it.
    pub probed: BTreeSet<Origin>,
    /// Whether it only picks and renames columns of one source.
    pub only_picks: bool,
    /// Whether it makes at most one row of each row of one source, and would make the same again.
    pub is_row_wise: bool,
    /// The sources that an outer join may find no row of, or that are read twice through a common table.
    pub(crate) optional: BTreeSet<usize>,
    pub(crate) repeated: BTreeSet<usize>,
    /// The columns that a SELECT with a GROUP BY gives, though it does not group by them.
    pub ungrouped: BTreeSet<Origin>,
    /// By source.
    pub filters: BTreeMap<usize, Filter>,
    /// Whether it calls a function that might read tables of its own.
    pub calls_unknown_function: bool,
    /// Names that are no column of any source, each with those that are. The engine has the last word on them.
    pub unresolved: Vec<(Located<Name>, Vec<String>)>,
    pub(crate) tokens: Vec<Token>,
    /// By their first token: where each ends, and what takes its place.
    pub(crate) edits: BTreeMap<usize, (usize, Edit)>,
}

pub(crate) enum Edit {
    Text(Sql),
    /// With the alias that it needs, if the author gave none.
    Source(usize, Option<String>),
}

impl Binding {
    /// The SELECT, with `table` giving what to read for each source.
    pub fn sql(&self, table: impl Fn(usize) -> Sql) -> Sql {
        self.write(table, &BTreeMap::new())
    }

    /// The same, with the results' names aside, but its arithmetic calls this [function](eltra_sql::fact::DECIMAL_FUNCTION).
    pub fn sql_calling(&self, function: &str, table: impl Fn(usize) -> Sql) -> Sql {
        let mut additions = BTreeMap::<usize, [String; 2]>::new();
        for Operation { sign, tokens } in arithmetic::operations(self) {
            additions.entry(tokens.start).or_default()[0] += &format!(" {function}(");
            additions.insert(sign, [", '".into(), "',".into()]);
            additions.entry(tokens.end - 1).or_default()[1].push(')');
        }
        self.write(table, &additions)
    }

    /// `additions` has the code to put before and after a token.
    fn write(&self, table: impl Fn(usize) -> Sql, additions: &BTreeMap<usize, [String; 2]>) -> Sql {
        let (mut sql, mut next) = (Sql::default(), 0);
        let added = |token: usize, side: usize| additions.get(&token).map(|code| Fragment::Code(code[side].clone()));
        while let Some(token) = self.tokens.get(next) {
            sql.extend((next > 0).then(|| Fragment::Code(token.space.clone())).into_iter().chain(added(next, 0)));
            let edit = self.edits.get(&next);
            match edit.map(|(_, edit)| edit) {
                None => sql.push(token.fragment.clone()),
                Some(Edit::Text(text)) => sql.append(text),
                Some(Edit::Source(source, None)) => sql.extend(table(*source)),
                Some(Edit::Source(source, Some(alias))) => {
                    sql.extend(sql!("{table} as {alias}", table = table(*source), alias = Sql::name(alias)));
                }
            }
            next = edit.map_or(next + 1, |(end, _)| *end);
            sql.extend(added(next - 1, 1));
        }
        sql
    }

    /// Where the SELECT starts.
    pub fn start(&self) -> &Span {
        &self.tokens[0].span
    }

    pub(crate) fn edit(&mut self, tokens: Range<usize>, edit: Edit) {
        self.edits.insert(tokens.start, (tokens.end, edit));
    }

    pub fn note_use(&mut self, origins: &[Origin], how: Use) {
        for origin in origins {
            let known = self.uses.entry(*origin).or_insert(how);
            *known = how.max(*known);
        }
    }
}
