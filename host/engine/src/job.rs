//! A mapping with all of it checked that needs no server.

use eltra_compiler::Query;
use eltra_plugin::Kind;
use eltra_project::{Datastore, Diagnostic, Faults, Mapping, Model, Schema, Variables};
use eltra_sql::Name;

use crate::modules::KnowledgeModule;
use crate::{Engine, Result, options};

/// The grammar to lex by until a server has named its own.
const ANY_SYNTAX: &str = "generic";

pub(crate) struct Job<'a> {
    pub(crate) mapping: Mapping,
    pub(crate) target: Datastore,
    pub(crate) target_schema: &'a Schema,
    pub(crate) ikm: KnowledgeModule<'a>,
    pub(crate) lkm: KnowledgeModule<'a>,
    /// As the usual grammars read it. The staging engine has the last word.
    pub(crate) draft: Query,
}

impl<'a> Job<'a> {
    pub(crate) fn new(engine: &Engine<'a>, name: &str, variables: &Variables) -> Result<Self, Faults> {
        let (mapping, mut faults) = (engine.project.mapping(name)?, Faults::default());
        let target = faults.keep(Datastore::parse(&mapping.target, variables));
        let target_schema = target.as_ref().and_then(|target| faults.keep(engine.schema_of(target)));
        let mut ikm = faults.keep(KnowledgeModule::find(engine.plugins, Kind::Ikm, &mapping.ikm));
        let mut lkm = faults.keep(KnowledgeModule::find(engine.plugins, Kind::Lkm, &mapping.lkm));
        if let (Some(ikm), Some(lkm)) = (&mut ikm, &mut lkm) {
            faults.keep(options::resolve(&mut [ikm, lkm], &mapping.options, variables, ANY_SYNTAX));
        }
        let draft = faults.keep(Query::parse_offline(&mapping.select, variables, engine.context));
        match (target, target_schema, ikm, lkm, draft) {
            (Some(target), Some(target_schema), Some(ikm), Some(lkm), Some(draft)) => {
                faults.or(Self { mapping, target, target_schema, ikm, lkm, draft })
            }
            _ => Err(faults),
        }
    }

    /// Checks the addresses and the models of the schemas that it uses.
    pub(crate) fn check_schemas(&self, engine: &Engine<'_>, variables: &Variables) -> Result<(), Faults> {
        let mut faults = Faults::default();
        for datastore in [&self.target].into_iter().chain(&self.draft.sources) {
            let Schema { name, server, .. } = engine.schema_of(datastore)?;
            let address = server.address(&engine.environment);
            let known = address.and_then(|address| engine.connectors.check(&address));
            faults.keep(known.map_err(|fault| fault.or_at(&server.url.span)));
            faults.keep(engine.project.models(name, variables));
        }
        faults.or(())
    }

    /// Reads the options again, now that the target's server has named its grammar.
    pub(crate) fn resolve_options(&mut self, variables: &Variables, syntax: &str) -> Result<()> {
        options::resolve(&mut [&mut self.ikm, &mut self.lkm], &self.mapping.options, variables, syntax).map_err(first)
    }
}

impl<'a> Engine<'a> {
    pub(crate) fn schema_of(&self, datastore: &Datastore) -> Result<&'a Schema> {
        self.context.schema(&datastore.schema).map_err(|unknown| unknown.at(&datastore.span))
    }

    pub(crate) fn model_of(&self, schema: &Schema, name: &Name, variables: &Variables) -> Result<Option<Model>> {
        let models = self.project.models(&schema.name, variables).map_err(first)?;
        Ok(name.find(models, |model| &model.name.text).one())
    }
}

/// For a step that was checked before, and so can hardly have more.
pub(crate) fn first(mut faults: Faults) -> Diagnostic {
    faults.0.swap_remove(0)
}
