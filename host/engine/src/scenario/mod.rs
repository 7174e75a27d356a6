//! Scenarios: an object frozen with all that it uses, and with nothing of the site that it was made on.

mod bundle;

use std::path::Path;

use eltra_plugins::{Entry, Library};
use eltra_project::package::Action;
use eltra_project::{Diagnostic, Faults, Object, Project, Setting};
use eltra_repository::{Repository, Scenario, Shelved};

pub use self::bundle::Bundle;
use crate::call::Start;
use crate::launch::Launch;
use crate::{Call, Engine, Report, Result, Statement};

fn unstored(error: eltra_repository::Error) -> Diagnostic {
    Diagnostic::failed("repository", format!("cannot use the repository's scenarios: {error}"))
}

/// A name matches in any case. With no version, or ODI's `-1`, it is the highest.
pub async fn find_scenario(name: &str, version: Option<&str>, repository: &Repository) -> Result<Scenario> {
    let mut versions = repository.scenarios(Some(name)).await.map_err(unstored)?;
    if versions.is_empty() {
        let mut names: Vec<String> =
            repository.scenarios(None).await.map_err(unstored)?.into_iter().map(|own| own.name).collect();
        names.dedup();
        let unknown = Diagnostic::invalid("unknown-scenario", format!("there is no scenario `{name}`"));
        return Err(unknown.with_fix("`eltra scenario generate` or `import` makes one").suggesting(name, names));
    }
    let wanted = version.filter(|version| *version != "-1").map(Scenario::spell_version);
    match versions.iter().rposition(|own| wanted.as_ref().is_none_or(|wanted| own.version == *wanted)) {
        Some(position) => Ok(versions.swap_remove(position)),
        None => {
            let known: Vec<&str> = versions.iter().rev().take(10).map(|own| own.version.as_str()).collect();
            let unknown = Diagnostic::invalid(
                "unknown-scenario",
                format!("scenario `{name}` has no version {}", wanted.unwrap_or_default()),
            );
            Err(unknown.with_fix(format!("it has {}", known.join(", "))))
        }
    }
}

impl Engine<'_> {
    /// All that can be run.
    pub fn runnable_names(&self) -> Vec<&str> {
        let is_query = |name: &&str| self.project.mapping(name).is_ok_and(|mapping| mapping.target.is_none());
        let queries: Vec<&str> = self.project.mapping_names().filter(is_query).collect();
        self.project.object_names().filter(|name| !queries.contains(name)).collect()
    }

    /// If any has a fault, none is stored.
    pub async fn generate(
        &self,
        names: &[&str],
        version: Option<&str>,
        repository: &Repository,
    ) -> Result<Vec<(Scenario, Shelved)>, Faults> {
        let (mut bundles, mut faults, mut stored) = (Vec::new(), Faults::default(), Vec::new());
        for name in names {
            let twin = self.project.object_names().find(|other| other != name && other.eq_ignore_ascii_case(name));
            faults.0.extend(twin.map(|twin| {
                Diagnostic::invalid(
                    "duplicate-name",
                    format!("`{name}` and `{twin}` would be one scenario, since case does not count there"),
                )
            }));
            bundles.extend(faults.keep(self.freeze(name).await));
        }
        for bundle in faults.or(bundles)? {
            stored.push(bundle.store(version, repository).await?);
        }
        Ok(stored)
    }

    async fn freeze(&self, name: &str) -> Result<Bundle, Faults> {
        self.check_object(name).await?;
        let (uses, mut plugins) = (self.uses(name)?, Vec::new());
        uses.objects.iter().try_for_each(|object| self.refuse_secrets(object))?;
        for entry in self.plugins.entries()? {
            let modules = entry.modules.iter().filter_map(|module| Some(module.split_once(' ')?.1));
            if modules.chain(entry.tools.iter().map(String::as_str)).any(|name| uses.mentions(name)) {
                plugins.push((Entry { source: None, ..entry.clone() }, self.plugins.bytes(entry)?));
            }
        }
        let declarations = self.project.settings.freeze(|name| uses.mentions(name));
        Ok(Bundle { name: name.into(), files: uses.files.into_iter().chain([declarations]).collect(), plugins })
    }

    /// Those that are written out in the object's own file.
    pub fn refuse_secrets(&self, name: &str) -> Result<(), Faults> {
        let (object, mut spelt) = (self.project.object(name)?, Vec::new());
        if let Object::Procedure(procedure) = &object {
            spelt.extend(
                procedure.options.iter().filter(|option| option.spells_secret()).map(|option| option.name.clone()),
            );
        }
        for step in self.outline(&object)?.map(|outline| outline.steps).unwrap_or_default() {
            let (settings, variables) = match &step.action {
                Action::Run { object, with, .. } if !with.is_empty() => {
                    (with, &self.object(object, &self.variables)?.1)
                }
                Action::Set(settings) => (settings, &self.variables),
                _ => continue,
            };
            let is_spelt = |setting: &&Setting| {
                let (text, has_rows) =
                    (setting.value.span.text(), matches!(step.action, Action::Run { source: Some(_), .. }));
                // Only the run knows the columns of a source.
                let is_reference =
                    variables.references(text).next().is_some() || (has_rows && text.get(1..2) == Some("#"));
                variables.get(&setting.name).is_some_and(|variable| variable.secret) && !is_reference
            };
            spelt.extend(settings.iter().filter(is_spelt).map(|setting| setting.name.value.clone()));
        }
        let Some(secret) = spelt.first() else { return Ok(()) };
        let message =
            format!("the secret `{secret}` has its value in the file of `{name}`, and a scenario holds no secret");
        Err(Diagnostic::invalid("misplaced-secret", message)
            .with_fix("have it come from a default of \"${NAME}\"")
            .into())
    }

    /// Its plugins must be trusted here, and are compiled now.
    pub async fn import(
        root: &Path,
        plugins: &Library,
        (file, version): (&Path, Option<&str>),
        repository: &Repository,
    ) -> Result<(Scenario, Shelved), Faults> {
        let (bundle, own) = Bundle::read(file).map_err(|fault| fault.with_note(format!("in {}", file.display())))?;
        let project = Project::thawed(root, &bundle.files)?;
        project.object(&bundle.name)?;
        let library = plugins.of_project(&project).with_only(bundle.plugins.clone());
        for (entry, _) in &bundle.plugins {
            // Grants go by the name, so it must be the plugin's own.
            if library.describe(&library.bytes(entry)?).await?.entry != *entry {
                return Err(Diagnostic::failed(
                    "damaged-scenario",
                    format!("plugin `{}` is not what the scenario says it is", entry.name),
                )
                .into());
            }
        }
        Ok(bundle.store(version.or(Some(&own)), repository).await?)
    }

    pub async fn run_scenario(
        &self,
        call: Call<'_>,
        version: Option<&str>,
        repository: &Repository,
    ) -> Result<Report, Faults> {
        let version = Some(find_scenario(call.name, version, repository).await?.version);
        let start = Start { launch: Launch { version, ..Launch::default() }, ..Start::default() };
        self.as_root(repository, async |engine| engine.run_at_site(call, start, &self.context.name, repository).await)
            .await
    }

    pub async fn simulate_scenario(
        &self,
        call: Call<'_>,
        version: Option<&str>,
        repository: &Repository,
    ) -> Result<Vec<Statement>, Faults> {
        let Bundle { name, files, plugins } = Bundle::load(call.name, version, repository).await?;
        let (project, plugins) = (Project::thawed(&self.project.root, &files)?, self.plugins.with_only(plugins));
        self.in_project((&project, &plugins), &self.context.name, repository, async |engine| {
            engine.simulate(Call { name: &name, ..call }).await
        })
        .await
    }
}
