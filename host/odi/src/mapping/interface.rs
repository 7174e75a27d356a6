//! The interfaces of 10g and 11g.

use super::joins::{Link, joined};
use super::select::{Flow, Query, Select};
use super::{Load, Roles, key_columns};
use crate::Importer;
use crate::export::Row;
use crate::model::Datastore;
use crate::names::{Names, folded};

/// Interfaces that are derived tables of each other.
const DEEPEST: usize = 10;
const JOIN: &str = "1";
const JOURNAL_FILTER: &str = "4";

impl<'e> Importer<'e> {
    pub(crate) fn interface(&mut self, row: Row<'e>) {
        let sources = data_sets(row).into_iter().flat_map(|set| set.children("SourceTab"));
        let tables: Vec<Row<'e>> = std::iter::once(row).chain(sources).filter_map(table_of).collect();
        let datastores: Vec<Datastore> = tables.into_iter().filter_map(|table| self.locate(table)).collect();
        let mut place = self.place_among(row, &datastores);
        if let Some(staging) = self.schemas.technology(row.word("LschemaName")).filter(|_| place.technology.is_empty())
        {
            place.technology = staging;
        }
        self.write_mapping(self.path_of(row, "mappings", &self.objects[&row]), &place, |this| this.interface_load(row));
    }

    fn interface_load(&mut self, row: Row<'e>) -> Load<'e> {
        let (table, ikm) = (table_of(row), row.follow("ITrtKim", "Trt"));
        let mut load = Load {
            target: Some(self.datastore_of(row)),
            table,
            roles: roles(row, table),
            ikm: (ikm.map_or("", Row::name).into(), ikm),
            options: row.options_set(),
            max_errors: row
                .get("MaxErr")
                .map(|limit| format!("{limit}{}", if row.is("MaxErrPrct") { "%" } else { "" })),
            description: row.text("ITxtPopLib"),
            ..Load::default()
        };
        load.query = self.interface_query(row, &mut load, 0);
        if !row.children("PopCons").is_empty() {
            self.note("it checks every constraint of its target's model, where it chose among them");
        }
        load
    }

    /// Of an interface, or of one of its sources. A temporary one is only a name in a schema.
    fn datastore_of(&mut self, row: Row<'e>) -> Datastore {
        let (schema, name) = (row.word("LschemaName"), row.word("TableName"));
        match row.get("ITable") {
            Some(_) => self.locate_or_refuse(table_of(row), row.get("ModCode").unwrap_or(schema), name),
            None => Datastore {
                schema: self.schemas.name(schema),
                name: folded(name),
                technology: self.schemas.technology(schema).unwrap_or_default(),
            },
        }
    }

    fn interface_query(&mut self, row: Row<'e>, load: &mut Load<'e>, depth: usize) -> Query {
        let sets = data_sets(row);
        let expression = |column: Row<'e>, set: Row<'e>| {
            let own = column.children("PopMapping").into_iter().find(|own| own.get("IDataSet") == set.get("IDataSet"));
            own.and_then(|own| own.text("ITxtMap")).or_else(|| column.text("ITxtMap"))
        };
        let mut columns = row.children_by("PopCol", "Pos");
        columns.retain(|column| {
            column.word("IndEnable") != "0" && sets.iter().any(|set| expression(*column, *set).is_some())
        });
        let mut query = Query::default();
        for &set in &sets {
            let flow = self.data_set(set, load, depth);
            let result = |column: &Row<'e>| {
                (folded(column.word("ColName")), flow.resolve(&expression(*column, set).unwrap_or("null".into())))
            };
            let select = Select {
                is_distinct: row.is("DistinctRows"),
                columns: columns.iter().map(result).collect(),
                flow,
                ..Select::default()
            };
            query.branches.push((set.get("DsOperator").unwrap_or("union").into(), select));
        }
        query
    }

    fn data_set(&mut self, set: Row<'e>, load: &mut Load<'e>, depth: usize) -> Flow {
        let (rows, mut aliases) = (set.children_by("SourceTab", "TabOrd"), Names::default());
        let flow = |source: &Row<'e>| {
            Flow::of(
                &self.source(*source, load, depth),
                &aliases.unique(source.word("SrcTabAlias")),
                source.word("SrcTabAlias"),
            )
        };
        let sources: Vec<Flow> = rows.iter().map(flow).collect();
        let mut clauses = set.children_by("PopClause", "OrdClause");
        clauses.retain(|clause| clause.word("IndEnable") != "0");
        let ends = |clause: Row<'e>| {
            ["ITable1", "ITable2"]
                .map(|field| rows.iter().position(|source| source.get("ISourceTab") == clause.get(field)))
        };
        let optional = |clause: Row<'e>| -> Vec<usize> {
            // An outer side keeps all its rows, so the other is the optional one.
            let sides =
                ends(clause).into_iter().zip(["IndOuter2", "IndOuter1"]).filter(|_| clause.word("ClauseType") == JOIN);
            sides
                .filter_map(|(end, other_is_outer)| {
                    end.filter(|end| clause.is(other_is_outer) || rows[*end].is("IndLookup"))
                })
                .collect()
        };
        let mut links = Vec::new();
        for &clause in &clauses {
            let text = clause.text("ITxtSql");
            if clause.word("ClauseType") == JOURNAL_FILTER {
                let subscriber = self.subscriber(&text.unwrap_or_default());
                load.journal.iter_mut().for_each(|(_, own)| own.clone_from(&subscriber));
                continue;
            }
            if clause.word("JoinType") == "N" {
                self.refuse("it has a natural join: write out its condition");
            }
            let mut link = Link {
                condition: text.clone().filter(|_| clause.word("JoinType") != "C"),
                ..Link::inner(text.unwrap_or_default(), &sources)
            };
            link.sources.extend(ends(clause).into_iter().flatten());
            link.optional = optional(clause);
            // A filter that runs on the source comes before a join that runs in the staging area.
            let joins_later =
                |source: &usize| clauses.iter().any(|join| join.word("ExeDb") != "S" && optional(*join) == [*source]);
            if clause.word("ClauseType") != JOIN && clause.word("ExeDb") == "S" {
                link.optional.extend(link.sources.first().copied().filter(joins_later));
            }
            links.push(link);
        }
        if links.iter().any(|link| !link.optional.is_empty()) {
            self.note("check the sides of its outer joins: how ODI stores them is inferred, since no export that was tried had one");
        }
        joined(sources, links)
    }

    fn source(&mut self, source: Row<'e>, load: &mut Load<'e>, depth: usize) -> String {
        match source.follow("IPopSubFrom", "Pop").filter(|_| source.is("IndSubAsDrvd")) {
            Some(derived) if depth < DEEPEST && self.has_room() => {
                return self.interface_query(derived, load, depth + 1).bracketed();
            }
            Some(_) => self.refuse(format!("its derived tables are more than {DEEPEST} deep, or too many")),
            None if source.is("IndSubAsDrvd") => {
                self.refuse(format!("the interface behind {} is not among the exports", source.word("SrcTabAlias")))
            }
            None => {}
        }
        let datastore = self.datastore_of(source);
        if source.is("IndJrn") {
            load.journal = Some((datastore.clone(), None));
        }
        datastore.to_string()
    }
}

/// Before 11g, an interface is its own and only one.
fn data_sets(interface: Row<'_>) -> Vec<Row<'_>> {
    Some(interface.children_by("DataSet", "DsOrder")).filter(|sets| !sets.is_empty()).unwrap_or(vec![interface])
}

/// By its key, or else by the codes that go with it.
fn table_of(row: Row<'_>) -> Option<Row<'_>> {
    let in_model =
        |table: &Row<'_>| table.parent("Model").map(Row::name) == row.get("ModCode") && row.get("ModCode").is_some();
    row.get("ITable")?;
    row.parent("Table")
        .or_else(|| row.nearest(row.exports.with("Table", "TableName", row.word("TableName")).filter(in_model)))
}

fn roles(interface: Row<'_>, table: Option<Row<'_>>) -> Roles {
    let columns = interface.children_by("PopCol", "Pos");
    let those = |field: &str, value: &str| -> Vec<String> {
        columns
            .iter()
            .filter(|column| column.word(field) == value)
            .map(|column| folded(column.word("ColName")))
            .collect()
    };
    Roles {
        key: Some(those("IndKeyUpd", "1"))
            .filter(|key| !key.is_empty())
            .unwrap_or_else(|| key_columns(table, interface.word("KeyName"))),
        not_inserted: those("IndIns", "0"),
        not_updated: those("IndUpd", "0"),
        on_target: those("ExeDb", "T"),
        marked: (1..=10).map(|number| (format!("ud{number}"), those(&format!("IndUd{number}"), "1"))).collect(),
    }
}
