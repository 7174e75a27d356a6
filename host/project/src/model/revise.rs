//! Brings a schema's models up to date with what was found on its server, and keeps what a person has changed.
//!
//! What was found last time is kept under `.eltra`, for the next [`merge`].

use std::collections::BTreeMap;
use std::path::PathBuf;

use eltra_sql::{Column, Constraint, Facts, Name, Table, fact};
use serde::Serialize;

use super::merge::{Merged, merge};
use super::{Model, model_in, model_text, models_in};
use crate::{Diagnostic, Faults, Project, SourceFile, Span, Variables};

const RECORDS: &str = ".eltra/reversed";

/// What the server has, for one model.
pub struct Found {
    pub table: Table,
    /// The options that it was found with. They are a person's, even where they were found too.
    pub chosen: Facts,
}

/// What became of one table's model.
#[derive(Serialize)]
pub struct Revision {
    pub table: String,
    pub file: String,
    /// `new`, `changed` or `unchanged`.
    pub status: &'static str,
    /// Each starts with `+`, `-` or `~` for what was done, or with `!` for a difference that was left.
    pub changes: Vec<String>,
}

impl Project {
    /// The models that were last made of a schema, as they were before anyone edited them.
    pub fn reversed(&self, schema: &str, variables: &Variables) -> Vec<Model> {
        let record = SourceFile::read(&self.root, &self.record_of(schema));
        record.map(|file| models_in(file, variables).0.tables).unwrap_or_default()
    }

    pub fn revise(&self, schema: &str, found: Vec<Found>, variables: &Variables) -> Result<Vec<Revision>, Faults> {
        let (own, earlier, mut variables) =
            (self.models(schema, variables)?, self.reversed(schema, variables), variables.clone());
        variables.fill_with_samples();
        let mut record: BTreeMap<String, String> =
            earlier.iter().map(|model| (model.name.text.clone(), model.statement.text().into())).collect();
        let (mut revisions, mut edits, mut additions) = (Vec::new(), Vec::new(), Vec::new());
        for Found { mut table, chosen } in found {
            let (name, mut changes) = (Name::unquoted(&table.name.name), Vec::new());
            let whole =
                Table { facts: table.facts.clone().into_iter().chain(chosen.clone()).collect(), ..table.clone() };
            chosen.into_iter().filter(|(key, _)| key != "option.file").for_each(|(key, _)| table.facts.remove(&key));
            let new = as_model(table, &variables, &mut changes)?;
            let own = name.find(&own.tables, |model| &model.name.text).one();
            let earlier = name.find(&earlier, |model| &model.name.text).one();
            let merged = own.map(|own| merge(own, earlier, &new, &variables, &mut changes)).transpose()?;
            if !matches!(merged, Some(Merged::Refused)) {
                record.insert(name.text.clone(), new.statement.text().into());
            }
            let file = own.map_or_else(|| self.file_for(schema, &name.text), |own| Ok(own.span.path().into()))?;
            let status = match own.zip(merged) {
                Some((own, Merged::Changed(text))) => {
                    edits.push((own.statement.clone(), text));
                    "changed"
                }
                Some(_) => "unchanged",
                None => {
                    additions.push((
                        file.clone(),
                        as_model(whole, &variables, &mut Vec::new())?.statement.text().to_owned(),
                    ));
                    "new"
                }
            };
            revisions.push(Revision { table: name.text, file, status, changes });
        }
        let saved = self.save_models(edits, additions, &variables);
        self.forget_models();
        saved?;
        crate::save(
            &self.record_of(schema),
            record.into_values().map(|statement| statement + ";\n").collect::<String>().as_bytes(),
        )?;
        Ok(revisions)
    }

    fn record_of(&self, schema: &str) -> PathBuf {
        self.root.join(RECORDS).join(format!("{}.sql", schema.to_lowercase()))
    }

    /// `models/SCHEMA.sql`, unless the schema's models have a folder.
    fn file_for(&self, schema: &str, table: &str) -> Result<String, Diagnostic> {
        let known = self.modelled_schemas()?.into_iter().find(|known| known.eq_ignore_ascii_case(schema));
        let folder = format!("models/{}", known.as_deref().unwrap_or(schema));
        let stem: String =
            table.to_lowercase().chars().map(|letter| if letter.is_alphanumeric() { letter } else { '_' }).collect();
        Ok(if self.root.join(&folder).is_dir() { format!("{folder}/{stem}.sql") } else { format!("{folder}.sql") })
    }

    fn save_models(
        &self,
        mut edits: Vec<(Span, String)>,
        additions: Vec<(String, String)>,
        variables: &Variables,
    ) -> Result<(), Diagnostic> {
        let mut files: BTreeMap<String, String> = BTreeMap::new();
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.bytes.start));
        for (span, text) in edits {
            files
                .entry(span.file.path.clone())
                .or_insert_with(|| span.file.text.clone())
                .replace_range(span.bytes, &text);
        }
        let mut ended = Vec::new();
        for (path, statement) in additions {
            if !files.contains_key(&path) && self.root.join(&path).exists() {
                files.insert(path.clone(), SourceFile::read(&self.root, &self.root.join(&path))?.text);
            }
            let text = files.entry(path.clone()).or_default();
            if !ended.contains(&path) {
                end_last_statement(text, variables);
                ended.push(path);
            }
            *text += &format!("{}{statement};\n", if text.is_empty() { "" } else { "\n" });
        }
        files.iter().try_for_each(|(path, text)| crate::save(&self.root.join(path), text.as_bytes()))
    }
}

fn end_last_statement(text: &mut String, variables: &Variables) {
    let tokens = crate::Tokens::of_span(&Span::whole(SourceFile::new("", text).into()), "generic", variables);
    if let Some(last) = tokens.ok().and_then(|mut tokens| tokens.list.pop()).filter(|last| last.span.text() != ";") {
        text.insert(last.span.bytes.end, ';');
    }
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
}

/// Leaves out what an engine spells in a way that a model cannot hold.
fn as_model(mut table: Table, variables: &Variables, changes: &mut Vec<String>) -> Result<Model, Faults> {
    if let Ok(model) = model_in(&model_text(&table), variables) {
        return Ok(model);
    }
    let parses = |columns: &[Column], constraints: &[Constraint]| {
        model_in(
            &model_text(&Table {
                name: table.name.clone(),
                columns: columns.into(),
                constraints: constraints.into(),
                ..Table::default()
            }),
            variables,
        )
        .is_ok()
    };
    let mut columns = table.columns.clone();
    for column in columns.iter_mut().filter(|column| !parses(std::slice::from_ref(column), &[])) {
        changes.push(format!("! the type of `{}` cannot be written in a model, so it is text there", column.name));
        column.facts.set(fact::column::NATIVE_TYPE, "text");
    }
    let (kept, lost): (Vec<_>, Vec<_>) =
        table.constraints.iter().cloned().partition(|own| parses(&columns, std::slice::from_ref(own)));
    changes.extend(lost.iter().map(|lost| {
        format!("! the constraint `{}` cannot be written in a model", lost.name.as_deref().unwrap_or("check"))
    }));
    (table.columns, table.constraints) = (columns, kept);
    model_in(&model_text(&table), variables)
}
