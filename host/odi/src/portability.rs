//! Tries the Oracle SQL of a new project on the translator, so that the report says what will not run on PostgreSQL.

use std::collections::BTreeMap;
use std::path::Path;

use eltra_compiler::oracle::{TARGET_SYNTAX, translate};
use eltra_project::{Environment, Faults, Object, Project, Tokens};

use crate::Report;

pub(crate) fn note_refusals(files: &BTreeMap<String, String>, report: &mut Report) {
    // What keeps the project from opening is reported by its check.
    let refusals = refusals(files).unwrap_or_default();
    for entry in &mut report.objects {
        let own: Vec<&String> = entry.files.iter().filter_map(|file| refusals.get(file)).flatten().collect();
        own.into_iter().for_each(|refusal| entry.note(format!("it runs only on Oracle: {refusal}")));
    }
}

/// By file.
fn refusals(files: &BTreeMap<String, String>) -> Result<BTreeMap<String, Vec<String>>, Faults> {
    let project = Project::in_memory(Path::new("").into(), files.clone())?;
    let context = project.settings.context(None)?;
    let mut variables = project.settings.variables(context, &Environment::default())?;
    variables.fill_with_samples();
    let models: Vec<_> =
        project.modelled_schemas()?.iter().filter_map(|schema| project.models(schema, &variables).ok()).collect();
    let tables: Vec<_> = models.iter().flat_map(|models| &models.tables).map(|model| &model.table).collect();

    let mut refusals: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for object in project.object_names().filter_map(|name| project.object(name).ok()) {
        let texts = match &object {
            Object::Mapping(mapping) if mapping.dialect.is_some() => {
                vec![Tokens::of_span(&mapping.select, TARGET_SYNTAX, &variables)]
            }
            Object::Procedure(procedure) => {
                let plain = procedure
                    .tasks
                    .iter()
                    .filter(|task| task.dialect.is_some() && !crate::text::has_tags(&task.command));
                plain.map(|task| Tokens::of_text(&task.command, TARGET_SYNTAX, &variables)).collect()
            }
            _ => Vec::new(),
        };
        for tokens in texts.into_iter().flatten() {
            let file = tokens.span.path().to_owned();
            let refusal = translate(tokens, TARGET_SYNTAX, Some(&tables), Some(context)).err();
            refusals.entry(file).or_default().extend(refusal.map(|fault| fault.to_string()));
        }
    }
    Ok(refusals)
}
