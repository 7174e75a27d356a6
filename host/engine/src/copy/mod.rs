//! Copies tables with no project: it makes one in memory, with a mapping for each table, and runs those.

mod tables;

use chrono::Utc;
use eltra_project::{Diagnostic, Faults, Project, SETTINGS_FILE, Schema};
use eltra_repository::{Counts, Session, Status, Step, Times};
use eltra_sql::Name;
use futures_util::{StreamExt, stream};
use serde_json::json;

use self::tables::Pair;
use crate::account::Account;
use crate::load::HAS_ROWS;
use crate::runner::{Mode, Runner};
use crate::servers::{Access, BAD_VALUE, Snapshot};
use crate::session::run_step;
use crate::{Engine, Report, Result};

/// The names of the two servers, and of their logical schemas.
const SOURCE: &str = "source";
const TARGET: &str = "target";

pub struct Copying {
    pub from: End,
    pub to: End,
    /// A table's name or a pattern. For one file, the name of its table.
    pub tables: Option<String>,
    pub excluded: Vec<String>,
    pub new_name: Option<String>,
    pub existing: Existing,
    pub key: Vec<String>,
    pub allows_empty: bool,
    /// Tables at once.
    pub jobs: usize,
}

pub struct End {
    pub url: String,
    pub schema: Option<String>,
    /// Where the URL is a folder: one file in it, or a glob.
    pub file: Option<String>,
    /// As in a file's model.
    pub options: Vec<(String, String)>,
}

/// What becomes of the rows that a target has.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Refuse,
    Append,
    Replace,
    Merge,
}

impl Copying {
    /// The project that [`Engine::copy`] is to be called in.
    pub fn project(&self, root: std::path::PathBuf) -> Result<Project, Faults> {
        Project::in_memory(root, [self.settings()])
    }

    /// A string of JSON is one of TOML too.
    fn settings(&self) -> (String, String) {
        let each = [(SOURCE, &self.from), (TARGET, &self.to)].map(|(name, End { url, schema, .. })| {
            let schema = schema.as_ref().map(|schema| format!(", schema = {}", json!(schema))).unwrap_or_default();
            format!("servers.{name}.url = {}\ncontexts.copy.{name} = {{ server = '{name}'{schema} }}\n", json!(url))
        });
        (SETTINGS_FILE.into(), each.concat())
    }

    fn mapping(&self, Pair { source, target, key, .. }: &Pair) -> String {
        let options = match self.existing {
            Existing::Refuse | Existing::Append => String::new(),
            Existing::Replace => format!("options = {{ truncate = true, allow_empty = {} }}", self.allows_empty),
            Existing::Merge => format!("ikm = 'merge'\noptions.key = {}", json!(key)),
        };
        format!("/*\ntarget = {}\n{options}\n*/\nselect * from {SOURCE}.{source}", json!(format!("{TARGET}.{target}")))
    }
}

impl Engine<'_> {
    /// A table that fails stops only those that refer to it. No session is stored, so the report's has the id 0.
    pub async fn copy(&self, request: &Copying) -> Result<Report, Faults> {
        let copied = self.copy_all(request).await;
        copied.map_err(|faults| Faults(faults.0.into_iter().map(for_command_line).collect()))
    }

    async fn copy_all(&self, request: &Copying) -> Result<Report, Faults> {
        let (started, mut planner) = (Utc::now(), Runner::new(self, self.variables.clone(), Mode::Query));
        let (pairs, is_one_place) = planner.supervise(async |runner| tables::find(runner, request).await).await?;
        let mut steps: Vec<(Step, Vec<Diagnostic>)> = Vec::new();
        let mut snapshot =
            if pairs.len() > 1 { self.snapshot(&mut planner, &pairs, is_one_place).await? } else { None };
        let takes_turns = snapshot.as_ref().is_some_and(|snapshot| snapshot.token.is_none());
        for wave in pairs.chunk_by(|one, next| one.depth == next.depth && !takes_turns) {
            let failed: Vec<String> = steps
                .iter()
                .filter(|(step, _)| step.outcome.status == Status::Error)
                .map(|(step, _)| step.name.clone())
                .collect();
            let copies = stream::iter(wave).map(|pair| self.copy_one(request, pair, &failed, snapshot.clone()));
            steps.extend(copies.buffer_unordered(request.jobs.max(1)).collect::<Vec<_>>().await);
            // A load that failed may have left the one connection in the middle of a read.
            if takes_turns && steps.last().is_some_and(|(step, _)| step.outcome.status == Status::Error) {
                planner.servers.close_all_but(None).await;
                snapshot = self.snapshot(&mut planner, &pairs, is_one_place).await.ok().flatten();
            }
        }
        planner.servers.close_all_but(None).await;

        steps.sort_by(|one, other| one.0.name.cmp(&other.0.name));
        let (mut counts, mut errors, mut warnings) = (Counts::default(), Faults::default(), Vec::new());
        for (step, faults) in &mut steps {
            counts += step.outcome.counts;
            if step.outcome.status == Status::Error {
                faults.drain(..).for_each(|fault| errors.push(fault))
            } else {
                warnings.append(faults)
            }
        }
        let (times, steps) =
            (Times { started, ended: Some(Utc::now()) }, steps.into_iter().map(|(step, _)| step).collect());
        let account = Account { counts, errors: errors.0, warnings };
        let (context, outcome) = (self.context.name.clone(), account.outcome());
        let session = Session { name: "copy".into(), context, outcome, times, steps, ..Session::default() };
        Ok(Report { session, errors: account.errors, warnings: account.warnings })
    }

    /// `None` for files, and where a reader would keep the writers of its own place from committing.
    async fn snapshot(
        &self,
        holder: &mut Runner<'_, '_>,
        pairs: &[Pair],
        is_one_place: bool,
    ) -> Result<Option<Snapshot>> {
        let link = holder.servers.of(self.end(SOURCE)?, Access::Read).await?;
        for hold in pairs.iter().filter_map(|pair| pair.hold.as_ref()) {
            holder.execute(&link, hold).await?;
        }
        let may_be_held = link.runs_sql() && link.has_transactions() && !is_one_place;
        Ok(Some(Snapshot::of(link).await?).filter(|snapshot| snapshot.token.is_some() || may_be_held))
    }

    async fn copy_one(
        &self,
        request: &Copying,
        pair: &Pair,
        failed: &[String],
        snapshot: Option<Snapshot>,
    ) -> (Step, Vec<Diagnostic>) {
        let started = Utc::now();
        let run = async {
            if let Some(parent) = pair.parents.iter().find(|parent| failed.contains(parent)) {
                let fault = Diagnostic::failed(
                    "skipped",
                    format!("`{}` was left as it is, since it refers to `{parent}`", pair.target.text),
                );
                let fix = "tables that refer to each other cannot be replaced one by one; use `--mode merge`";
                return Err(if request.existing == Existing::Replace { fault.with_fix(fix) } else { fault }.into());
            }
            let files = [request.settings(), ("mappings/copy.sql".into(), request.mapping(pair))]
                .into_iter()
                .chain(pair.models.clone());
            let project = Project::in_memory(self.project.root.clone(), files)?;
            let engine = Engine { project: &project, ..self.clone() };
            let mut job = engine.jobs("copy", &self.variables, true).await?.swap_remove(0);
            job.needs_empty_target = request.existing == Existing::Refuse;
            let mut runner = Runner::new(&engine, self.variables.clone(), Mode::Amend);
            runner.servers.snapshot = snapshot;
            Ok::<_, Faults>(run_step(&mut job, runner).await)
        };
        let Account { counts, errors, warnings } = run.await.unwrap_or_else(Account::failure);
        let [errors, warnings] = [errors, warnings].map(|faults| faults.into_iter().map(for_command_line).collect());
        let account = Account { counts, errors, warnings };
        let (outcome, faults) = (account.outcome(), [account.errors, account.warnings].concat());
        (
            Step {
                name: pair.target.text.clone(),
                outcome,
                times: Times { started, ended: Some(Utc::now()) },
                tasks: Vec::new(),
            },
            faults,
        )
    }

    fn end(&self, name: &str) -> Result<&Schema> {
        self.context.schema(&Name::unquoted(name))
    }
}

/// Its user has no project to look at or to change.
fn for_command_line(fault: Diagnostic) -> Diagnostic {
    let fault = fault.unplaced();
    match fault.fix.as_deref().unwrap_or_default() {
        _ if fault.code == HAS_ROWS => {
            fault.with_fix("say what becomes of them: `--mode append`, `replace` or `merge`")
        }
        fix if fix.contains("allow_empty") => fault.with_fix("if that is meant, pass `--allow-empty`"),
        fix if fix.contains("set `key") => fault.with_fix("name it: `--key COLUMN`"),
        fix if fix.contains("truncate = true") => fault.with_fix("to replace the file, pass `--mode replace`"),
        fix if fix.contains("duplicates") => {
            fault.with_fix("choose another `--key`, or write a mapping, which can keep one row of each")
        }
        fix if fault.code == BAD_VALUE && fix.contains(" model") => fault.with_note(
            "here, a model's option is `--from-option NAME=VALUE`, and a column's `format` is `date_format`",
        ),
        _ => fault,
    }
}
