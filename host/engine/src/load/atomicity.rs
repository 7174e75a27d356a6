//! Refuses a plan that could change its target in part.

use eltra_plugin::{Action, Phase, Task};
use eltra_project::Diagnostic;
use eltra_sql::{Atomicity, Fragment, Sql, Technology, fact};

use super::Target;
use crate::Result;
use crate::job::Job;

const CHANGES: [&str; 7] = ["insert", "update", "delete", "merge", "replace", "truncate", "drop"];

/// What comes before `apply` is committed with the rejects, or by an engine's DDL, even if the load then fails.
pub(super) fn check_early_changes(job: &Job<'_>, target: &Target, tasks: &[Task]) -> Result<()> {
    let name = &target.table.name;
    let changes_target = |task: &&Task| match &task.action {
        Action::Execute(statement) => changed_by(statement).mentions(&name.name),
        Action::Transfer(table) => table.name == *name,
        _ => false,
    };
    let mut early = tasks.iter().filter(|task| task.phase < Phase::Apply && task.on.is_none());
    match early.find(changes_target).filter(|_| job.mapping.atomic && job.ikm.grantee.is_installed()) {
        Some(task) => {
            let message = format!(
                "task `{}` changes `{}` before the phase `apply`, so a failure might not undo it",
                task.name, job.target
            );
            Err(Diagnostic::failed("not-atomic", message).at(&job.ikm.span).with_fix("give the task the phase `apply`"))
        }
        None => Ok(()),
    }
}

/// The start of a statement that changes a table, up to the end of that table's name. Empty for any other.
fn changed_by(statement: &Sql) -> Sql {
    let mut head = Sql::default();
    for fragment in statement.fragments() {
        let Fragment::Code(code) = fragment else {
            head.push(fragment.clone());
            continue;
        };
        let lower = code.to_ascii_lowercase().replace('\n', " ");
        let end = ["(", " set ", " select ", " where ", " values", " using "]
            .iter()
            .filter_map(|word| lower.find(word))
            .min();
        head.push(Fragment::Code(lower[..end.unwrap_or(lower.len())].into()));
        if end.is_some() {
            break;
        }
    }
    let is_change = matches!(head.fragments(), [Fragment::Code(code), ..] if CHANGES.iter().any(|word| code.trim_start().starts_with(word)));
    if is_change { head } else { Sql::default() }
}

pub(super) fn check_atomicity(job: &Job<'_>, target: &Target, tasks: &[Task]) -> Result<()> {
    let technology = target.link.technology();
    let changes: Vec<&Task> = tasks.iter().filter(|task| is_change(technology, task)).collect();
    // What is kept from one load to the next cannot be saved with the rows, so they may be loaded again.
    let is_repeatable = match job.mapping.increment() {
        _ if job.ikm.module.is_idempotent => true,
        Some(_) => false,
        None => job.ikm.removal().is_some() || !job.ikm.options.is_on("recycle_errors"),
    };
    let is_atomic = match target.table.facts.atomicity().unwrap_or(technology.atomicity()) {
        Atomicity::Transaction => {
            technology.facts.has(fact::TRANSACTIONAL_DDL) || !changes.iter().any(|task| is_definition(task))
        }
        Atomicity::Statement if is_repeatable || !job.mapping.atomic => changes.len() <= 1,
        Atomicity::Statement => {
            let (name, target) = (technology.name(), &job.target);
            let message =
                format!("{name} cannot note what was loaded along with the rows, so `{target}` could get some twice");
            let fault = Diagnostic::failed("not-atomic", message).at(&target.span);
            return Err(fault.with_fix("use `ikm = \"merge\"`; or, if that is acceptable, set `atomic = false`"));
        }
        Atomicity::None => changes.is_empty(),
    };
    if is_atomic || !job.mapping.atomic {
        return Ok(());
    }
    let message = format!("{} could not undo this load of `{}` if it failed halfway", technology.name(), job.target);
    let fault = Diagnostic::failed("not-atomic", message).at(&job.target.span);
    let cause = changes.iter().find(|task| is_definition(task)).map(|task| format!("it commits at `{}`", task.name));
    Err(cause
        .into_iter()
        .fold(fault, Diagnostic::with_note)
        .with_fix("if that is acceptable, set `atomic = false` in the mapping's header"))
}

/// Whether it is a part of the load itself. Where a statement is all that is atomic, to fill a work table is none.
pub(super) fn is_change(technology: &Technology, task: &Task) -> bool {
    let is_private = |name: Option<&str>| {
        technology.atomicity() == Atomicity::Statement
            && name.is_some()
            && name == technology.facts.get(fact::TEMPORARY_SCHEMA)
    };
    let changed = match &task.action {
        Action::Execute(statement) => statement.fragments().iter().find_map(|fragment| match fragment {
            Fragment::Name(name) => Some(name.as_str()),
            _ => None,
        }),
        Action::Transfer(table) => table.name.schema.as_deref(),
        _ => return false,
    };
    task.phase == Phase::Apply && task.on.is_none() && !is_private(changed)
}

/// Whatever is not sure to be none, such as the call of a routine.
fn is_definition(task: &Task) -> bool {
    let Action::Execute(statement) = &task.action else { return false };
    let [Fragment::Code(code), ..] = statement.fragments() else { return true };
    eltra_compiler::may_define(
        &code.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).take(2).collect::<Vec<_>>(),
    )
}
