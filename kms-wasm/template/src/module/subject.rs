//! The tables that a module's templates speak of, under ODI's names for them.

use std::cell::RefCell;

use eltra_plugin::Kind;
use eltra_plugin::prelude::*;
use eltra_plugin::sql::TableName;
use eltra_plugin::tool::Outcome;

use super::recipe::Recipe;
use crate::text::Text;

pub(super) const TABLES: &str =
    "TARG_NAME INT_NAME COLL_NAME CT_NAME ERR_NAME CHECK_NAME JRN_NAME JRN_VIEW JRN_TRIGGER";

pub(super) struct Subject<'a> {
    pub(super) recipe: &'a Recipe,
    pub(super) mapping: &'a Mapping,
    /// What `getFrom` gives.
    pub(super) rows: Flow,
    /// What a CKM checks.
    pub(super) checked: Table,
    created: RefCell<Vec<TableName>>,
}

impl<'a> Subject<'a> {
    pub(super) fn new(recipe: &'a Recipe, mapping: &'a Mapping) -> Self {
        let rows = match recipe.kind() {
            Kind::Ikm | Kind::Lkm => mapping.flow.clone(),
            Kind::Ckm | Kind::Jkm | Kind::Rkm => Flow::of(&mapping.target, &shown(&mapping.target)),
        };
        Self { recipe, mapping, rows, checked: mapping.target.clone(), created: RefCell::default() }
    }

    /// Those that `getColList` goes through.
    pub(super) fn columns(&self) -> Vec<Column> {
        match self.recipe.kind() {
            Kind::Lkm => self.mapping.target.columns.clone(),
            _ => self.rows.loaded_columns(),
        }
    }

    /// `what` is one of [`TABLES`].
    pub(super) fn table(&self, what: &str) -> Outcome<Table> {
        let Mapping { technology, target, work_schema, .. } = self.mapping;
        let kept = |name: String| Table {
            name: TableName { schema: work_schema.clone(), name: technology.shorten_apart(name) },
            ..Table::default()
        };
        let after = |prefix: &str| kept(format!("{prefix}$_{}", target.name.name));
        Ok(match what {
            "TARG_NAME" => target.clone(),
            "COLL_NAME" if self.recipe.kind() == Kind::Lkm => target.clone(),
            "COLL_NAME" => self.mapping.work_table("c", &self.rows.columns),
            "INT_NAME" if self.recipe.kind() == Kind::Ckm => self.checked.clone(),
            "INT_NAME" => self.mapping.work_table("i", &self.rows.columns),
            "CT_NAME" => self.checked.clone(),
            "ERR_NAME" => after("e"),
            "CHECK_NAME" => kept("snp_check_tab".into()),
            "JRN_NAME" => after("j"),
            "JRN_VIEW" => after("jv"),
            "JRN_TRIGGER" => Table { name: TableName { schema: None, ..after("t").name }, ..Table::default() },
            _ => return Err(format!("`{what}` names no table; there are: {TABLES}")),
        })
    }

    /// Makes a `create table` of a work table one that no other connection sees, and that leaves nothing behind.
    pub(super) fn with_private_tables(&self, mut statement: Text) -> Text {
        let start =
            self.mapping.technology.facts.get(fact::CREATE_TEMPORARY).and_then(|create| create.split_once("{table}"));
        let at = statement.0.iter().take_while(|letter| letter.is_written()).count();
        let (words, rest) =
            (Text(statement.0[..at].to_vec()).to_string(), Text(statement.0[at..].to_vec()).to_string());
        let creates = words.to_lowercase().split_whitespace().eq(["create", "table"]);
        let is_named = |table: &Table| {
            rest.strip_prefix(&table.name.to_string()).is_some_and(|after| after.starts_with([' ', '\t', '\n', '(']))
        };
        let work_table = ["INT_NAME", "COLL_NAME"].into_iter().flat_map(|what| self.table(what)).find(is_named);
        if let (true, Some(table), Some((start, _))) = (creates, work_table, start) {
            statement.0.splice(..at, Text::code(start).0);
            self.created.borrow_mut().push(table.name);
        }
        statement
    }

    pub(super) fn has_created(&self, table: &Table) -> bool {
        self.created.borrow().contains(&table.name)
    }
}

pub(super) fn shown(table: &Table) -> Vec<Column> {
    table.columns.iter().filter(|column| !column.facts.has(fact::column::HIDDEN)).cloned().collect()
}

pub(super) fn qualified(name: &TableName) -> Text {
    Text::joined(name.schema.iter().chain([&name.name]).map(|part| Text::name(part)), &Text::code("."))
}
