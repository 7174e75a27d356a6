//! A project's model files. Each is read once, and parsed once for the values of the variables in it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Component, Path};
use std::rc::Rc;
use std::sync::Arc;

use eltra_sql::{Value, fact};

use super::{Models, parse};
use crate::{Datastore, Diagnostic, Faults, Project, SourceFile, Span, Variables};

/// Each with its schema: the file's stem, or the folder that it is in.
type Sources = Rc<[(String, Result<Arc<SourceFile>, Diagnostic>)]>;
type Parsed = (Used, Rc<Models>);
type Used = Vec<(String, Option<Value>)>;

#[derive(Default)]
pub(crate) struct Shelf {
    sources: RefCell<Option<Sources>>,
    /// By schema. The macros of all are under none.
    parsed: RefCell<HashMap<Option<String>, Parsed>>,
}

/// How a test keeps models away from real files.
#[derive(Clone, Default)]
pub struct Rehearsal {
    /// Tables that are read from another file, in the format that its name tells.
    pub stand_ins: Vec<(Datastore, String)>,
}

impl Project {
    /// The logical schemas that have models, as their files spell them.
    pub fn modelled_schemas(&self) -> Result<Vec<String>, Diagnostic> {
        let mut schemas: Vec<String> = self.sources()?.iter().map(|(schema, _)| schema.clone()).collect();
        schemas.dedup();
        Ok(schemas)
    }

    /// Each with its logical schema.
    pub fn model_sources(&self) -> Result<Vec<(String, Arc<SourceFile>)>, Diagnostic> {
        self.sources()?.iter().map(|(schema, file)| Ok((schema.clone(), file.clone()?))).collect()
    }

    pub fn models(&self, schema: &str, variables: &Variables) -> Result<Rc<Models>, Faults> {
        let sources = self.sources()?;
        let own = sources.iter().filter(|(name, _)| name.eq_ignore_ascii_case(schema));
        let files = own.map(|(_, file)| file.clone()).collect::<Result<Vec<_>, _>>()?;
        self.remembered(Some(schema.to_lowercase()), &files, variables, || {
            let (mut models, mut faults) = (Models::default(), Faults::default());
            files.iter().for_each(|file| parse(&Span::whole(file.clone()), variables, &mut models, &mut faults));
            if let Some(rehearsal) = &self.rehearsal {
                models.tables.iter_mut().for_each(|model| confine(&mut model.table.facts));
                for (datastore, file) in
                    rehearsal.stand_ins.iter().filter(|(datastore, _)| datastore.schema.matches(schema))
                {
                    faults.keep(models.redirect(&datastore.name, file));
                }
            }
            faults.or(models)
        })
    }

    /// Only the macros, of all schemas. A fault in a file that defines none stops no mapping.
    pub fn macros(&self, variables: &Variables) -> Result<Rc<Models>, Faults> {
        let files: Vec<_> = self.sources()?.iter().flat_map(|(_, file)| file.clone()).collect();
        self.remembered(None, &files, variables, || {
            let (mut macros, mut faults) = (Vec::new(), Faults::default());
            for file in files.iter().filter(|file| file.text.to_lowercase().contains("function")) {
                let mut own = Models { macros, ..Models::default() };
                parse(&Span::whole(file.clone()), variables, &mut own, &mut faults);
                macros = own.macros;
            }
            faults.or(Models { macros, ..Models::default() })
        })
    }

    /// After they have been written.
    pub(super) fn forget_models(&self) {
        self.shelf.sources.take();
        self.shelf.parsed.take();
    }

    fn remembered(
        &self,
        key: Option<String>,
        files: &[Arc<SourceFile>],
        variables: &Variables,
        parse: impl FnOnce() -> Result<Models, Faults>,
    ) -> Result<Rc<Models>, Faults> {
        let named = files.iter().flat_map(|file| variables.named_in(&file.text));
        let used: Used =
            named.map(|name| (name.into(), variables.get(name).and_then(|variable| variable.value.clone()))).collect();
        if let Some((_, models)) = self.shelf.parsed.borrow().get(&key).filter(|(old, _)| *old == used) {
            return Ok(models.clone());
        }
        let models = Rc::new(parse()?);
        self.shelf.parsed.borrow_mut().insert(key, (used, models.clone()));
        Ok(models)
    }

    fn sources(&self) -> Result<Sources, Diagnostic> {
        if let Some(sources) = self.shelf.sources.borrow().clone() {
            return Ok(sources);
        }
        let folder = self.root.join("models");
        let source = |path: &Path| {
            let schema = Path::new(path.strip_prefix(&folder).ok()?.iter().next()?).file_stem()?.to_str()?;
            Some((schema.into(), self.files.read(&self.root, path).map(Arc::new)))
        };
        let sources: Sources = self.files.under(&folder, "sql")?.iter().filter_map(|path| source(path)).collect();
        Ok(self.shelf.sources.borrow_mut().insert(sources).clone())
    }
}

/// Keeps each path within its server's folder.
fn confine(facts: &mut eltra_sql::Facts) {
    for key in ["file", "archive"].map(|name| [fact::OPTION, name].concat()) {
        let Some(path) = facts.get(&key).map(Path::new) else { continue };
        let within: std::path::PathBuf =
            path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        if within.components().count() < path.components().count() {
            facts.set(&key, path.file_name().unwrap_or_default().to_string_lossy().into_owned());
        }
    }
}
