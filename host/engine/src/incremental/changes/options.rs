//! The options that a journal implies, and the guard on the rows that they remove.

use eltra_plugin::{Attributes, Flow};
use eltra_project::{Datastore, Diagnostic, Literal, Located, Setting};
use eltra_sql::{Name, Table, Value};

use super::Changes;
use crate::job::Job;
use crate::{Engine, Result};

impl Changes {
    /// Turns the module's removal on, unless the mapping says otherwise.
    pub(crate) fn imply_removal(&self, job: &mut Job<'_>) {
        let (module, span) = (job.ikm.module, &self.offer.subscription.source.span);
        let is_declared = |name: &&str| module.options.iter().any(|own| own.name == *name);
        let switches = module.removes.iter().take(1).map(String::as_str).chain(["allow_empty"]).filter(is_declared);
        let implied = switches.map(|name| Setting {
            name: Located { value: name.into(), span: span.clone() },
            value: Located { value: Literal::Value(Value::Boolean(true)), span: span.clone() },
        });
        job.settings.splice(0..0, implied);
    }

    /// The option `key`, where neither the mapping nor the target has one to offer.
    pub(crate) fn imply_key(
        &self,
        engine: &Engine<'_>,
        job: &Job<'_>,
        flow: &Flow,
        rules: &Table,
    ) -> Result<Attributes> {
        let is_given = |key: &&[String]| key.iter().all(|name| flow.columns.iter().any(|column| column.name == *name));
        let own =
            Some(job.ikm.options.names("key")).filter(|key| !key.is_empty()).or(rules.primary_key().filter(is_given));
        let carriers: Vec<String> = self.carriers.iter().map(|carrier| flow.columns[*carrier].name.clone()).collect();
        let is_carrier = |name: &String| carriers.iter().any(|carrier| Name::unquoted(name).matches(carrier));
        // Where the source's key is the target's, a changed key is no other mapping's.
        let reaches_far = match self.is_full() {
            true => job.is_forced_full,
            false => !self.is_partial() || !own.unwrap_or_default().iter().all(is_carrier),
        };
        if reaches_far {
            self.spare_other_writers(engine, job)?;
        }
        Ok(Attributes::default().with("key", own.is_none().then_some(carriers)))
    }

    fn spare_other_writers(&self, engine: &Engine<'_>, job: &Job<'_>) -> Result<()> {
        let Some(option) = job.ikm.removal().filter(|_| job.ikm.options.sql("scope").is_none()) else { return Ok(()) };
        if self.is_full() && job.mapping.full_options.iter().any(|own| own.name.value == option) {
            return Ok(());
        }
        let target_of = |name: &str| Datastore::parse(&engine.project.mapping(name).ok()?.target?, &job.variables).ok();
        let is_other =
            |name: &&str| *name != job.mapping.name && target_of(name).is_some_and(|own| job.target.means(&own));
        let (own, all) = (&self.start.position, &self.start.positions.all);
        let positioned = all.iter().find(|other| other.target == own.target && other.source != own.source);
        let Some(other) = engine.project.mapping_names().find(is_other).or(positioned.map(|other| &*other.source))
        else {
            return Ok(());
        };
        let fault = format!("`{other}` also loads `{}`, and this load could remove its rows", job.target);
        let fix = format!("under `[options]`, set a `scope` that only this mapping's rows meet, or `{option} = false`");
        Err(Diagnostic::failed("journal", fault).at(&self.offer.subscription.source.span).with_fix(fix))
    }
}
