//! Finds a module or a tool by its name, and loads its plugin when that is first needed.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;

use eltra_plugin::tool::Tool;
use eltra_plugin::{Kind, Module};
use eltra_project::{Diagnostic, Located, Project};
use eltra_sandbox::{Limits, Plugin, Sandbox};

use crate::lock::{self, Entry, LOCK_FILE};
use crate::package::digest;
use crate::{Result, failed, signature};

type Lazy = tokio::sync::OnceCell<Plugin>;

/// The components that the binary embeds.
#[derive(Clone, Copy)]
pub struct Standard {
    pub modules: &'static [u8],
    pub tools: &'static [u8],
    pub template: &'static [u8],
}

struct Shared {
    sandbox: Sandbox,
    standard: Standard,
    modules: Lazy,
    tools: Lazy,
    template: Lazy,
}

/// The standard plugins, and those of one project or scenario.
pub struct Library {
    shared: Rc<Shared>,
    pub(crate) root: PathBuf,
    pub(crate) trusted_keys: Vec<Located<String>>,
    shelf: OnceCell<Result<Vec<Slot>>>,
}

struct Slot {
    entry: Entry,
    /// Its file, if that is not the project's.
    bytes: Option<Vec<u8>>,
    plugin: Lazy,
}

pub struct Found<'l, T> {
    pub item: &'l T,
    pub plugin: &'l Plugin,
    /// `None` for a standard plugin.
    pub entry: Option<&'l Entry>,
}

impl Library {
    /// With no project. Compiled code is kept under `cache`.
    pub fn new(standard: Standard, cache: Option<PathBuf>) -> Result<Self> {
        let sandbox = Sandbox::new(cache, Limits::default()).map_err(|error| failed(error.to_string()))?;
        let (modules, tools, template) = Default::default();
        let shared = Rc::new(Shared { sandbox, standard, modules, tools, template });
        Ok(Self { shared, root: PathBuf::new(), trusted_keys: Vec::new(), shelf: Ok(Vec::new()).into() })
    }

    /// Nothing is read until a name is not among the standard ones.
    pub fn of_project(&self, project: &Project) -> Self {
        let (root, trusted_keys) = (project.root.clone(), project.settings.trusted_keys.clone());
        Self { shared: self.shared.clone(), root, trusted_keys, shelf: OnceCell::new() }
    }

    /// With these files in place of the project's plugins.
    pub fn with_only(&self, plugins: Vec<(Entry, Vec<u8>)>) -> Self {
        let slots = plugins.into_iter().map(|(entry, bytes)| Slot { entry, bytes: Some(bytes), plugin: Lazy::new() });
        let (root, trusted_keys) = (self.root.clone(), self.trusted_keys.clone());
        Self { shared: self.shared.clone(), root, trusted_keys, shelf: Ok(slots.collect()).into() }
    }

    pub fn entries(&self) -> Result<impl Iterator<Item = &Entry>> {
        Ok(self.slots()?.iter().map(|slot| &slot.entry))
    }

    pub async fn module(&self, kind: Kind, name: &str) -> Result<Found<'_, Module>> {
        let (standard, word) = (self.standard_modules().await?, kind.word());
        let of_kind =
            |plugin: &'_ Plugin| plugin.manifest.modules.iter().position(|own| own.kind == kind && own.name == name);
        let (plugin, entry) = match of_kind(standard) {
            Some(_) => (standard, None),
            None => self
                .holder(name, |entry| entry.modules().any(|own| own == (word, name)))
                .await?
                .unwrap_or((standard, None)),
        };
        if let Some(position) = of_kind(plugin) {
            return Ok(Found { item: &plugin.manifest.modules[position], plugin, entry });
        }
        let standard = standard.manifest.modules.iter().map(|module| (module.kind.word(), module.name.as_str()));
        let known: Vec<_> = standard.chain(self.entries()?.flat_map(Entry::modules)).collect();
        let unknown = Diagnostic::invalid("unknown-module", format!("there is no {} `{name}`", word.to_uppercase()));
        let twins =
            known.iter().filter(|(_, own)| *own == name).map(|(kind, _)| format!("`{name}` is of the kind {kind}"));
        Err(twins
            .fold(unknown, Diagnostic::with_note)
            .suggesting(name, known.iter().filter(|(own, _)| *own == word).map(|(_, name)| name)))
    }

    /// In any case. ODI's older names start with `Snps`.
    pub async fn tool(&self, name: &str) -> Result<Found<'_, Tool>> {
        let (standard, name) = (self.standard_tools().await?, &modern(name));
        let is_it = |own: &String| own.eq_ignore_ascii_case(name);
        let (plugin, entry) = match standard.tools.iter().any(|tool| is_it(&tool.name)) {
            true => (standard, None),
            false => self.holder(name, |entry| entry.tools.iter().any(is_it)).await?.unwrap_or((standard, None)),
        };
        if let Some(item) = plugin.tools.iter().find(|tool| is_it(&tool.name)) {
            return Ok(Found { item, plugin, entry });
        }
        let known = standard.tools.iter().map(|tool| &tool.name).chain(self.entries()?.flat_map(|entry| &entry.tools));
        Err(Diagnostic::invalid("unknown-tool", format!("there is no tool `{name}`")).suggesting(name, known))
    }

    /// The names of the tables that modules keep, in which `{target}` stands for a target's.
    pub async fn kept_tables(&self) -> Result<Vec<&str>> {
        let standard = self.standard_modules().await?.manifest.modules.iter().flat_map(|module| &module.keeps);
        Ok(standard.chain(self.entries()?.flat_map(|entry| &entry.keeps)).map(String::as_str).collect())
    }

    /// Its file, once that is known to be the one that was pinned, and to be trusted.
    pub fn bytes(&self, entry: &Entry) -> Result<Vec<u8>> {
        let (name, path) = (&entry.name, entry.path());
        let held = self.slots()?.iter().find(|slot| slot.entry == *entry).and_then(|slot| slot.bytes.clone());
        let again = if entry.source.is_some() {
            "`eltra plugin install` fetches it again"
        } else {
            "install it again from its own file"
        };
        let bytes =
            held.map_or_else(|| crate::read(&self.root.join(&path)).map_err(|fault| fault.with_fix(again)), Ok)?;
        if digest(&bytes) != entry.digest {
            let message =
                format!("{} has changed: its digest is not the one that {LOCK_FILE} pins for `{name}`", path.display());
            return Err(Diagnostic::failed("changed-plugin", message).with_fix(again));
        }
        signature::check_trust(&bytes, &self.trusted_keys)
            .map_err(|fault| fault.with_note(format!("in plugin `{name}`")))?;
        Ok(bytes)
    }

    pub async fn interpreter(&self) -> Result<&Plugin> {
        self.load_standard(self.shared.standard.template, &self.shared.template).await
    }

    pub(crate) fn blank_template(&self) -> &'static [u8] {
        self.shared.standard.template
    }

    pub async fn standard_modules(&self) -> Result<&Plugin> {
        self.load_standard(self.shared.standard.modules, &self.shared.modules).await
    }

    pub async fn standard_tools(&self) -> Result<&Plugin> {
        self.load_standard(self.shared.standard.tools, &self.shared.tools).await
    }

    pub(crate) async fn load(&self, what: &str, bytes: &[u8]) -> Result<Plugin> {
        self.shared.sandbox.load(bytes).await.map_err(|error| failed(format!("cannot load {what}: {error}")))
    }

    async fn load_standard<'l>(&self, bytes: &[u8], lazy: &'l Lazy) -> Result<&'l Plugin> {
        lazy.get_or_try_init(|| self.load("a standard plugin", bytes)).await
    }

    fn slots(&self) -> Result<&[Slot]> {
        let slot = |entry| Slot { entry, bytes: None, plugin: Lazy::new() };
        let shelf = self.shelf.get_or_init(|| Ok(lock::read(&self.root)?.into_iter().map(slot).collect()));
        shelf.as_deref().map_err(Clone::clone)
    }

    async fn holder(&self, name: &str, holds: impl Fn(&Entry) -> bool) -> Result<Option<(&Plugin, Option<&Entry>)>> {
        let mut holders = self.slots()?.iter().filter(|slot| holds(&slot.entry));
        let Some(Slot { entry, plugin, .. }) = holders.next() else { return Ok(None) };
        if let Some(other) = holders.next() {
            let message = format!("the plugins `{}` and `{}` both have `{name}`", entry.name, other.entry.name);
            return Err(
                Diagnostic::invalid("duplicate-name", message).with_fix("remove one with `eltra plugin remove`")
            );
        }
        let load = async || self.load(&format!("plugin `{}`", entry.name), &self.bytes(entry)?).await;
        Ok(Some((plugin.get_or_try_init(load).await?, Some(entry))))
    }
}

pub(crate) fn modern(tool: &str) -> String {
    tool.strip_prefix("Snps").map_or(tool.into(), |rest| format!("Odi{rest}"))
}
