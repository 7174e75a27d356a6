//! Brings a schema's models up to date with what was found on its server, and keeps what a person has changed.
//!
//! What was found last time is kept under `.eltra`. Where a model still says that, it takes what is found now. Without
//! that record, nothing is changed or removed: what is missing is added, and the other differences are reported.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use eltra_sql::{Column, Constraint, Name, Rule, Table, fact};
use serde::Serialize;

use super::listing::{Item, List, Listing};
use super::{Model, Models, model_text, parse};
use crate::{Diagnostic, Faults, Project, SourceFile, Span, Variables};

const RECORDS: &str = ".eltra/reversed";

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

    pub fn revise(&self, schema: &str, found: Vec<Table>, variables: &Variables) -> Result<Vec<Revision>, Faults> {
        let (own, earlier, mut variables) =
            (self.models(schema, variables)?.tables, self.reversed(schema, variables), variables.clone());
        variables.fill_with_samples();
        let mut record: BTreeMap<String, String> =
            earlier.iter().map(|model| (model.name.text.clone(), model.statement.text().into())).collect();
        let (mut revisions, mut edits, mut additions) = (Vec::new(), Vec::new(), Vec::new());
        for table in found {
            let (name, mut changes) = (Name::unquoted(&table.name.name), Vec::new());
            let new = as_model(table, &variables, &mut changes)?;
            let (file, status) = match name.find(&own, |model| &model.name.text).one() {
                Some(own) => {
                    let merged = merge(
                        own,
                        name.find(&earlier, |model| &model.name.text).one(),
                        &new,
                        &variables,
                        &mut changes,
                    )?;
                    let status = if merged.is_some() { "changed" } else { "unchanged" };
                    edits.extend(merged.map(|text| (own.statement.clone(), text)));
                    (own.statement.file.path.clone(), status)
                }
                None => {
                    additions.push((self.file_for(schema, &name.text)?, new.statement.text().to_owned()));
                    (additions[additions.len() - 1].0.clone(), "new")
                }
            };
            record.insert(name.text.clone(), new.statement.text().into());
            revisions.push(Revision { table: name.text, file, status, changes });
        }
        self.save_models(edits, additions, &variables)?;
        save(&self.record_of(schema), &record.into_values().map(|statement| statement + ";\n").collect::<String>())?;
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
        files.iter().try_for_each(|(path, text)| save(&self.root.join(path), text))
    }
}

fn end_last_statement(text: &mut String, variables: &Variables) {
    let tokens = crate::Tokens::of_span(&Span::whole(SourceFile::new("", text).into()), "generic", variables);
    if let Some(last) = tokens.ok().and_then(|mut tokens| tokens.list.pop()).filter(|last| last.span.text() != ";") {
        text.insert(last.span.bytes.end, ';');
    }
    text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
}

fn save(path: &Path, text: &str) -> Result<(), Diagnostic> {
    let write = || {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        fs::create_dir_all(path.with_file_name(""))?;
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let permissions = fs::metadata(&path).map_or(usual, |old| old.permissions());
        let mut new = tempfile::Builder::new().permissions(permissions).tempfile_in(path.with_file_name(""))?;
        new.write_all(text.as_bytes()).and_then(|()| new.as_file().sync_data())?;
        new.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().map_err(|error| Diagnostic::failed("output", format!("cannot write {}: {error}", path.display())))
}

fn models_in(file: SourceFile, variables: &Variables) -> (Models, Faults) {
    let (mut models, mut faults) = Default::default();
    parse(&Span::whole(file.into()), variables, &mut models, &mut faults);
    (models, faults)
}

fn model_in(text: &str, variables: &Variables) -> Result<Model, Faults> {
    let (mut models, faults) = models_in(SourceFile::new("the new model", text), variables);
    let not_one = || Diagnostic::failed("syntax", "the model is not one statement").into();
    faults.or(models.tables.pop())?.filter(|model| model.statement.text() == text).ok_or_else(not_one)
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

/// The new text of the model, if it changes.
fn merge(
    own: &Model,
    earlier: Option<&Model>,
    new: &Model,
    variables: &Variables,
    changes: &mut Vec<String>,
) -> Result<Option<String>, Diagnostic> {
    let (mut listing, found) = (Listing::of(&own.statement, variables)?, Listing::of(&new.statement, variables)?);
    let (before, unchanged) =
        (earlier.map(|model| Listing::of(&model.statement, variables)).transpose()?, listing.text());
    let is_file = new.table.facts.under(fact::OPTION).next().is_some();
    if before.is_none()
        && is_file
        && own.table.columns.iter().any(|column| Column::find(&column.name, &new.table.columns).is_none())
    {
        let names: Vec<&str> = new.table.columns.iter().map(|column| column.name.as_str()).collect();
        changes.push(format!("! the model names its columns itself; the file has {}", names.join(", ")));
        return Ok(None);
    }
    let constraints = found.elements.items.iter().filter(|item| item.is_constraint).zip(&new.table.constraints);
    let stated: Vec<&str> = constraints
        .filter(|(_, new)| own.table.constraints.iter().any(|own| is_same(own, new)))
        .map(|(item, _)| &*item.key)
        .collect();
    let differs = |item: &Item| {
        let [own, new] = [own, new].map(|model| Column::find(&item.key, &model.table.columns).map(|column| column.ty));
        own != new
    };
    let mut done = Vec::new();
    merge_list(
        &mut listing.elements,
        before.as_ref().map(|before| &before.elements),
        &found.elements,
        &stated,
        &differs,
        &mut done,
    );
    if before.is_some() || own.table.columns.is_empty() {
        merge_list(
            &mut listing.options,
            before.as_ref().map(|before| &before.options),
            &found.options,
            &[],
            &|_| false,
            &mut done,
        );
    }
    let text = Some(listing.text()).filter(|text| *text != unchanged);
    if let Some(mut faults) = text.as_ref().and_then(|text| model_in(text, variables).err()) {
        changes.push(format!(
            "! the model is left as it is, since with these changes {}",
            faults.0.swap_remove(0).message
        ));
        changes.extend(done.iter().map(|change| format!("! {change}")));
        return Ok(None);
    }
    changes.append(&mut done);
    Ok(text)
}

/// `stated` has the keys of what `own` says in other words. With no record, only what `differs` is worth a report.
fn merge_list(
    own: &mut List,
    before: Option<&List>,
    found: &List,
    stated: &[&str],
    differs: &dyn Fn(&Item) -> bool,
    changes: &mut Vec<String>,
) {
    let shown = |item: &Item| item.text.split_whitespace().collect::<Vec<_>>().join(" ");
    let earlier = |item: &Item| before.and_then(|before| before.find(&item.key)).map(|earlier| earlier.essence.clone());
    own.items.retain(|item| {
        let is_gone = found.find(&item.key).is_none();
        match earlier(item) {
            Some(earlier) if is_gone && earlier == item.essence => {
                changes.push(format!("- {}", shown(item)));
                return false;
            }
            earlier if is_gone && (earlier.is_some() || (before.is_none() && differs(item))) => {
                changes.push(format!("! kept `{}`, which is no longer found", shown(item)));
            }
            _ => {}
        }
        true
    });
    let mut next = 0;
    for item in &found.items {
        let position = own.items.iter().position(|own| own.key == item.key);
        match (position.map(|position| &own.items[position]), earlier(item)) {
            (_, Some(earlier)) if earlier == item.essence => {}
            (Some(current), _) if current.essence == item.essence => {}
            (Some(current), Some(earlier)) if current.essence == earlier => {
                changes.push(format!("~ {}, which was {}", shown(item), shown(current)));
                own.replace(item);
            }
            (Some(current), earlier) if earlier.is_some() || differs(item) => {
                changes.push(format!("! kept `{}`, though `{}` is found", shown(current), shown(item)));
            }
            (None, None) if !stated.contains(&&*item.key) => {
                changes.push(format!("+ {}", shown(item)));
                next = if item.is_constraint { own.items.len() } else { next };
                own.insert(next, item);
                next += 1;
            }
            _ => {}
        }
        next = position.map_or(next, |position| position + 1);
    }
}

fn is_same(own: &Constraint, new: &Constraint) -> bool {
    let columns = |rule: &Rule| rule.columns().join("\0").to_lowercase();
    match (&own.rule, &new.rule) {
        (Rule::PrimaryKey(_), Rule::PrimaryKey(_)) => true,
        (Rule::Check(_), Rule::Check(_)) => own.is_same_condition(new),
        (one, other) => std::mem::discriminant(one) == std::mem::discriminant(other) && columns(one) == columns(other),
    }
}
