//! Variables and sequences.

use std::collections::HashSet;

use regex_lite::{Captures, Regex};
use toml_edit::Table;

use crate::Importer;
use crate::export::{Exports, Row};
use crate::keys::{self, Keys};
use crate::names::{folded, identifier};
use crate::secret::is_secret;
use crate::text::Place;

const GLOBAL: &str = "GLOBAL";
const BUILT_IN: [&str; 4] = ["SESSION_ID", "SESSION_START", "CONTEXT", "FULL"];
const NATIVE: &str = "2";

#[derive(Default)]
pub(crate) struct Variables<'e> {
    all: Vec<Variable<'e>>,
    /// The names of those that some SQL has outside a string.
    code: HashSet<String>,
}

/// Or a sequence.
struct Variable<'e> {
    row: Row<'e>,
    project: Option<&'e str>,
    /// As a text refers to it.
    odi: String,
    name: String,
    /// From a scenario, with ODI's name for its logical schema.
    refresh: Option<(String, String)>,
}

impl<'e> Variables<'e> {
    /// The first of a name keeps it.
    fn declare(&mut self, row: Row<'e>, project: Option<&'e str>, odi: String) {
        let plain = pattern!(r"\W").replace_all(&odi, "_");
        let prefixes = std::iter::once(String::new())
            .chain((1..).map(|count| format!("{}_", project.unwrap_or("ODI")).repeat(count)));
        let is_free =
            |name: &String| !BUILT_IN.contains(&name.as_str()) && self.all.iter().all(|known| known.name != *name);
        let name = prefixes.map(|prefix| prefix + &plain).find(is_free).expect("there is no end of prefixes");
        self.all.push(Variable { row, project, odi, name, refresh: None });
    }

    /// A name alone is first the project's own.
    fn find(&self, project: Option<&str>, odi: &str, place: &Place) -> Option<usize> {
        let named = || (0..self.all.len()).filter(|position| self.all[*position].odi == odi);
        let of = |wanted: Option<&str>| named().find(|position| self.all[*position].project == wanted);
        match project {
            Some(_) => of(project).or_else(|| of(None)),
            None => of(place.project.as_deref()).or_else(|| of(Some(GLOBAL))).or_else(|| named().next()),
        }
    }

    fn referred(&self, found: &Captures<'_>, place: &Place) -> Option<&Variable<'e>> {
        self.find(found.get(2).map(|project| project.as_str()), &found[3], place).map(|position| &self.all[position])
    }

    /// As a scenario or a plan writes it: `PROJECT.NAME`.
    fn position_of(&self, written: &str) -> Option<usize> {
        let (project, odi) = written.rsplit_once('.').map_or((None, written), |(project, odi)| (Some(project), odi));
        self.find(project, odi, &Place::default())
    }

    pub(crate) fn name_of(&self, written: &str) -> Option<String> {
        self.position_of(written).map(|position| self.all[position].name.clone())
    }

    pub(crate) fn name_of_row(&self, row: Row<'e>) -> Option<String> {
        self.all.iter().find(|variable| variable.row == row).map(|variable| variable.name.clone())
    }

    /// By its name here.
    pub(crate) fn is_declared(&self, name: &str) -> bool {
        self.all.iter().any(|variable| variable.name == name)
    }

    pub(crate) fn is_number(&self, name: &str) -> bool {
        self.all.iter().any(|variable| variable.name == name && variable.row.word("VarDatatype") == "N")
    }

    pub(crate) fn refresh_by(&mut self, written: &str, query: String, schema: &str) {
        if let Some(position) = self.position_of(written) {
            self.all[position].refresh.get_or_insert((query, schema.into()));
        }
    }
}

fn project_of(row: Row<'_>) -> Option<&str> {
    if row.get("VarType").or(row.get("SeqType")) == Some("G") { Some(GLOBAL) } else { row.project() }
}

fn reference() -> &'static Regex {
    pattern!(r"([#:])(?:(\w+)\.)?(\w+)")
}

impl<'e> Importer<'e> {
    pub(crate) fn declare_variables(&mut self, exports: &'e Exports) {
        for row in exports.distinct("Var") {
            self.variables.declare(row, project_of(row), row.name().into());
        }
        for row in exports.distinct("Sequence") {
            self.variables.declare(row, project_of(row), format!("{}_NEXTVAL", row.name()));
        }
        // A scenario has those that it uses.
        for row in exports.rows().filter(|row| matches!(row.class(), "VarScen" | "SeqScen")) {
            let written = row.get("VarName").map_or(format!("{}_NEXTVAL", row.word("SeqName")), Into::into);
            if let (None, Some((_, name))) = (self.variables.name_of(&written), written.split_once('.')) {
                let project = row.get("VarName").unwrap_or(row.word("SeqName")).split('.').next();
                self.variables.declare(row, project, name.into());
            }
        }
    }

    pub(crate) fn with_variables(&mut self, text: &str, place: &Place) -> String {
        let replace = |found: &Captures<'_>| match (self.variables.referred(found, place), found.get(2)) {
            (Some(Variable { row, .. }), _)
                if row.word("IndStd") == NATIVE && place.dialect().is_some() && &found[1] == ":" =>
            {
                format!("{}.{}.nextval", self.schemas.name(row.word("LschemaName")), identifier(row.word("DbSeqName")))
            }
            (Some(variable), _) => format!("{}{}", &found[1], variable.name),
            // As in `#FILE.csv`.
            (None, Some(first)) if let Some(position) = self.variables.find(None, first.as_str(), place) => {
                format!("{}{}.{}", &found[1], self.variables.all[position].name, &found[3])
            }
            _ => found[0].into(),
        };
        reference().replace_all(text, replace).into()
    }

    /// ODI pastes the value of a `#VARIABLE` into the statement.
    pub(crate) fn mark_code_variables(&mut self, code: &str, place: &Place) {
        for found in reference().captures_iter(code).filter(|found| &found[1] == "#") {
            let before_dot = || Some(&self.variables.all[self.variables.find(None, found.get(2)?.as_str(), place)?]);
            let name = self.variables.referred(&found, place).or_else(before_dot).map(|variable| variable.name.clone());
            self.variables.code.extend(name);
        }
    }

    pub(crate) fn settle_variables(&mut self) {
        let all = self.variables.all.iter().map(|variable| variable.row);
        let (sequences, rows): (Vec<_>, Vec<_>) = all.partition(|row| row.class().starts_with("Seq"));
        self.each(sequences, Self::sequence);
        // A query may use another variable as code.
        for row in &rows {
            let query = row.text("ITxtVarIn").unwrap_or_default();
            self.mark_code_variables(&crate::text::only_code(&query), &Place::within(*row));
        }
        self.each(rows, Self::variable);
    }

    fn declared(&mut self, row: Row<'e>) -> Option<&Variable<'e>> {
        self.variables.all.iter().find(|variable| variable.row == row)
    }

    fn refresh(&mut self, row: Row<'e>) -> Table {
        let own = row.text("ITxtVarIn").zip(row.get("LschemaName").map(String::from));
        let Some((query, schema)) = own.or_else(|| self.declared(row)?.refresh.clone()) else { return Table::new() };
        let mut refresh = keys::one("on", self.schemas.name(&schema));
        let place = Place {
            technology: self.schemas.technology(&schema).unwrap_or_default(),
            schema: Some(schema),
            ..Place::within(row)
        };
        refresh.set("refresh", self.command(&query, &place.technology, false, &place).1);
        refresh.maybe("dialect", place.dialect());
        refresh
    }

    fn variable(&mut self, row: Row<'e>) {
        let Some(Variable { name, odi, .. }) = self.declared(row) else { return };
        let (name, is_renamed) = (name.clone(), name != odi);
        if is_renamed {
            self.note(format!("it is named {name}"));
        }
        let text = || {
            row.get("DefV")
                .or(row.get("VarLongValue"))
                .map(String::from)
                .or_else(|| row.text("ITxtVarValTxt"))
                .or_else(|| row.text("ITxtDefT"))
        };
        let (kind, default) = match row.word("VarDatatype") {
            "N" => ("number", row.get("DefN").map(String::from)),
            "D" => ("timestamp", row.get("DefDate").map(String::from)),
            _ if is_secret(&name) => {
                self.note("it looks like a password, so it is a secret, and its value comes from .env");
                let declaration = self.secret(&name);
                return self.set("variables", &name, declaration);
            }
            _ if self.variables.code.contains(&name) => {
                self.note(
                    "it stands in SQL outside a string, so it has the type `sql`: give it only values that you trust",
                );
                ("sql", text())
            }
            _ => ("text", text()),
        };
        let mut declaration = keys::one("type", kind);
        declaration.maybe("default", default);
        declaration.maybe("description", row.text("ITxtVar").map(|text| keys::one_line(&text)));
        declaration.extend(self.refresh(row));
        declaration.maybe(
            "history",
            [("L", "latest"), ("H", "all")].iter().find(|(code, _)| *code == row.word("IndStore")).map(|(_, own)| *own),
        );
        if declaration.contains_key("history") {
            self.note("its stored value is not in the export: see `eltra variable set`");
        }
        self.set("variables", &name, declaration);
    }

    fn sequence(&mut self, row: Row<'e>) {
        let Some(name) = self.declared(row).map(|sequence| sequence.name.trim_end_matches("_NEXTVAL").to_owned())
        else {
            return;
        };
        let mut sequence = Table::new();
        match row.word("IndStd") {
            NATIVE => {
                sequence.set("on", self.schemas.name(row.word("LschemaName")));
                sequence.set("native", folded(row.word("DbSeqName")));
            }
            "1" => {
                sequence.set("increment", row.number("Incr").unwrap_or(1));
                self.note("its next number is not in the export: give it by `eltra sequence set`");
            }
            _ => return self.refuse("it is kept in a table of your own: declare a sequence in eltra.toml"),
        }
        self.set("sequences", &name, sequence.into_inline_table());
    }
}
