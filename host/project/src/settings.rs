//! `eltra.toml`

use std::collections::BTreeMap;
use std::sync::Arc;

use eltra_sql::Name;

use crate::agent::Services;
use crate::section::{self, Literal, Section};
use crate::variables::undeclared;
use crate::{
    Address, Declaration, Diagnostic, Environment, Faults, Grant, Located, Schedule, Sequence, Server, SourceFile,
    Span, Variables,
};

#[derive(Clone)]
pub struct Settings {
    contexts: BTreeMap<String, Context>,
    servers: BTreeMap<String, Arc<Server>>,
    default_context: Option<String>,
    /// That tools may touch, beyond the project and its file servers.
    pub folders: Vec<String>,
    /// By plugin.
    pub grants: BTreeMap<String, Vec<Grant>>,
    /// If there are any, every plugin must be signed by one.
    pub trusted_keys: Vec<Located<String>>,
    /// Where sessions and scenarios are kept, if not in the project's folder.
    pub repository: Option<Server>,
    pub retention: Retention,
    pub declarations: Vec<Declaration>,
    pub sequences: Vec<Sequence>,
    pub schedules: Vec<Schedule>,
    /// Of the schedules that are left out. A slip in one stops no other work.
    pub schedule_faults: Vec<Diagnostic>,
    pub agent: Services,
}

/// A session is purged once it is past both.
#[derive(Clone, Copy, Default)]
pub struct Retention {
    pub count: Option<u64>,
    pub age: Option<std::time::Duration>,
}

/// Where each logical schema is.
#[derive(Clone)]
pub struct Context {
    pub name: String,
    pub schemas: Vec<Schema>,
}

#[derive(Clone)]
pub struct Schema {
    pub name: String,
    pub server: Arc<Server>,
    /// The schema on the server, if not its default one.
    pub physical: Option<String>,
    /// The schema there for error tables and positions, if not the same.
    pub work: Option<String>,
}

impl Settings {
    pub(crate) fn parse(file: &Arc<SourceFile>) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let mut top = Section::of_file("eltra.toml", &Span::whole(file.clone()), &mut faults)?;
        let default_context = top.text("default_context");
        let (servers, contexts, variables) = (top.named("servers"), top.named("contexts"), top.named("variables"));
        let (sequences, schedules) = (top.named("sequences"), top.named("schedules"));
        let agent = top.table("agent", Services::parse);
        let folders =
            top.table("access", |access| access.texts("files")).into_iter().map(|folder| folder.value).collect();
        let trusted_keys = top.table("plugins", |plugins| plugins.texts("trusted_keys"));
        let (repository, retention) = top.table("repository", |section| {
            let retention = Retention {
                count: section.whole("keep").map(std::num::NonZeroU64::get),
                age: section.duration("keep_for"),
            };
            (section.text("url").map(|url| Server::of_repository(url, section.text("password"))), retention)
        });
        let grants = top.named("grants").into_iter();
        let grants = grants
            .filter_map(|(name, list)| Some((name.value.clone(), top.faults.keep(list.grants(&name))?)))
            .collect();
        top.finish();

        let sequences = sequences.into_iter().filter_map(|(name, table)| Sequence::parse(name, table, &mut faults));
        let sequences = sequences.collect();
        let servers = servers
            .into_iter()
            .map(|(name, table)| (name.value.clone(), Server::parse(name.value, table, &mut faults)));
        let servers: BTreeMap<String, Option<Arc<Server>>> = servers.collect();
        let contexts = contexts.into_iter().map(|(name, table)| {
            let schemas = section::entries(&format!("context `{}`", name.value), table, &mut faults).into_iter();
            let schemas =
                schemas.filter_map(|(name, place)| Schema::parse(name.value, place, &servers, &mut faults)).collect();
            (name.value.clone(), Context { name: name.value, schemas })
        });
        let contexts = contexts.collect();
        let servers = servers.into_iter().filter_map(|(name, server)| Some((name, server?))).collect();
        let mut settings = Self {
            contexts,
            servers,
            default_context: None,
            folders,
            grants,
            trusted_keys,
            repository,
            retention,
            declarations: Vec::new(),
            sequences,
            schedules: Vec::new(),
            schedule_faults: Vec::new(),
            agent,
        };
        if let Some(name) = default_context {
            faults.keep(settings.named_context(&name).map_err(|unknown| unknown.at(&name.span)));
            settings.default_context = Some(name.value);
        }
        settings.declarations = variables
            .into_iter()
            .filter_map(|(name, table)| Declaration::of_variable(name, table, &settings, &mut faults))
            .collect();
        for (name, table) in schedules {
            let mut own = Faults::default();
            settings
                .schedules
                .extend(Schedule::parse(name.value, table, &settings, &mut own).filter(|_| own.0.is_empty()));
            settings.schedule_faults.extend(own.0);
        }
        faults.or(settings)
    }

    /// The named context, or else the default, or else the only one.
    pub fn context(&self, name: Option<&str>) -> Result<&Context, Diagnostic> {
        let names = self.contexts.keys().map(String::as_str).collect::<Vec<_>>();
        match (name.or(self.default_context.as_deref()), names.as_slice()) {
            (Some(name), _) | (None, &[name]) => self.named_context(name),
            (None, []) => Err(Diagnostic::invalid("no-context", "eltra.toml has no context")
                .with_fix("add `[contexts.dev]`, with a line such as `dw = \"SERVER\"` for each logical schema")),
            (None, _) => {
                Err(Diagnostic::invalid("no-context", format!("the project has the contexts {}", names.join(", ")))
                    .with_fix("choose one with --context, or set `default_context` in eltra.toml"))
            }
        }
    }

    /// Makes it the only one.
    pub fn replace_context(&mut self, context: Context) {
        self.contexts = [(context.name.clone(), context)].into();
    }

    pub fn contexts(&self) -> impl Iterator<Item = &Context> {
        self.contexts.values()
    }

    pub(crate) fn named_context(&self, name: &str) -> Result<&Context, Diagnostic> {
        let unknown = || Diagnostic::invalid("unknown-context", format!("there is no context `{name}`"));
        let similar = || Name::unquoted(name).find(self.contexts.values(), |context| &context.name).one();
        self.contexts.get(name).or_else(similar).ok_or_else(|| unknown().suggesting(name, self.contexts.keys()))
    }

    /// The variables with their defaults in `context`.
    pub fn variables(&self, context: &Context, environment: &Environment) -> Result<Variables, Diagnostic> {
        Variables::new(&self.declarations, &self.sequences, &context.name, environment)
    }

    pub fn grants_of(&self, plugin: &str) -> &[Grant] {
        self.grants.get(plugin).map_or(&[], Vec::as_slice)
    }

    pub fn server_names(&self) -> impl Iterator<Item = &str> {
        self.servers.keys().map(String::as_str)
    }

    /// Those of the servers and the repository that can be told now.
    pub fn passwords(&self, environment: &Environment) -> Vec<String> {
        let servers = self.servers.values().map(Arc::as_ref).chain(&self.repository);
        servers.filter_map(|server| server.address(environment).ok()?.password).collect()
    }

    /// Of a server that need be in no context.
    pub fn address(&self, name: &str, variables: &Variables, environment: &Environment) -> Result<Address, Diagnostic> {
        let unknown = || Diagnostic::invalid("unknown-server", format!("there is no server `{name}`"));
        let server = self.servers.get(name).ok_or_else(|| unknown().suggesting(name, self.server_names()))?;
        server.resolved(variables)?.address(environment)
    }

    pub fn declaration(&self, name: &str) -> Result<&Declaration, Diagnostic> {
        self.declarations
            .iter()
            .find(|declaration| declaration.name == name)
            .ok_or_else(|| undeclared(name, self.declarations.iter().map(|declaration| &declaration.name)))
    }
}

impl Context {
    /// With values in place of the variables in its servers and schemas. Where that fails, so does using the schema.
    pub fn resolved(&self, variables: &Variables) -> Self {
        Self {
            name: self.name.clone(),
            schemas: self.schemas.iter().map(|schema| schema.resolved(variables)).collect(),
        }
    }

    /// The logical schema that a key such as `on` names.
    pub fn schema_at(&self, name: &Located<String>) -> Result<&Schema, Diagnostic> {
        self.schema(&Name::unquoted(&name.value)).map_err(|unknown| unknown.at(&name.span))
    }

    pub fn schema(&self, name: &Name) -> Result<&Schema, Diagnostic> {
        name.find(&self.schemas, |schema| &schema.name).one().ok_or_else(|| {
            Diagnostic::invalid("unknown-schema", format!("context `{}` has no logical schema `{name}`", self.name))
                .suggesting(&name.text, self.schemas.iter().map(|schema| &schema.name))
        })
    }
}

impl Schema {
    fn resolved(&self, variables: &Variables) -> Self {
        let span = &self.server.url.span;
        let fill = |name: &Option<String>| {
            name.as_ref().map(|name| variables.fill_name(name, "a schema's name", span)).transpose()
        };
        let resolve = || {
            let server = self.server.resolved(variables)?.into();
            Ok(Self { name: self.name.clone(), server, physical: fill(&self.physical)?, work: fill(&self.work)? })
        };
        resolve().unwrap_or_else(|fault| Self { server: self.server.unusable(fault).into(), ..self.clone() })
    }

    fn parse(
        name: String,
        place: Located<Literal>,
        servers: &BTreeMap<String, Option<Arc<Server>>>,
        faults: &mut Faults,
    ) -> Option<Self> {
        let (server, physical, work) = if let Literal::Table(_) = place.value {
            let mut section = Section::new(format!("logical schema `{name}`"), place, faults);
            let keys = (section.required_text("server"), section.text("schema"), section.text("work_schema"));
            section.finish();
            keys
        } else {
            (faults.keep(place.text(&name)), None, None)
        };
        let server = server?;
        // A URL in place of the name may hold a password, so only a plain name is repeated.
        let shown = if server.contains(':') { "of that name" } else { &format!("`{}`", server.value) };
        let unknown = || Diagnostic::invalid("unknown-server", format!("there is no server {shown}")).at(&server.span);
        let found =
            faults.keep(servers.get(&server.value).ok_or_else(|| unknown().suggesting(&server, servers.keys())))?;
        let [physical, work] = [physical, work].map(|schema| schema.map(|schema| schema.value));
        Some(Self { name, server: found.clone()?, physical, work })
    }
}
