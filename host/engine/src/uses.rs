//! What an object needs of its project.
//!
//! It goes by the words in the files, since a name may stand in SQL, a header, a tag or a tool's line. So it may find too
//! much, but never too little.

use std::collections::{BTreeMap, BTreeSet};

use eltra_compiler::QUERIES;
use eltra_project::{Faults, Object};

use crate::{Engine, Result};

#[derive(Default)]
pub(crate) struct Uses {
    pub(crate) objects: BTreeSet<String>,
    /// The text of each object and model, by its path.
    pub(crate) files: BTreeMap<String, String>,
    /// All of it in lower case, with the queries of the variables that it names.
    text: String,
}

impl Uses {
    pub(crate) fn mentions(&self, name: &str) -> bool {
        mentions(&self.text, name)
    }

    pub(crate) fn add_text(&mut self, text: &str) {
        self.text += &text.to_lowercase();
        self.text += "\n";
    }

    fn add_file(&mut self, path: &str, text: &str) {
        self.add_text(text);
        self.files.insert(path.into(), text.into());
    }
}

/// As a whole word. `text` is in lower case.
fn mentions(text: &str, name: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices(&name.to_lowercase())
        .any(|(at, found)| !text[..at].ends_with(is_in_word) && !text[at + found.len()..].starts_with(is_in_word))
}

impl Engine<'_> {
    pub(crate) fn uses(&self, name: &str) -> Result<Uses, Faults> {
        let (project, mut uses) = (self.project, Uses::default());
        let (mut pending, mut models) =
            (vec![name.split('/').next().unwrap_or(name).to_owned()], project.model_sources()?);
        let mut refreshed: Vec<_> =
            project.settings.declarations.iter().filter(|variable| variable.refresh.is_some()).collect();
        loop {
            let known = uses.text.len();
            while let Some(name) = pending.pop() {
                if uses.objects.insert(name.clone()) {
                    let file = project.source_of(&name)?;
                    uses.add_file(&file.path, &file.text);
                    pending.extend(self.runs(&project.object(&name)?)?);
                }
            }
            for query in refreshed
                .extract_if(.., |variable| uses.mentions(&variable.name))
                .flat_map(|variable| &variable.refresh)
                .collect::<Vec<_>>()
            {
                uses.add_text(&format!("{} {}", query.on.value, query.sql.value));
            }
            let has_macro = |text: &str| mentions(&text.to_lowercase(), "function");
            for (_, file) in models
                .extract_if(.., |(schema, file)| uses.mentions(schema) || has_macro(&file.text))
                .collect::<Vec<_>>()
            {
                uses.add_file(&file.path, &file.text);
            }
            if uses.mentions(QUERIES) {
                let is_query = |name: &&str| project.mapping(name).is_ok_and(|mapping| mapping.target.is_none());
                let new = project.mapping_names().filter(|name| !uses.objects.contains(*name) && uses.mentions(name));
                pending.extend(new.filter(is_query).map(String::from));
            }
            if uses.text.len() == known && pending.is_empty() {
                return Ok(uses);
            }
        }
    }

    /// The objects that it runs itself, or might.
    fn runs(&self, object: &Object) -> Result<Vec<String>, Faults> {
        let steps = self.outline(object)?.map(|outline| outline.steps).unwrap_or_default();
        let named = steps.iter().filter_map(|step| step.object()?.split('/').next().map(String::from));
        let possible = if let Object::Plan(plan) = object { self.within_reach(plan)? } else { Vec::new() };
        Ok(named.chain(possible).collect())
    }
}
