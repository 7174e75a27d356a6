//! What each mapping and procedure reads and writes, by logical names and with no server.

use eltra_project::{Datastore, Faults, Kind, Located, Mapping, Object, Span, Variables};
use eltra_sql::Name;
use glob::Pattern;

use crate::for_each::TABLE;
use crate::{Engine, Result};

/// After these, the name of a file is that of its table.
const EXTENSIONS: [&str; 10] = ["gz", "zst", "csv", "tsv", "txt", "xml", "json", "jsonl", "parquet", "xlsx"];

/// A logical schema, a dot and a table, in lower case. It is a pattern where a variable has a part in it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(pub(crate) String);

pub(crate) struct Flow {
    /// The object's, and for one table of a `for_each` a slash and the table's.
    pub(crate) name: Located<String>,
    pub(crate) writes: Vec<Key>,
    pub(crate) tags: Vec<String>,
    pub(crate) body: Body,
    /// Where it is as one step of a plan has it: that step's name, and what it then reads.
    pub(crate) of_step: Option<(String, Vec<Key>)>,
}

pub(crate) enum Body {
    /// With the value of `#TABLE`.
    Mapping(Box<Mapping>, Option<String>),
    /// With what it reads.
    Procedure(Vec<Key>),
}

impl Key {
    pub(crate) fn of(datastore: &Datastore) -> Self {
        let name = datastore.name.text.to_lowercase();
        let stem =
            EXTENSIONS.iter().fold(name.as_str(), |name, own| name.strip_suffix(&format!(".{own}")).unwrap_or(name));
        Self(format!("{}.{stem}", datastore.schema.text.to_lowercase()))
    }

    /// `written` may be a pattern.
    pub(crate) fn parse(written: &Located<String>, variables: &Variables) -> Result<Self> {
        match written.contains('.') && written.contains(['*', '?']) {
            true => Ok(Self(written.to_lowercase())),
            false => Ok(Self::of(&Datastore::parse(written, variables)?)),
        }
    }

    pub(crate) fn is_pattern(&self) -> bool {
        self.0.contains(['*', '?'])
    }

    /// Whether some table could be both.
    pub(crate) fn meets(&self, other: &Self) -> bool {
        let fits = |pattern: &Self, name: &Self| {
            pattern.is_pattern() && Pattern::new(&pattern.0).is_ok_and(|pattern| pattern.matches(&name.0))
        };
        self == other || fits(self, other) || fits(other, self)
    }
}

impl Flow {
    pub(crate) fn mapping(&self) -> Option<&Mapping> {
        if let Body::Mapping(mapping, _) = &self.body { Some(mapping) } else { None }
    }
}

impl Engine<'_> {
    /// Of all that write. Only the headers are parsed.
    pub(crate) fn flows(&self) -> Result<Vec<Flow>, Faults> {
        let (flows, faults) = self.sound_flows();
        faults.or(flows)
    }

    /// And the faults of the others.
    pub(crate) fn sound_flows(&self) -> (Vec<Flow>, Faults) {
        let (mut flows, mut faults, variables) = (Vec::new(), Faults::default(), self.sketched(None));
        let declares = |name: &&str| {
            self.project.source_of(name).is_ok_and(|file| file.text.contains("writes") || file.text.contains("reads"))
        };
        for name in self.project.mapping_names().chain(self.project.procedure_names().filter(declares)) {
            flows.extend(faults.keep(self.flow(name, &variables)).flatten());
        }
        (flows, faults)
    }

    /// `usual` are the [sketched](Self::sketched) variables with no table.
    pub(crate) fn flow(&self, name: &str, usual: &Variables) -> Result<Option<Flow>, Faults> {
        let procedure = match self.project.object(name)? {
            Object::Mapping(mapping) => {
                let pattern = mapping
                    .for_each
                    .as_ref()
                    .map(|text| text.split_once('.').map_or("*", |(_, pattern)| pattern).to_owned());
                return Ok(self.flow_of(name, *mapping, pattern, usual)?);
            }
            Object::Procedure(procedure) => procedure,
            Object::Package(_) | Object::Plan(_) => return Ok(None),
        };
        let Some(span) = procedure.writes.iter().chain(&procedure.reads).next().map(|first| first.span.clone()) else {
            return Ok(None);
        };
        let mut faults = Faults::default();
        let [reads, writes] = [&procedure.reads, &procedure.writes]
            .map(|all| all.iter().filter_map(|table| faults.keep(Key::parse(table, usual))).collect());
        let name = Located { value: name.into(), span };
        faults.or(Some(Flow { name, writes, tags: procedure.tags, body: Body::Procedure(reads), of_step: None }))
    }

    /// `None` for a mapping with no target.
    pub(crate) fn flow_of(
        &self,
        name: &str,
        mapping: Mapping,
        table: Option<String>,
        usual: &Variables,
    ) -> Result<Option<Flow>> {
        let Some(target) = &mapping.target else { return Ok(None) };
        let own = table.as_deref().map(|table| self.sketched(Some(table)));
        let writes = vec![Key::of(&Datastore::parse(target, own.as_ref().unwrap_or(usual))?)];
        let (name, tags) = (Located { value: name.into(), span: target.span.clone() }, mapping.tags.clone());
        Ok(Some(Flow { name, writes, tags, body: Body::Mapping(mapping.into(), table), of_step: None }))
    }

    /// The variables with a value for each, so that any SELECT can be read. A name that is not known could be any.
    pub(crate) fn sketched(&self, table: Option<&str>) -> Variables {
        let mut variables = self.variables.clone();
        variables.fill_with_samples();
        for name in self.variables.names() {
            match variables.get(name).filter(|variable| variable.value.is_none()).map(|variable| variable.kind) {
                Some(Kind::Identifier) => variables.set(name, "*".into()),
                Some(_) => variables.set(name, "null".into()),
                None => {}
            }
        }
        table.into_iter().for_each(|table| variables.declare(TABLE, Kind::Identifier, Some(table.into())));
        variables
    }

    /// The tables behind a model's view count, and not the view.
    pub(crate) fn reads(&self, flow: &Flow) -> Result<Vec<Key>> {
        if let Some((_, reads)) = &flow.of_step {
            return Ok(reads.clone());
        }
        let (mapping, variables) = match &flow.body {
            Body::Procedure(reads) => return Ok(reads.clone()),
            Body::Mapping(mapping, table) => (mapping, self.sketched(table.as_deref())),
        };
        let (mut pending, mut views, mut reads) =
            (self.parse_offline(&mapping.select, &variables, None)?.sources, Vec::new(), Vec::new());
        while let Some(source) = pending.pop() {
            match self.view(&source, &variables)? {
                Some(_) if views.contains(&Key::of(&source)) => {}
                Some(select) => {
                    pending.extend(self.parse_offline(&select, &variables, Some(&source.schema))?.sources);
                    views.push(Key::of(&source));
                }
                None => reads.push(Key::of(&source)),
            }
        }
        Ok(reads)
    }

    /// Its SELECT, if a model makes it a view.
    pub(crate) fn view(&self, datastore: &Datastore, variables: &Variables) -> Result<Option<Span>> {
        let models = self.models_of(self.schema_of(datastore)?, variables)?;
        Ok(datastore.name.find(&models.views, |view| &view.name.text).one().map(|view| view.select.clone()))
    }

    /// The tables that the model of one refers to.
    pub(crate) fn parents(&self, table: &Key) -> Vec<Key> {
        let Some((schema, name)) = table.0.split_once('.') else { return Vec::new() };
        let model = self
            .context
            .schema(&Name::unquoted(schema))
            .and_then(|own| self.model_of(own, &Name::unquoted(name), &self.variables));
        let constraints = model.ok().flatten().map(|model| model.table.constraints).unwrap_or_default();
        let parent = |constraint: eltra_sql::Constraint| {
            let eltra_sql::Rule::References(to) = constraint.rule else { return None };
            Some(Key(format!("{}.{}", to.other_table.schema.as_deref().unwrap_or(schema), to.other_table.name)
                .to_lowercase()))
        };
        constraints.into_iter().filter_map(parent).collect()
    }
}
