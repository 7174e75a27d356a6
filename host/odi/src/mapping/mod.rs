//! Interfaces and 12c mappings. [`interface`] and [`graph`] each find a [`Load`], of which [`options`] makes the header.

mod graph;
mod interface;
mod joins;
mod options;
mod select;

use std::collections::BTreeMap;

use toml_edit::Table;

use self::select::Query;
use crate::Importer;
use crate::export::Row;
use crate::keys::{self, Keys};
use crate::model::Datastore;
use crate::names::snake;
use crate::text::{Place, has_tags, without_comments};
use crate::topology::{FILE, ORACLE};

const MOST_SELECTS: usize = 200;

/// One target, and how it is loaded. A reusable query has none.
#[derive(Default)]
struct Load<'e> {
    target: Option<Datastore>,
    table: Option<Row<'e>>,
    query: Query,
    roles: Roles,
    /// The IKM's name, and the IKM if the exports have it.
    ikm: (String, Option<Row<'e>>),
    /// Those that were set, by their names in capitals.
    options: BTreeMap<String, String>,
    max_errors: Option<String>,
    /// The source that is journalized, and its subscriber.
    journal: Option<(Datastore, Option<String>)>,
    description: Option<String>,
}

/// Target columns.
#[derive(Default)]
struct Roles {
    key: Vec<String>,
    not_inserted: Vec<String>,
    not_updated: Vec<String>,
    /// ODI does not compare those that it computes on the target.
    on_target: Vec<String>,
    /// By `ud1`, `ud2`…
    marked: BTreeMap<String, Vec<String>>,
}

impl<'e> Importer<'e> {
    /// With the folders that ODI had it in.
    pub(crate) fn path_of(&self, row: Row<'e>, kind: &str, name: &str) -> String {
        let folders: String = row.folders().iter().rev().map(|folder| snake(folder.word("FolderName")) + "/").collect();
        format!("{kind}/{folders}{name}.{}", if kind == "mappings" { "sql" } else { "toml" })
    }

    /// Oracle's SQL if any of the datastores is there, and else that of the first.
    fn place_among(&mut self, row: Row<'e>, datastores: &[Datastore]) -> Place {
        let databases = || {
            datastores.iter().map(|datastore| datastore.technology.as_str()).filter(|technology| *technology != FILE)
        };
        let technology =
            databases().find(|technology| *technology == ORACLE).or(databases().next()).unwrap_or_default();
        Place { technology: technology.into(), is_mapping: true, ..Place::within(row) }
    }

    fn write_mapping(&mut self, path: String, place: &Place, find: impl FnOnce(&mut Self) -> Load<'e>) {
        let mut select = String::new();
        self.room = MOST_SELECTS;
        let header = self.marked("", |this| {
            let (mut load, mut header) = (find(this), Table::new());
            header.maybe("description", load.description.as_deref().map(keys::one_line));
            header.maybe("target", load.target.as_ref().map(ToString::to_string));
            header.maybe("dialect", place.dialect());
            if load.target.is_some() {
                this.choose_module(&mut load, place, &mut header);
            }
            select = this.sql(&load.query.text(), place);
            if has_tags(&select) {
                this.refuse("its SQL has a tag, which a mapping cannot have");
            }
            header
        });
        self.write(path, &format!("/*\n{}*/\n{select}", keys::document(header)));
    }

    fn has_room(&mut self) -> bool {
        self.room = self.room.saturating_sub(1);
        self.room > 0
    }

    /// Of a journal's filter, which must say no more.
    fn subscriber(&mut self, filter: &str) -> Option<String> {
        let filter = without_comments(filter);
        let found = pattern!(r"(?i)^[\s(]*(?:\w+\.)?JRN_SUBSCRIBER\s*=\s*'([^']*)'[\s)]*$").captures(&filter);
        if found.is_none() && !filter.trim().is_empty() {
            self.refuse(format!("its journal has the filter {filter}"));
        }
        Some(found?[1].into())
    }

    /// Where a datastore is missing, the names that the mapping remembers stand in.
    fn locate_or_refuse(&mut self, table: Option<Row<'e>>, schema: &str, name: &str) -> Datastore {
        table.and_then(|table| self.locate(table)).unwrap_or_else(|| {
            self.refuse(format!("the datastore {schema}.{name}, or its model, is not among the exports"));
            Datastore { schema: snake(schema), name: name.into(), technology: String::new() }
        })
    }
}

/// Of the key that has this name.
fn key_columns(table: Option<Row<'_>>, name: &str) -> Vec<String> {
    let keys = table.into_iter().flat_map(|table| table.children("Key")).filter(|key| key.word("KeyName") == name);
    let parts = keys.flat_map(|key| key.children_by("KeyCol", "Pos"));
    parts.filter_map(|part| Some(crate::names::folded(part.parent("Col")?.word("ColName")))).collect()
}
