//! Finds the knowledge modules that a mapping names, and asks them for plans.

use eltra_plugin::{Attributes, Failure, Kind, Mapping, Module, Task};
use eltra_project::{Diagnostic, Located, Setting, Span, Variables};
use eltra_sandbox::Plugin;

use crate::job::{ANY_SYNTAX, first};
use crate::{Result, options};

pub(crate) struct KnowledgeModule<'a> {
    plugin: &'a Plugin,
    pub(crate) module: &'a Module,
    /// Where the mapping chose it.
    pub(crate) span: Span,
    pub(crate) options: Attributes,
}

impl<'a> KnowledgeModule<'a> {
    pub(crate) fn find(plugins: &'a [Plugin], kind: Kind, name: &Located<String>) -> Result<Self> {
        let all = plugins.iter().flat_map(|plugin| plugin.manifest.modules.iter().map(move |module| (plugin, module)));
        let of_kind = all.filter(|(_, module)| module.kind == kind);
        let Some((plugin, module)) = of_kind.clone().find(|(_, module)| module.name == name.value) else {
            let message = format!("there is no {} `{}`", kind.word().to_uppercase(), name.value);
            let unknown = Diagnostic::invalid("unknown-module", message).at(&name.span);
            return Err(unknown.suggesting(name, of_kind.map(|(_, module)| &module.name)));
        };
        Ok(Self { plugin, module, span: name.span.clone(), options: Attributes::default() })
    }

    /// With its options at their defaults.
    pub(crate) fn standard(plugins: &'a [Plugin], kind: Kind, name: &str, span: &Span) -> Result<Self> {
        let mut module = Self::find(plugins, kind, &Located { value: name.into(), span: span.clone() })?;
        options::resolve(&mut [&mut module], &[], &Variables::default(), ANY_SYNTAX).map_err(first)?;
        Ok(module)
    }

    /// An option that is on, and that removes rows.
    pub(crate) fn removal(&self) -> Option<&str> {
        self.module.removes.iter().map(String::as_str).find(|option| self.options.is_on(option))
    }

    /// `settings` are the mapping's, for a failure to point at.
    pub(crate) async fn plan(&self, mapping: Mapping, settings: &[Setting]) -> Result<Vec<Task>> {
        let answer = self.plugin.plan(&self.module.name, Mapping { options: self.options.clone(), ..mapping }).await;
        let answer = answer.map_err(|error| {
            let (module, plugin) = (&self.module.name, &self.plugin.manifest);
            let message = format!("module `{module}` of plugin {} {} failed: {error}", plugin.name, plugin.version);
            Diagnostic::failed("plugin", message).at(&self.span)
        })?;
        answer.map_err(|failure| refusal(failure, settings).or_at(&self.span))
    }
}

/// A module's word on a mapping, at the line of the option that it blames.
pub(crate) fn refusal(failure: Failure, settings: &[Setting]) -> Diagnostic {
    let refusal = failure.fix.iter().fold(Diagnostic::failed("refused", failure.message), Diagnostic::with_fix);
    match settings.iter().rfind(|setting| Some(&setting.name.value) == failure.option.as_ref()) {
        Some(setting) => refusal.at(&setting.name.span.to(&setting.value.span)),
        None => refusal,
    }
}
