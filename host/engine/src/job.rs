//! A mapping with all of it checked that needs no server.

use eltra_compiler::{QUERIES, Query, QueryFinder};
use eltra_plugin::Kind;
use eltra_project::{
    Datastore, Diagnostic, Faults, Mapping, Model, Models, Schema, Setting, Span, Token, Tokens, Variables,
};
use eltra_sql::Name;

use crate::incremental::{Changes, Delivery, Watermark, check_removals};
use crate::modules::{KnowledgeModule, options};
use crate::{Engine, Result};

/// The grammar to lex by until a server has named its own.
pub(crate) const ANY_SYNTAX: &str = "generic";

pub(crate) struct Job<'a> {
    /// The mapping's, and under `for_each` a slash and the table's.
    pub(crate) name: String,
    pub(crate) mapping: Mapping,
    pub(crate) variables: Variables,
    pub(crate) target: Datastore,
    pub(crate) target_schema: &'a Schema,
    pub(crate) staging: Option<&'a Schema>,
    pub(crate) watermark: Option<Watermark>,
    pub(crate) consumed: Option<Datastore>,
    pub(crate) journaled: Option<Datastore>,
    pub(crate) ikm: KnowledgeModule<'a>,
    pub(crate) lkm: KnowledgeModule<'a>,
    pub(crate) ckm: KnowledgeModule<'a>,
    /// The options that are in force. Of two with one name, the later counts.
    pub(crate) settings: Vec<Setting>,
    /// As the usual grammars read it. The staging engine has the last word.
    pub(crate) draft: Query,
    /// Whether the user asked for a full load.
    pub(crate) is_forced_full: bool,
    pub(crate) needs_empty_target: bool,
}

impl<'a> Job<'a> {
    pub(crate) async fn new(
        engine: &Engine<'a>,
        name: String,
        mapping: Mapping,
        variables: Variables,
    ) -> Result<Self, Faults> {
        let Some(target) = &mapping.target else {
            let fault =
                Diagnostic::invalid("no-target", format!("`{name}` has no target, so only other mappings can read it"));
            return Err(fault
                .at(&mapping.select)
                .with_fix("to run it, give it a header with `target = \"dw.customer\"`")
                .into());
        };
        let mut faults = Faults::default();
        let target = faults.keep(Datastore::parse(target, &variables));
        let target_schema = target.as_ref().and_then(|target| faults.keep(engine.schema_of(target)));
        let staging = mapping.staging.as_ref().and_then(|name| faults.keep(engine.context.schema_at(name)));
        let draft = faults.keep(engine.parse_offline(&mapping.select, &variables, mapping.home.as_ref()));
        let sources = draft.iter().flat_map(|draft| &draft.sources).filter_map(|source| engine.schema_of(source).ok());
        let schemas: Vec<&Schema> = sources.chain(target_schema).chain(staging).collect();
        let mut find = async |kind, name| faults.keep(KnowledgeModule::find(engine, kind, name, &schemas).await);
        let (ikm, lkm, ckm) = (
            find(Kind::Ikm, &mapping.ikm).await,
            find(Kind::Lkm, &mapping.lkm).await,
            find(Kind::Ckm, &mapping.ckm).await,
        );
        let watermark = faults.keep(Watermark::of(&mapping, &variables, draft.as_ref())).flatten();
        let consumed = faults.keep(Delivery::source(engine, &mapping, &variables, draft.as_ref())).flatten();
        let journaled = faults.keep(Changes::source(&mapping, &variables, draft.as_ref(), ikm.as_ref())).flatten();
        let (Some(mut ikm), Some(mut lkm), Some(mut ckm)) = (ikm, lkm, ckm) else { return Err(faults) };
        for settings in [&mapping.full_options, &mapping.options] {
            faults.keep(options::resolve(&mut [&mut ikm, &mut lkm, &mut ckm], settings, &variables, ANY_SYNTAX));
        }
        if let Some((key, _)) = mapping.increment().filter(|_| mapping.journal.is_none()) {
            faults.keep(check_removals(key, &ikm, &mapping.options));
        }
        let (Some(target), Some(target_schema), Some(draft)) = (target, target_schema, draft) else {
            return Err(faults);
        };
        let (settings, is_forced_full) = (mapping.options.clone(), false);
        faults.or(Self {
            name,
            mapping,
            variables,
            target,
            target_schema,
            staging,
            watermark,
            consumed,
            journaled,
            ikm,
            lkm,
            ckm,
            settings,
            draft,
            is_forced_full,
            needs_empty_target: false,
        })
    }

    /// Checks the addresses and the models of the schemas that it uses.
    pub(crate) fn check_schemas(&self, engine: &Engine<'_>) -> Result<(), Faults> {
        let mut faults = Faults::default();
        let sources = self.draft.sources.iter().map(|source| engine.schema_of(source)).collect::<Result<Vec<_>>>()?;
        for Schema { name, server, .. } in [self.target_schema].into_iter().chain(self.staging).chain(sources) {
            let address = server.address(&engine.environment);
            let known = address.and_then(|address| engine.connectors.check(&address));
            faults.keep(known.map_err(|fault| fault.or_at(&server.url.span)));
            faults.keep(engine.project.models(name, &self.variables));
        }
        faults.or(())
    }

    /// Reads the options again, now that the target's server has named its grammar and the kind of load is known.
    pub(crate) fn resolve_options(&mut self, variables: &Variables, syntax: &str, is_full: bool) -> Result<()> {
        self.settings.extend(self.mapping.full_options.iter().filter(|_| is_full).cloned());
        options::resolve(&mut [&mut self.ikm, &mut self.lkm, &mut self.ckm], &self.settings, variables, syntax)
            .map_err(first)
    }
}

impl<'a> Engine<'a> {
    pub(crate) fn schema_of(&self, datastore: &Datastore) -> Result<&'a Schema> {
        self.context.schema(&datastore.schema).map_err(|unknown| unknown.at(&datastore.span))
    }

    /// Where a table or its column is. Positions hold these, so the way to spell one must never change.
    pub(crate) fn place_of(&self, datastore: &Datastore, column: Option<&Name>) -> Result<String> {
        let schema = self.schema_of(datastore)?;
        let names = schema.physical.iter().chain([&datastore.name.text]).chain(column.map(|column| &column.text));
        let names = names.map(|name| name.to_lowercase()).collect::<Vec<_>>().join(".");
        Ok(format!("{} {names}", schema.server.address(&self.environment)?.place()))
    }

    pub(crate) fn models_of(&self, schema: &Schema, variables: &Variables) -> Result<std::rc::Rc<Models>> {
        self.project.models(&schema.name, variables).map_err(first)
    }

    pub(crate) fn model_of(&self, schema: &Schema, name: &Name, variables: &Variables) -> Result<Option<Model>> {
        let models = self.models_of(schema, variables)?;
        name.find(&models.tables, |model| &model.name.text).one().map(|model| model.with_values(variables)).transpose()
    }

    /// A table with no schema is in `default_schema`, if there is one.
    pub(crate) fn parse(
        &self,
        select: &Span,
        syntax: &str,
        variables: &Variables,
        default_schema: Option<&Name>,
    ) -> Result<Query> {
        Query::parse(self.tokens(select, syntax, variables)?, self.context, default_schema)
    }

    /// With its macros and reusable queries in place.
    pub(crate) fn tokens(&self, select: &Span, syntax: &str, variables: &Variables) -> Result<Tokens> {
        let numbered = self.with_row_numbers(variables);
        let variables = numbered.as_ref().unwrap_or(variables);
        let reusable = |token: &Token| {
            let written = token.name().unwrap_or(Name::quoted(token.span.text()));
            let is_query = |name: &&str| self.project.mapping(name).map_or(true, |mapping| mapping.target.is_none());
            let Some(name) = written.find(self.project.mapping_names(), |name| name).one().filter(is_query) else {
                let unknown = Diagnostic::invalid(
                    "unknown-object",
                    format!("the project has no mapping `{written}` without a target"),
                );
                return Err(unknown
                    .at(&token.span)
                    .suggesting(&written.text, self.project.mapping_names().filter(is_query)));
            };
            Tokens::of_span(&self.project.mapping(name).map_err(first)?.select, syntax, variables)
        };
        let reusable = self.context.schema(&Name::unquoted(QUERIES)).is_err().then_some::<QueryFinder<'_>>(&reusable);
        let (tokens, macros) =
            (Tokens::of_span(select, syntax, variables)?, self.project.macros(variables).map_err(first)?);
        eltra_compiler::expand(&tokens, &macros.macros, reusable)
    }

    pub(crate) fn parse_offline(
        &self,
        select: &Span,
        variables: &Variables,
        default_schema: Option<&Name>,
    ) -> Result<Query> {
        Query::in_any_syntax(|syntax| self.parse(select, syntax, variables, default_schema))
    }
}

/// For a step that was checked before, and so can hardly have more.
pub(crate) fn first(mut faults: Faults) -> Diagnostic {
    faults.0.swap_remove(0)
}
