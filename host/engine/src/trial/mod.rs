//! Plays a project's test: the given rows go into scratch copies of its tables, the object runs there, and the rows that
//! come out are compared. No real table is written, and no session is kept.

mod rows;
mod scratch;

use std::path::Path;
use std::time::{Duration, Instant};

use eltra_project::trial::{Rows, Trial};
use eltra_project::{Context, Diagnostic, Faults, Rehearsal, Schema, Server};
use eltra_repository::Repository;
use eltra_sql::Name;

use self::scratch::Scratch;
use crate::job::first;
use crate::servers::MISSING_TABLE;
use crate::session::log_failure;
use crate::{Call, Engine, Result};

/// The logical schema of the files that hold the given rows, and the start of the names of the mappings that load them.
const GIVEN: &str = "eltra_given";

pub struct Verdict {
    pub name: String,
    pub took: Duration,
    /// Empty if it passed.
    pub faults: Faults,
}

fn no_room(error: std::io::Error) -> Diagnostic {
    Diagnostic::failed("resource", format!("cannot write the test's temporary files: {error}"))
}

impl Engine<'_> {
    /// Those whose names hold one of `wanted`, or else all. `report` hears of each as it ends.
    pub async fn test(&self, wanted: &[String], mut report: impl FnMut(&Verdict)) -> Result<Vec<Verdict>> {
        let (all, mut verdicts) = (self.project.trials()?, Vec::new());
        if let Some(unknown) = wanted.iter().find(|part| !all.keys().any(|name| name.contains(*part))) {
            let fault = Diagnostic::invalid("unknown-object", format!("no test has `{unknown}` in its name"));
            return Err(fault.suggesting(unknown, all.keys()));
        }
        for (name, trial) in
            all.into_iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|part| name.contains(part)))
        {
            let started = Instant::now();
            let played = async { Box::pin(self.play(&trial?)).await }.await;
            verdicts.push(Verdict {
                name,
                took: started.elapsed(),
                faults: Faults(
                    played
                        .err()
                        .unwrap_or_default()
                        .0
                        .into_iter()
                        .map(|fault| fault.redacted(&self.variables.secrets()))
                        .collect(),
                ),
            });
            verdicts.last().into_iter().for_each(&mut report);
            if self.cancel.is_cancelled() {
                return Err(crate::runner::cancellation());
            }
        }
        Ok(verdicts)
    }

    async fn play(&self, trial: &Trial) -> Result<(), Faults> {
        let folder = tempfile::tempdir().map_err(no_room)?;
        let mut uses = self.uses(&trial.run).map_err(|faults| faults.or_at(&trial.run.span))?;
        // With a slip in its name, a table would be found as empty as it is expected to be.
        let is_slip =
            |rows: &&Rows| rows.rows.is_empty() && !uses.mentions(rows.datastore.name.text.trim_start_matches("e$_"));
        let unnamed: Vec<&Rows> = trial.expected.iter().filter(is_slip).collect();
        uses.add_text(trial.file.text());
        let mut scratch = Scratch::new(self, folder.path());
        let played = async {
            let context = scratch.context(&uses).await?;
            self.play_in((trial, &unnamed), context, &scratch.folders, folder.path()).await
        };
        let played = played.await;
        played.and(scratch.remove().await.map_err(Faults::from))
    }

    async fn play_in(
        &self,
        (trial, unnamed): (&Trial, &[&Rows]),
        mut context: Context,
        folders: &[(String, String)],
        home: &Path,
    ) -> Result<(), Faults> {
        let (mut files, mut stand_ins) = (Vec::new(), Vec::new());
        for (given, number) in trial.given.iter().zip(1..) {
            let (schema, name) = (
                context.schema(&given.datastore.schema).map_err(|fault| fault.at(&given.datastore.span))?,
                format!("{GIVEN}_{number}"),
            );
            let folder = folders.iter().find(|(own, _)| *own == schema.name).map(|(_, folder)| Path::new(folder));
            std::fs::write(folder.unwrap_or(home).join(format!("{name}.jsonl")), rows::as_json(given))
                .map_err(no_room)?;
            match folder {
                Some(_) => stand_ins.push((given.datastore.clone(), format!("{name}.jsonl"))),
                None => files.extend(self.loading(given, schema, &name)?.map(|text| (name, given, text))),
            }
        }
        let server = Server::of_url(&format!("file:{}", home.display()), None).into();
        context.schemas.push(Schema { name: GIVEN.into(), server, physical: None, work: None });
        let mut project = self
            .project
            .with_files(files.iter().map(|(name, _, text)| (format!("mappings/{name}.sql"), text.clone())))?;
        project.settings.replace_context(context.clone());
        project.rehearsal = Some(Rehearsal { stand_ins });

        let variables = project.settings.variables(&context, &self.environment)?;
        let engine = Engine { project: &project, acts_on_world: trial.uses_tools, ..self.within(&context, variables) };
        let repository = Repository::open(&home.join("repository")).await.map_err(log_failure)?;
        for (name, given, _) in &files {
            let loaded = engine.run(Call::new(name), &repository).await.and_then(|report| Faults(report.errors).or(()));
            loaded.map_err(|faults| first(faults).at(&given.datastore.span).with_note("in the given rows"))?;
        }
        let ran =
            engine.run(Call { with: &trial.with, is_full: trial.is_full, ..Call::new(&trial.run) }, &repository).await;
        let errors = ran.map_or_else(|faults| faults, |report| Faults(report.errors));
        let mut faults = match &trial.fails {
            Some(part) if errors.0.iter().any(|fault| fault.to_string().contains(part.as_str())) => Faults::default(),
            Some(part) if errors.0.is_empty() => {
                Diagnostic::failed("did-not-fail", "the run was to fail, and did not").at(&part.span).into()
            }
            _ => errors.or(Faults::default())?,
        };
        for expected in &trial.expected {
            faults.keep(engine.compare(expected, !unnamed.iter().any(|rows| std::ptr::eq(*rows, expected))).await);
        }
        faults.or(())
    }

    /// A mapping that puts the rows into their table. With no rows, only a model can say what table to make.
    fn loading(&self, given: &Rows, schema: &Schema, file: &str) -> Result<Option<String>> {
        let select = match self.model_of(schema, &given.datastore.name, &self.variables)? {
            _ if !given.columns.is_empty() => format!("select * from {GIVEN}.{file}"),
            Some(ref model) if let Some(column) = model.table.columns.first() => {
                format!("select null as {} from dual where 1 = 0", Name::quoted(&column.name))
            }
            _ => return Ok(None),
        };
        Ok(Some(format!("/*\ntarget = {}\n*/\n{select}", serde_json::json!(given.datastore.to_string()))))
    }

    async fn compare(&self, expected: &Rows, may_be_missing: bool) -> Result<()> {
        let (datastore, mut found) = (&expected.datastore, rows::Found::default());
        let columns: Vec<String> = expected
            .columns
            .iter()
            .map(|name| if Name::is_plain(name) { format!("t.{name}") } else { Name::quoted(name).to_string() })
            .collect();
        let select = format!(
            "select {} from {datastore} t",
            if columns.is_empty() { "1 as one".into() } else { columns.join(", ") }
        );
        match self.query(&datastore.schema.text, &select, &mut found).await {
            Err(fault) if fault.code != MISSING_TABLE || !expected.rows.is_empty() || !may_be_missing => {
                Err(fault.at(&datastore.span))
            }
            _ => found.compare(expected),
        }
    }
}
