//! Puts plugins into a project, and takes them out.

use std::fs::File;
use std::path::Path;

use eltra_project::plugin::Label;
use eltra_project::{Diagnostic, Grant, SETTINGS_FILE, Settings};
use eltra_sandbox::Plugin;
use toml_edit::{Array, DocumentMut};

use crate::fetch::Source;
use crate::library::modern;
use crate::lock::{self, Entry, LOCK_FILE};
use crate::package::{self, digest};
use crate::{Library, Result, failed, signature};

const GRANTS: &str = "grants";

pub struct Request<'r> {
    /// A file, an address, or the name of a plugin that is installed.
    pub source: &'r str,
    pub allowed: &'r [Grant],
    /// What the file's digest must be.
    pub digest: Option<&'r str>,
}

pub struct Installed {
    pub entry: Entry,
    pub grants: Vec<Grant>,
    /// The version whose place it took.
    pub replaced: Option<String>,
}

/// All that is known of a plugin's file.
pub struct Description {
    pub label: Label,
    pub plugin: Plugin,
    pub entry: Entry,
}

impl Installed {
    /// What it asks for, and has not been granted.
    pub fn lacks(&self) -> Vec<&Grant> {
        self.entry.asks.iter().filter(|asked| !self.grants.iter().any(|grant| grant.covers(asked))).collect()
    }
}

impl Library {
    /// This compiles it, so that no run has to.
    pub async fn describe(&self, bytes: &[u8]) -> Result<Description> {
        let (label, signer) = (package::label(bytes)?, signature::signer(bytes)?);
        let plugin = self.load("the plugin", bytes).await?;
        let own = || Label {
            name: plugin.manifest.name.clone(),
            version: plugin.manifest.version.clone(),
            ..Label::default()
        };
        let label = label.unwrap_or_else(own);
        let entry = Entry {
            signer: signer.as_ref().map(signature::spelt).transpose()?,
            ..Entry::of(&label, &plugin, digest(bytes))
        };
        entry
            .check()
            .map_err(|fault| fault.with_fix("give it a plugin.toml, and pack it with `eltra plugin build`"))?;
        // `for_each` and `copy` pass over these, so none may fit a table of the user's.
        if let Some(pattern) = entry.keeps.iter().find(|pattern| !pattern.contains('$') && *pattern != "snp_check_tab")
        {
            return Err(failed(format!(
                "the name of a table that a module keeps must have a `$`, which `{pattern:.100}` lacks"
            )));
        }
        let mut names: Vec<String> = names(&entry).collect();
        names.sort();
        let is_unfit = |name: &&String| name.is_empty() || name.len() > 100 || name.contains(char::is_control);
        if let Some(name) =
            names.iter().find(is_unfit).or(names.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| &pair[0]))
        {
            return Err(failed(format!(
                "the plugin has a module or a tool whose name is unfit, or given twice: {name:.100}"
            )));
        }
        Ok(Description { label, plugin, entry })
    }

    /// The file that `source` means, as in a [`Request`].
    pub async fn fetch(&self, source: &str) -> Result<Vec<u8>> {
        match self.installed(source)? {
            Some(entry) => self.bytes(entry),
            None => Source::parse(source)?.fetch().await,
        }
    }

    pub async fn install(&self, settings: &Settings, request: Request<'_>) -> Result<Installed> {
        if let Some(open) = request.allowed.iter().find(|grant| grant.is_open()) {
            return Err(Diagnostic::invalid(
                "unknown-grant",
                format!("in `{open}`, name the folder or the logical schema"),
            ));
        }
        let _turn = self.take_turn()?;
        let (bytes, source) = (self.fetch(request.source).await?, Source::parse(request.source)?);
        if let Some(wanted) = request
            .digest
            .filter(|wanted| !digest(&bytes).ends_with(&format!(":{}", wanted.trim_start_matches("sha256:"))))
        {
            return Err(Diagnostic::failed(
                "changed-plugin",
                format!("the file's digest is {}, not {wanted}", digest(&bytes)),
            ));
        }
        signature::check_trust(&bytes, &self.trusted_keys)?;
        let mut entry = Entry { source: source.address(), ..self.describe(&bytes).await?.entry };
        let (old, others): (Vec<Entry>, Vec<Entry>) =
            self.entries()?.cloned().partition(|other| other.name == entry.name);
        self.refuse_shadows(&entry, &others).await?;
        let mut grants = [settings.grants_of(&entry.name), request.allowed].concat();
        grants.sort();
        grants.dedup();
        match old.first() {
            Some(old) if old.digest == entry.digest => entry.source = entry.source.or(old.source.clone()),
            Some(old) => self.vet_upgrade(old, &entry, &source, &grants)?,
            None => {}
        }
        eltra_project::save(&self.root.join(entry.path()), &bytes)?;
        lock::write(&self.root, [others, vec![entry.clone()]].concat())?;
        if grants != settings.grants_of(&entry.name) && !request.allowed.is_empty() {
            self.write_grants(&entry.name, &grants)?;
        }
        let replaced = old.into_iter().find(|old| old.digest != entry.digest).map(|old| old.version);
        Ok(Installed { entry, grants, replaced })
    }

    /// Fetches each plugin whose file is missing or changed, and compiles them all.
    pub async fn restore(&self) -> Result<()> {
        let _turn = self.take_turn()?;
        for entry in self.entries()? {
            if let (Err(_), Some(address)) = (self.bytes(entry), &entry.source) {
                let bytes = Source::parse(address)?.fetch().await?;
                if digest(&bytes) != entry.digest {
                    return Err(Diagnostic::failed(
                        "changed-plugin",
                        format!("{address} has changed: its digest is not the one that {LOCK_FILE} pins"),
                    ));
                }
                eltra_project::save(&self.root.join(entry.path()), &bytes)?;
            }
            self.describe(&self.bytes(entry)?).await?;
        }
        Ok(())
    }

    /// With its grants.
    pub fn remove(&self, settings: &Settings, name: &str) -> Result<()> {
        let _turn = self.take_turn()?;
        let (gone, others): (Vec<Entry>, Vec<Entry>) = self.entries()?.cloned().partition(|entry| entry.name == name);
        let unknown = || Diagnostic::invalid("unknown-plugin", format!("no plugin `{name}` is installed"));
        let gone = gone.first().ok_or_else(|| unknown().suggesting(name, others.iter().map(|entry| &entry.name)))?;
        if settings.grants.contains_key(name) {
            self.write_grants(name, &[])?;
        }
        lock::write(&self.root, others)?;
        // It may be missing already, and nothing loads a file that the lock does not name.
        std::fs::remove_file(self.root.join(gone.path())).ok();
        Ok(())
    }

    fn installed(&self, name: &str) -> Result<Option<&Entry>> {
        Ok(self.entries()?.find(|entry| entry.name == name && !Path::new(name).is_file()))
    }

    fn take_turn(&self) -> Result<File> {
        let locked = File::open(&self.root).and_then(|folder| folder.lock().map(|()| folder));
        locked.map_err(|error| failed(format!("cannot lock the project's folder: {error}")))
    }

    /// In any case, and of any kind: a reader could take the one for the other.
    pub async fn refuse_shadows(&self, entry: &Entry, others: &[Entry]) -> Result<()> {
        let standard = |plugin| Entry::of(&Label::default(), plugin, String::new());
        let standard = [standard(self.standard_modules().await?), standard(self.standard_tools().await?)];
        for other in standard.iter().chain(others) {
            let owner = if other.name.is_empty() { "Eltra itself".into() } else { format!("plugin `{}`", other.name) };
            let shared = names(entry).find(|name| names(other).any(|own| own == *name));
            if let Some(name) = shared.or(other.name.eq_ignore_ascii_case(&entry.name).then(|| other.name.clone())) {
                let message = format!("plugin `{}` would shadow `{name}`, which {owner} has already", entry.name);
                return Err(Diagnostic::failed("shadowed", message).with_fix("it needs another name"));
            }
        }
        Ok(())
    }

    fn vet_upgrade(&self, old: &Entry, new: &Entry, source: &Source, grants: &[Grant]) -> Result<()> {
        let is_own_file = matches!(source, Source::File(path) if path.canonicalize().ok() == self.root.join(old.path()).canonicalize().ok());
        if is_own_file || (new.source.is_some() && old.source.is_some() && old.version == new.version) {
            let message =
                format!("`{}` {} has changed: its digest is not the one that {LOCK_FILE} pins", old.name, old.version);
            return Err(Diagnostic::failed("changed-plugin", message)
                .with_fix("if you trust the new file, remove the plugin first"));
        }
        // The name alone is anybody's to take.
        let home =
            |entry: &Entry| Some(entry.source.as_ref()?.rsplit_once([':', '/'])?.0.split('@').next()?.to_owned());
        let is_same_author = if old.signer.is_some() {
            old.signer == new.signer
        } else {
            home(old) == home(new) || new.signer.is_some() && !self.trusted_keys.is_empty()
        };
        if !is_same_author && !grants.is_empty() {
            let message =
                format!("this `{}` has another signer or source than the one that holds the grants", new.name);
            return Err(Diagnostic::failed("untrusted", message).with_fix("if you trust it, remove the plugin first"));
        }
        let is_new = |asked: &&Grant| !old.asks.contains(asked) && !grants.iter().any(|known| known.covers(asked));
        let more: Vec<&Grant> = new.asks.iter().filter(is_new).collect();
        if more.is_empty() {
            return Ok(());
        }
        let [asks, flags] =
            [Grant::to_string, Grant::flag].map(|spell| more.iter().copied().map(spell).collect::<Vec<_>>());
        let message =
            format!("`{}` {} asks for more than {} did: {}", new.name, new.version, old.version, asks.join(", "));
        Err(Diagnostic::failed(Grant::MISSING, message).with_fix(format!("if you trust it, add {}", flags.join(" "))))
    }

    /// The rest of the file stays as it was written.
    fn write_grants(&self, plugin: &str, grants: &[Grant]) -> Result<()> {
        let (path, unfit) =
            (self.root.join(SETTINGS_FILE), || failed(format!("cannot change the grants in {SETTINGS_FILE}")));
        let text = std::fs::read_to_string(&path).map_err(|_| unfit())?;
        let mut settings: DocumentMut = text.parse().map_err(|_| unfit())?;
        let table = settings.entry(GRANTS).or_insert(toml_edit::table()).as_table_like_mut().ok_or_else(unfit)?;
        match grants {
            [] => table.remove(plugin),
            _ => table.insert(plugin, toml_edit::value(grants.iter().map(Grant::to_string).collect::<Array>())),
        };
        if table.is_empty() {
            settings.remove(GRANTS);
        }
        eltra_project::save(&path, settings.to_string().as_bytes())
    }
}

fn names(entry: &Entry) -> impl Iterator<Item = String> {
    entry
        .modules()
        .map(|(_, name)| name.to_lowercase())
        .chain(entry.tools.iter().map(|tool| modern(tool).to_lowercase()))
}
