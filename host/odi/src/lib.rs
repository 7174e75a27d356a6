//! Turns the XML exports of Oracle Data Integrator into the files of a project, and a report on each object.
//!
//! Start at [`import`]. [`export`] reads the rows of ODI's repository and follows their references. Each kind of object then has a
//! module that adds methods to the [`Importer`]. None of them fails: what it cannot keep, it notes or refuses, and goes on.

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($text).expect("every pattern is valid"));
        &*PATTERN
    }};
}

mod command;
mod export;
mod function;
#[cfg(test)]
mod fuzz;
mod keys;
mod mapping;
mod model;
mod module;
mod names;
mod package;
mod plan;
mod portability;
mod procedure;
mod report;
mod scenario;
mod schedule;
mod secret;
mod text;
mod topology;
mod variable;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use eltra_project::{Diagnostic, SETTINGS_FILE};
use toml_edit::Table;

use crate::export::{Exports, Row};
use crate::keys::Keys;
use crate::names::Names;
pub use crate::report::{Entry, Report, Status};

pub struct Import {
    /// By their paths in the project.
    pub files: BTreeMap<String, String>,
    /// The folders among them that are to be built and installed as plugins.
    pub plugins: Vec<String>,
    pub report: Report,
}

/// Each path is an export, a zip of them, or a folder with either.
pub fn import(paths: &[PathBuf]) -> Result<Import, Diagnostic> {
    let exports = Exports::read(paths)?;
    let mut importer = Importer::default();
    importer.declare_schemas(&exports);
    importer.declare_variables(&exports);
    importer.declare_functions(&exports);
    importer.declare_objects(&exports);

    importer.each(exports.distinct("Table"), Importer::datastore);
    importer.each(exports.distinct("Ufunc"), Importer::function);
    let (procedures, modules) = exports.distinct("Trt").into_iter().partition(|row| row.word("TrtType") == "U");
    importer.each(modules, Importer::module);
    importer.each(exports.distinct("Pop"), Importer::interface);
    importer.each(exports.distinct("Mapping"), Importer::graph);
    importer.each(procedures, Importer::procedure);
    importer.each(exports.distinct("Package"), Importer::package);
    importer.each(exports.distinct("Scen"), Importer::scenario);
    importer.each(exports.distinct("LoadPlan"), Importer::plan);
    importer.each(exports.distinct("PlanAgent"), Importer::schedule);
    // Only now is it known how each variable is used, and which schemas are.
    importer.settle_variables();
    importer.topology(&exports);
    Ok(importer.finish(&exports))
}

#[derive(Default)]
struct Importer<'e> {
    files: BTreeMap<String, String>,
    /// The top tables of `eltra.toml`.
    settings: BTreeMap<&'static str, Table>,
    /// What `.env` must give.
    environment: BTreeSet<String>,
    entries: Vec<Entry>,
    /// Of the object at hand.
    entry: Entry,

    schemas: topology::Schemas,
    variables: variable::Variables<'e>,
    functions: Vec<function::Function>,
    /// The model of each table that has one.
    modelled: HashMap<String, String>,
    /// The names of the datastores that are files, and those that each schema has given.
    file_tables: HashMap<Row<'e>, String>,
    file_names: HashMap<String, Names>,
    /// How many more SELECTs the mapping at hand may have. Derived tables and reusable mappings multiply them.
    room: usize,
    /// What can be run, and modules.
    names: Names,
    objects: HashMap<Row<'e>, String>,
    /// The object that each of ODI's scenarios has become, by its name in capitals.
    scenarios: HashMap<String, String>,
    /// The custom modules that were converted whole.
    plugins: Vec<String>,
}

impl<'e> Importer<'e> {
    fn declare_objects(&mut self, exports: &'e Exports) {
        for row in
            ["Package", "LoadPlan", "Pop", "Mapping", "Trt"].into_iter().flat_map(|class| exports.distinct(class))
        {
            let name = self.names.unique(row.name());
            self.objects.insert(row, name);
        }
        self.declare_scenarios(exports);
    }

    fn each(&mut self, rows: Vec<Row<'e>>, convert: impl Fn(&mut Self, Row<'e>)) {
        for row in rows {
            self.entry = Entry::of(row);
            convert(self, row);
            self.entries.push(std::mem::take(&mut self.entry));
        }
    }

    /// Something that differs from ODI, or that the user has to do.
    fn note(&mut self, note: impl Into<String>) {
        self.entry.note(note.into());
    }

    /// Something that a person must rewrite.
    fn refuse(&mut self, reason: impl Into<String>) {
        self.entry.refuse(reason.into());
    }

    /// Marks what `convert` gives with all that was refused meanwhile, so that `eltra check` reports it.
    fn marked(&mut self, part: &str, convert: impl FnOnce(&mut Self) -> Table) -> Table {
        let earlier = std::mem::take(&mut self.entry.reasons);
        let mut table = convert(self);
        let own = std::mem::replace(&mut self.entry.reasons, earlier);
        table.maybe("unconverted", (!own.is_empty()).then(|| own.join("; ")));
        own.into_iter()
            .for_each(|reason| self.refuse(if part.is_empty() { reason } else { format!("{part}: {reason}") }));
        table
    }

    /// A file must have a step or a task, so an empty object gets one that does nothing.
    fn at_least_one(&mut self, tables: Vec<Table>) -> Vec<Table> {
        if !tables.is_empty() {
            return tables;
        }
        self.note("it is empty, or was exported without its children");
        vec![keys::one("tool", "OdiSleep -DELAY=0")]
    }

    /// Adds to a file, as a part of the object at hand.
    fn write(&mut self, path: String, text: &str) {
        let file = self.files.entry(path.clone()).or_default();
        file.extend([if file.is_empty() { "" } else { "\n" }, text.trim(), "\n"]);
        self.entry.wrote(path);
    }

    fn write_toml(&mut self, path: String, table: Table) {
        self.write(path, &keys::document(table));
    }

    /// Under a top table of `eltra.toml`.
    fn set(&mut self, section: &'static str, name: &str, item: impl Into<toml_edit::Item>) {
        self.settings.entry(section).or_default().insert(name, item.into());
        self.entry.wrote(SETTINGS_FILE.into());
    }

    fn reads_environment(&mut self, name: &str) -> String {
        let name = name.to_uppercase();
        self.environment.insert(name.clone());
        format!("${{{name}}}")
    }

    fn finish(mut self, exports: &Exports) -> Import {
        let mut settings = Table::new();
        settings.set("default_context", &self.schemas.default_context);
        for section in ["servers", "contexts", "variables", "sequences", "schedules"] {
            if let Some(mut table) = self.settings.remove(section) {
                table.set_implicit(true);
                settings.insert(section, table.into());
            }
        }
        let example = self.environment.iter().map(|name| format!("{name}=\n")).collect();
        let fixed = [
            (SETTINGS_FILE, keys::document(settings)),
            (".env.example", example),
            (".gitignore", eltra_project::NOT_FOR_GIT.into()),
        ];
        self.files.extend(fixed.map(|(path, text)| (path.into(), text)));
        let mut report = Report::new(self.entries, exports);
        portability::note_refusals(&self.files, &mut report);
        let plugins = self.plugins.iter().map(|name| module::folder(name)).collect();
        Import { files: self.files, plugins, report }
    }
}
