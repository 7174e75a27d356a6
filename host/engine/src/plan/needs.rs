//! Which mappings and procedures a plan's targets depend on.

use std::collections::{BTreeSet, HashMap};

use eltra_project::package::Action;
use eltra_project::{Context, Diagnostic, Faults, Kind, Plan, Schema};

use crate::lineage::flow::{Flow, Key};
use crate::{Engine, Result};

/// Flows by the tables that they write.
pub(super) struct Writers<'f> {
    pub(super) flows: &'f [Flow],
    exact: HashMap<&'f Key, Vec<usize>>,
    loose: Vec<usize>,
    /// Each two logical schemas that are one place.
    twins: Vec<[String; 2]>,
}

impl<'f> Writers<'f> {
    pub(super) fn new(flows: &'f [Flow], context: &Context) -> Self {
        let is_twin = |[one, other]: &[&Schema; 2]| {
            one.name != other.name && one.physical == other.physical && one.server.url.value == other.server.url.value
        };
        let pairs = context.schemas.iter().flat_map(|one| context.schemas.iter().map(move |other| [one, other]));
        let twins =
            pairs.filter(is_twin).map(|pair| pair.map(|schema| format!("{}.", schema.name.to_lowercase()))).collect();
        let mut writers = Self { flows, exact: HashMap::new(), loose: Vec::new(), twins };
        for (position, flow) in flows.iter().enumerate() {
            flow.writes.iter().for_each(|key| writers.exact.entry(key).or_default().push(position));
            writers.loose.extend(flow.writes.iter().any(Key::is_pattern).then_some(position));
        }
        writers
    }

    pub(super) fn of(&self, table: &Key) -> BTreeSet<usize> {
        let candidates = if table.is_pattern() { (0..self.flows.len()).collect() } else { self.loose.clone() };
        let loose = candidates.into_iter().filter(|at| self.flows[*at].writes.iter().any(|own| own.meets(table)));
        let aliases =
            self.twins.iter().filter_map(|[own, other]| Some(Key(format!("{other}{}", table.0.strip_prefix(own)?))));
        aliases
            .chain([table.clone()])
            .filter_map(|name| self.exact.get(&name))
            .flatten()
            .copied()
            .chain(loose)
            .collect()
    }
}

impl Engine<'_> {
    /// A step's `with` may choose the tables, so what it runs has a flow for that step.
    pub(super) fn flows_for(&self, plan: &Plan) -> Result<Vec<Flow>, Faults> {
        let (flows, mut faults) = self.sound_flows();
        // A plan that only has steps can run while an import is being finished.
        faults.0.retain(|fault| fault.code != "unconverted" || !plan.targets.is_empty());
        let mut flows = faults.or(flows)?;
        for step in plan.steps.iter().map(|written| &written.step) {
            let Action::Run { object, with, .. } = &step.action else { continue };
            if with.is_empty() || object.contains('/') {
                continue;
            }
            let mut variables = self.object(object, &self.variables).map_err(|faults| faults.or_at(&object.span))?.1;
            // The check of the step says what is wrong with one.
            with.iter().for_each(|setting| _ = variables.apply(setting, &self.variables));
            let engine = self.within(self.context, variables);
            let Some(flow) = engine.flow(object, &engine.sketched(None))? else { continue };
            let is_replaced = |usual: &Flow| usual.writes == flow.writes || step.name.value == object.value;
            let is_run_as_it_is = plan.steps.iter().any(|other| {
                matches!(&other.step.action, Action::Run { object: own, with, .. } if own.value == object.value && with.is_empty())
            });
            flows.retain(|usual| {
                usual.name.value != object.value || usual.of_step.is_some() || is_run_as_it_is || !is_replaced(usual)
            });
            flows.push(Flow { of_step: Some((step.name.value.clone(), engine.reads(&flow)?)), ..flow });
        }
        Ok(flows)
    }

    /// All that it could come to need or name, whatever its tags and the values of its variables.
    pub(crate) fn within_reach(&self, plan: &Plan) -> Result<Vec<String>, Faults> {
        let mut variables = self.variables.clone();
        for name in self
            .variables
            .names()
            .filter(|name| self.variables.get(name).is_some_and(|own| own.kind == Kind::Identifier))
        {
            variables.set(name, "*".into());
        }
        let engine = self.within(self.context, variables);
        let flows = engine.flows()?;
        // A target that only a step's `with` gives a writer is no fault here.
        let needed = engine.needed_flows(plan, &Writers::new(&flows, self.context), &|_| true, &mut Faults::default());
        let is_linked = |flow: &Flow| {
            plan.steps
                .iter()
                .flat_map(|step| step.after.iter().chain(&step.before))
                .any(|name| name.value == flow.name.value)
        };
        let reached = flows.iter().enumerate().filter(|(at, flow)| needed.contains_key(at) || is_linked(flow));
        Ok(reached.map(|(_, flow)| flow.name.value.clone()).collect())
    }

    /// The writers of the targets, of what those read, and so on. Each comes with what it reads.
    pub(super) fn needed_flows(
        &self,
        plan: &Plan,
        writers: &Writers<'_>,
        fits: &dyn Fn(&Flow) -> bool,
        faults: &mut Faults,
    ) -> HashMap<usize, Vec<Key>> {
        let (mut pending, mut needed) = (Vec::new(), HashMap::new());
        for target in &plan.targets {
            let Some(own) = faults.keep(Key::parse(target, &self.sketched(None))).map(|key| writers.of(&key)) else {
                continue;
            };
            if own.is_empty() {
                let unknown =
                    Diagnostic::invalid("unknown-table", format!("no mapping or procedure writes `{}`", target.value));
                faults.push(
                    unknown
                        .at(&target.span)
                        .suggesting(target, writers.exact.keys().map(|key| &key.0).collect::<BTreeSet<_>>()),
                );
            }
            pending.extend(own);
        }
        while let Some(at) = pending.pop() {
            if fits(&writers.flows[at]) && !needed.contains_key(&at) {
                let reads = faults.keep(self.reads(&writers.flows[at])).unwrap_or_default();
                pending.extend(reads.iter().flat_map(|table| writers.of(table)));
                needed.insert(at, reads);
            }
        }
        needed
    }
}
