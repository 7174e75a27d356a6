//! Makes models of what a logical schema holds: the catalog describes each table, and an RKM says what to write.

use eltra_connector::Purpose;
use eltra_plugin::{Action, Kind, Mapping};
use eltra_project::{DEFAULT_RKM, Diagnostic, Faults, Found, Model, Revision, Schema, Span};
use eltra_sql::{Facts, Name, Rule, Table, fact};
use glob::Pattern;

use crate::for_each::{ANY_CASE, FILE_OPTION};
use crate::modules::KnowledgeModule;
use crate::parts::Part;
use crate::runner::{Mode, Progress, Runner};
use crate::servers::{Access, Link, MISSING_TABLE};
use crate::{Engine, Result};

/// They say which table a model is of, so they are never looked for again.
const CHOOSING_OPTIONS: [&str; 3] = ["file", "path", "sheet"];
/// A file cannot tell better than a model that has one of these.
const LAYOUT_OPTIONS: [&str; 3] = ["option.start", "option.width", "option.record_code"];

impl Engine<'_> {
    /// A table that cannot be described is among the faults, and stops no other.
    pub async fn reverse(
        &self,
        schema: &str,
        pattern: Option<&str>,
        rkm: Option<&str>,
    ) -> Result<(Vec<Revision>, Faults), Faults> {
        let schema = self.context.schema(&Name::unquoted(schema))?;
        let malformed = |error: glob::PatternError| {
            Diagnostic::invalid("invalid-name", format!("the pattern is not valid: {}", error.msg))
        };
        let (wanted, models) = (
            Pattern::new(pattern.unwrap_or("*")).map_err(malformed)?,
            self.project.models(&schema.name, &self.variables)?,
        );
        let all = self.datastores_of(schema, &models.tables).await?;
        let is_view = |name: &Name| models.views.iter().any(|view| view.name.matches(&name.text));
        let names: Vec<&Name> =
            all.iter().filter(|name| wanted.matches_with(&name.text, ANY_CASE) && !is_view(name)).collect();
        if let Some(pattern) = pattern.filter(|_| names.is_empty()) {
            let fault = Diagnostic::failed(MISSING_TABLE, format!("no table of `{}` matches `{pattern}`", schema.name));
            return Err(fault.suggesting(pattern, all.iter().map(|name| &name.text)).into());
        }
        let rkm = rkm.unwrap_or(DEFAULT_RKM);
        let rkm = KnowledgeModule::plain(self, Kind::Rkm, rkm, &Span::of_command_line(rkm), &[schema]).await?;
        let earlier = self.project.reversed(&schema.name, &self.variables);
        let mut survey = Survey {
            engine: self,
            schema,
            rkm,
            models: &models.tables,
            earlier,
            found: Vec::new(),
            remarks: Vec::new(),
        };
        let (mut runner, mut faults) = (Runner::new(self, self.variables.clone(), Mode::Query), Faults::default());
        let describe = async |runner: &mut Runner<'_, '_>| {
            let mut link = runner.servers.of(schema, Access::Read).await?;
            for name in &names {
                (self.on_progress)(Progress::Started(&name.text));
                if faults.keep(survey.add(runner, &link, name, &all).await).is_none() {
                    link = runner.servers.reconnect(&link).await?;
                }
            }
            Ok(())
        };
        runner.supervise(describe).await?;

        let mut revisions = self.project.revise(&schema.name, survey.found, &self.variables)?;
        let is_gone = |model: &&Model| {
            wanted.matches_with(&model.name.text, ANY_CASE)
                && !all.iter().any(|name| Name::unquoted(&name.text).matches(&model.name.text))
        };
        survey.remarks.extend(
            models
                .tables
                .iter()
                .filter(is_gone)
                .map(|model| (model.name.text.clone(), Some("! no such table is found".into()))),
        );
        for (table, remark) in survey.remarks {
            let known = revisions.iter().position(|revision| revision.table == table);
            let file = Name::unquoted(&table)
                .find(&models.tables, |model| &model.name.text)
                .one()
                .map(|model| model.span.path().into());
            match known {
                Some(known) => revisions[known].changes.extend(remark),
                None => revisions.push(Revision {
                    table,
                    file: file.unwrap_or_default(),
                    status: "unchanged",
                    changes: remark.into_iter().collect(),
                }),
            }
        }
        revisions.sort_by(|one, other| one.table.cmp(&other.table));
        Ok((revisions, faults))
    }
}

struct Survey<'a> {
    engine: &'a Engine<'a>,
    schema: &'a Schema,
    rkm: KnowledgeModule<'a>,
    models: &'a [Model],
    /// As they were last written.
    earlier: Vec<Model>,
    found: Vec<Found>,
    /// The tables whose models are left as they are, or lack something, each with what to say of that.
    remarks: Vec<(String, Option<String>)>,
}

impl Survey<'_> {
    async fn add(&mut self, runner: &mut Runner<'_, '_>, link: &Link, name: &Name, all: &[Name]) -> Result<()> {
        let model =
            Name::unquoted(&name.text).find(self.models, |model| &model.name.text).one().filter(|_| !link.runs_sql());
        if model.is_some_and(|model| {
            model.table.columns.iter().any(|column| LAYOUT_OPTIONS.iter().any(|key| column.facts.has(key)))
        }) {
            self.remarks.push((name.text.clone(), None));
            return Ok(());
        }
        let mut chosen = model.map(|model| self.chosen_options(model)).unwrap_or_default();
        let table = match link.sniffed(self.schema, name.clone(), &chosen, Purpose::Reverse).await {
            Err(missing) if missing.code == MISSING_TABLE && model.is_some() => {
                self.remarks.push((name.text.clone(), Some(format!("! {}", missing.message))));
                return Ok(());
            }
            table => table?,
        };
        let parts = Part::all_of(&table);
        if parts.is_empty() || (model.is_some() && !table.columns.is_empty()) {
            return self.model(runner, link, table, chosen).await;
        }
        chosen.set(FILE_OPTION, table.facts.get(FILE_OPTION).unwrap_or_default());
        let has_model = |part: &Part<'_>| {
            let mut options = self.models.iter().map(|model| &model.table.facts);
            options
                .any(|own| own.get(FILE_OPTION) == chosen.get(FILE_OPTION) && own.get(&part.key()) == Some(part.value))
        };
        let is_taken = |part: &&Part<'_>| {
            let others = all.iter().filter(|other| *other != name || model.is_some()).map(|other| &other.text);
            others
                .chain(self.found.iter().map(|found| &found.table.name.name))
                .any(|other| Name::unquoted(part.name).matches(other))
        };
        let parts: Vec<&Part<'_>> = parts.iter().filter(|part| !has_model(part)).collect();
        let prefix = if parts.iter().any(is_taken) { format!("{}_", name.text) } else { String::new() };
        for part in parts {
            let (name, options) = (Name::quoted([&prefix, part.name].concat()), part.among(&chosen));
            let mut table = link.sniffed(self.schema, name, &options, Purpose::Reverse).await?;
            for constraint in &mut table.constraints {
                if let Rule::References(reference) = &mut constraint.rule {
                    reference.other_table.name.insert_str(0, &prefix);
                }
            }
            self.model(runner, link, table, options).await?;
        }
        Ok(())
    }

    /// Those that a person set. What was only found is looked for again.
    fn chosen_options(&self, model: &Model) -> Facts {
        let earlier = model.name.find(&self.earlier, |earlier| &earlier.name.text).one();
        let is_chosen = |(key, value): &(String, String)| {
            CHOOSING_OPTIONS.contains(&key.trim_start_matches(fact::OPTION))
                || earlier.is_none_or(|earlier| earlier.table.facts.get(key) != Some(value))
        };
        model.table.facts.clone().into_iter().filter(is_chosen).collect()
    }

    async fn model(&mut self, runner: &mut Runner<'_, '_>, link: &Link, target: Table, chosen: Facts) -> Result<()> {
        let mapping = Mapping {
            technology: link.technology().clone(),
            rules: target.clone(),
            target,
            target_exists: true,
            ..crate::load::about(self.schema)
        };
        for task in self.rkm.plan(runner, link, mapping.clone(), &[]).await? {
            let mut table = match task.action {
                Action::Model(table) => table,
                Action::ModelText(text) => {
                    parse_model(&runner.render_masked(&Default::default(), &text)?, &mapping.target)?
                }
                _ => {
                    return Err(Diagnostic::failed("plugin", format!("task `{}` of an RKM is not a model", task.name)));
                }
            };
            self.name_logical_schemas(&mut table);
            match self.found.iter().find(|other| Name::unquoted(&table.name.name).matches(&other.table.name.name)) {
                Some(twin) => {
                    let remark = format!(
                        "! it has no model, since its name differs only in case from `{}`",
                        twin.table.name.name
                    );
                    self.remarks.push((table.name.name, Some(remark)));
                }
                None => self.found.push(Found { table, chosen: chosen.clone() }),
            }
        }
        Ok(())
    }

    /// A model refers to a table by its logical schema.
    fn name_logical_schemas(&mut self, table: &mut Table) {
        let (home, server) = (table.name.schema.take(), &self.schema.server.name);
        table.constraints.retain_mut(|constraint| {
            let Rule::References(reference) = &mut constraint.rule else { return true };
            let Some(physical) = reference.other_table.schema.take().filter(|physical| Some(physical) != home.as_ref())
            else {
                return true;
            };
            let is_it = |schema: &&Schema| schema.server.name == *server && schema.physical.as_ref() == Some(&physical);
            reference.other_table.schema =
                self.engine.context.schemas.iter().find(is_it).map(|schema| schema.name.clone());
            if reference.other_table.schema.is_none() {
                let remark = format!(
                    "! the reference to {physical}.{} is left out, since no logical schema is there",
                    reference.other_table.name
                );
                self.remarks.push((table.name.name.clone(), Some(remark)));
            }
            reference.other_table.schema.is_some()
        });
    }
}

/// How a file is to be read stays as it was found, unless the statement says it.
fn parse_model(statement: &str, found: &Table) -> Result<Table> {
    let note = |faults| crate::job::first(faults).with_note(format!("in the RKM's model of `{}`", found.name.name));
    let mut table = Model::of_text(statement).map_err(note)?.table;
    let inherit = |own: &mut Facts, found: &Facts| {
        let options = found.clone().into_iter().filter(|(key, _)| key.starts_with(fact::OPTION));
        *own = options.chain(std::mem::take(own)).collect();
    };
    inherit(&mut table.facts, &found.facts);
    for column in &mut table.columns {
        found.column(&column.name).into_iter().for_each(|found| inherit(&mut column.facts, &found.facts));
    }
    table.name.schema.clone_from(&found.name.schema);
    Ok(table)
}
