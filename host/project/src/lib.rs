//! Reads a project's files into typed definitions that remember where they were written.
//!
//! Start at [`Project::open`]. It reads `eltra.toml` and lists the objects; each object is parsed when it is asked for,
//! so a run costs the same in a project of any size, and one broken mapping stops no other.
//!
//! Every fault is a [`Diagnostic`]. This crate knows nothing of databases or plugins.

pub mod agent;
mod diagnostic;
mod dialect;
mod environment;
mod files;
mod frozen;
mod grant;
mod lexer;
mod mapping;
mod model;
pub mod package;
pub mod plan;
pub mod plugin;
pub mod procedure;
pub mod schedule;
mod section;
mod sequence;
mod server;
mod settings;
mod source;
mod tool_line;
pub mod trial;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use diagnostic::{Details, Diagnostic, Faults, Origin, redact};
pub use dialect::Dialect;
pub use environment::Environment;
pub use files::{NOT_FOR_GIT, save};
pub use grant::Grant;
pub use lexer::{Datastore, Token, Tokens, dotted_names};
pub use mapping::{DEFAULT_CKM, DEFAULT_JKM, DEFAULT_LKM, DEFAULT_RKM, Mapping, Setting};
pub use model::{Found, Macro, Model, Models, Rehearsal, Revision, View, model_text};
pub use package::Package;
pub use plan::Plan;
pub use procedure::{Procedure, SourceQuery};
pub use schedule::Schedule;
pub use section::Literal;
pub use sequence::{Keeper, Sequence};
pub use server::{Address, Server};
pub use settings::{Context, Retention, Schema, Settings};
pub use source::{Located, SourceFile, Span};
pub use tool_line::ToolLine;
pub use variables::{Declaration, History, Kind, Variable, Variables, timestamp};

use crate::files::Files;
use crate::trial::Trial;

pub const SETTINGS_FILE: &str = "eltra.toml";

/// What can be run.
pub enum Object {
    Mapping(Box<Mapping>),
    Procedure(Procedure),
    Package(Package),
    Plan(Plan),
}

#[derive(Clone, Copy, PartialEq)]
enum Folder {
    Mappings,
    Procedures,
    Packages,
    Plans,
}

const FOLDERS: [(Folder, &str, &str); 4] = [
    (Folder::Mappings, "mappings", "sql"),
    (Folder::Procedures, "procedures", "toml"),
    (Folder::Packages, "packages", "toml"),
    (Folder::Plans, "plans", "toml"),
];

pub struct Project {
    pub root: PathBuf,
    pub settings: Settings,
    /// By name. More than one path is a fault, which shows when the name is used.
    objects: BTreeMap<String, Vec<(Folder, PathBuf)>>,
    files: Files,
    shelf: model::Shelf,
    /// Those that have been parsed. A check or a plan asks for each several times.
    mappings: std::cell::RefCell<BTreeMap<String, Mapping>>,
    /// Set for a test, before any model is read.
    pub rehearsal: Option<Rehearsal>,
    /// Whether its files are a scenario's.
    pub is_frozen: bool,
}

impl Project {
    /// The project's folder: `directory` if one is named, else the nearest at or above the working directory.
    pub fn find(directory: Option<&Path>) -> Result<PathBuf, Diagnostic> {
        let start = std::path::absolute(directory.unwrap_or(Path::new("."))).unwrap_or_default();
        let reach = if directory.is_some() { 1 } else { usize::MAX };
        let found = start.ancestors().take(reach).find(|folder| folder.join(SETTINGS_FILE).is_file());
        found.map(Into::into).ok_or_else(|| {
            Diagnostic::invalid("no-project", format!("there is no {SETTINGS_FILE} in {}", start.display()))
                .with_fix("name the project's folder with --project, or make one with `eltra init`")
        })
    }

    pub fn open(root: PathBuf) -> Result<Self, Faults> {
        Self::over_disk(root, [])
    }

    /// A project whose files are these texts, each under its path. Other paths in it start at `root`.
    pub fn in_memory(root: PathBuf, files: impl IntoIterator<Item = (String, String)>) -> Result<Self, Faults> {
        Self::of(Files::default().with(&root, files), root)
    }

    /// The same, with those of `root` beside them.
    pub fn over_disk(root: PathBuf, files: impl IntoIterator<Item = (String, String)>) -> Result<Self, Faults> {
        Self::of(Files { on_disk: true, ..Files::default() }.with(&root, files), root)
    }

    /// Those of the project in `root`, whose objects are not listed for that.
    pub fn settings_at(root: &Path) -> Result<Settings, Faults> {
        Settings::parse(&SourceFile::read(root, &root.join(SETTINGS_FILE))?.holding_secrets())
    }

    /// The same project, with more files that are only in memory.
    pub fn with_files(&self, files: impl IntoIterator<Item = (String, String)>) -> Result<Self, Faults> {
        let project =
            Self::listed(self.files.clone().with(&self.root, files), self.root.clone(), self.settings.clone())?;
        Ok(Self { rehearsal: self.rehearsal.clone(), is_frozen: self.is_frozen, ..project })
    }

    fn of(files: Files, root: PathBuf) -> Result<Self, Faults> {
        let settings = Settings::parse(&files.read(&root, &root.join(SETTINGS_FILE))?.holding_secrets())?;
        Self::listed(files, root, settings)
    }

    fn listed(files: Files, root: PathBuf, settings: Settings) -> Result<Self, Faults> {
        let mut objects: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for (folder, folder_name, extension) in FOLDERS {
            for path in files.under(&root.join(folder_name), extension)? {
                let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
                objects.entry(name).or_default().push((folder, path));
            }
        }
        Ok(Self {
            root,
            settings,
            objects,
            files,
            shelf: Default::default(),
            mappings: Default::default(),
            rehearsal: None,
            is_frozen: false,
        })
    }

    pub fn object_names(&self) -> impl Iterator<Item = &str> {
        self.objects.keys().map(String::as_str)
    }

    pub fn mapping_names(&self) -> impl Iterator<Item = &str> {
        self.names_in(Folder::Mappings)
    }

    pub fn procedure_names(&self) -> impl Iterator<Item = &str> {
        self.names_in(Folder::Procedures)
    }

    fn names_in(&self, folder: Folder) -> impl Iterator<Item = &str> {
        self.objects.iter().filter(move |(_, files)| files[0].0 == folder).map(|(name, _)| name.as_str())
    }

    /// The file of an object, unparsed.
    pub fn source_of(&self, name: &str) -> Result<SourceFile, Diagnostic> {
        let unknown = || {
            Diagnostic::invalid(
                "unknown-object",
                format!("the project has no mapping, procedure, package or plan `{name}`"),
            )
        };
        let files = self.objects.get(name).ok_or_else(|| unknown().suggesting(name, self.object_names()))?;
        let file = self.files.read(&self.root, &files[0].1)?;
        let Some((_, other)) = files.get(1) else { return Ok(file) };
        let other = other.strip_prefix(&self.root).unwrap_or(other).display();
        let clash = Diagnostic::invalid("duplicate-name", format!("{} and {other} are both named `{name}`", file.path));
        Err(clash.with_fix("rename one: an object's name is its file's stem, whatever the folder"))
    }

    pub fn object(&self, name: &str) -> Result<Object, Faults> {
        if let Some(mapping) = self.mappings.borrow().get(name) {
            return Ok(Object::Mapping(mapping.clone().into()));
        }
        let file = self.source_of(name)?;
        Ok(match self.objects[name][0].0 {
            Folder::Mappings => {
                let mapping = Mapping::parse(name, file.into())?;
                self.mappings.borrow_mut().insert(name.into(), mapping.clone());
                Object::Mapping(mapping.into())
            }
            Folder::Procedures => Object::Procedure(Procedure::parse(name, &Span::whole(file.into()), &self.settings)?),
            Folder::Plans => Object::Plan(Plan::parse(name, &Span::whole(file.into()))?),
            Folder::Packages => Object::Package(Package::parse(name, &Span::whole(file.into()))?),
        })
    }

    pub fn mapping(&self, name: &str) -> Result<Mapping, Faults> {
        if let Some(Object::Mapping(mapping)) = self.objects.get(name).map(|_| self.object(name)).transpose()? {
            return Ok(*mapping);
        }
        let unknown = Diagnostic::invalid("unknown-object", format!("the project has no mapping `{name}`"));
        Err(unknown.suggesting(name, self.mapping_names()).into())
    }

    /// Each with its name: its path under `tests`, less the extension.
    pub fn trials(&self) -> Result<BTreeMap<String, Result<Trial, Faults>>, Diagnostic> {
        let folder = self.root.join("tests");
        let trial = |path: PathBuf| {
            let name = path.strip_prefix(&folder).unwrap_or(&path).with_extension("").display().to_string();
            let file = self.files.read(&self.root, &path).map_err(Faults::from);
            (name.clone(), file.and_then(|file| Trial::parse(&name, &Span::whole(file.into()))))
        };
        Ok(self.files.under(&folder, "toml")?.into_iter().map(trial).collect())
    }
}
