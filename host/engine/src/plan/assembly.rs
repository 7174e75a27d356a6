//! Finds the steps of a plan, and their order.

use std::collections::{BTreeSet, HashMap};

use eltra_project::plan::PlanStep;
use eltra_project::{Diagnostic, Faults, Literal, Located, Package, Plan};
use eltra_sql::Value;

use super::needs::Writers;
use super::order::Order;
use crate::lineage::flow::{Body, Flow, Key};
use crate::{Engine, Result, Statement};

/// The options by which the standard `append` empties its target.
const EMPTYING: [&str; 2] = ["truncate", "delete_all"];

pub(crate) struct Assembly {
    pub(super) name: String,
    /// Each after all that it needs.
    pub(super) nodes: Vec<Node>,
    pub(super) parallel: usize,
    pub(super) on_failure: Option<PlanStep>,
    pub(super) on_warning: Option<PlanStep>,
}

pub(super) struct Node {
    pub(super) written: PlanStep,
    /// Whether the plan lacks its tags.
    pub(super) is_left_out: bool,
    /// By their positions.
    pub(super) needs: BTreeSet<usize>,
}

impl Assembly {
    /// Its steps, as a package that is only to be checked or simulated.
    pub(crate) fn outline(&self) -> Package {
        let steps = self.nodes.iter().map(|node| &node.written).chain(&self.on_failure).chain(&self.on_warning);
        Package { name: self.name.clone(), steps: steps.map(|written| written.step.clone()).collect() }
    }

    pub(crate) fn needs(&self) -> crate::PlanOutline {
        self.nodes.iter().map(|node| (node.written.step.clone(), node.needs.iter().copied().collect())).collect()
    }

    pub(crate) fn order(&self) -> Statement {
        let name = |position: &usize| self.nodes[*position].written.step.name.as_str();
        let lines = self.nodes.iter().enumerate().map(|(position, Node { written, is_left_out, needs })| {
            let after = (!needs.is_empty())
                .then(|| format!(", after {}", needs.iter().map(name).collect::<Vec<_>>().join(", ")));
            let when = written.when.as_ref().map(|condition| format!(", when {}", condition.value));
            let remarks: String =
                after.into_iter().chain(when).chain(is_left_out.then(|| ", left out by its tags".into())).collect();
            format!("-- {}. {}{remarks}", position + 1, name(&position)).replace(['\r', '\n'], " ")
        });
        Statement {
            name: format!("The order of {}, {} at a time", self.name, self.parallel),
            sql: lines.collect::<Vec<_>>().join("\n"),
        }
    }
}

impl Engine<'_> {
    /// With no server, so a `for_each` mapping counts as writing whatever it might.
    pub(crate) fn assemble(&self, plan: &Plan) -> Result<Assembly, Faults> {
        self.assemble_from(plan, &self.flows_for(plan)?)
    }

    /// Of a `for_each` mapping, it takes only the tables that are needed.
    pub(crate) async fn assemble_online(&self, plan: &Plan) -> Result<Assembly, Faults> {
        let flows = self.flows_for(plan)?;
        let draft = self.assemble_from(plan, &flows)?;
        let taken: BTreeSet<&str> =
            draft.nodes.iter().filter_map(|node| Some(node.written.step.object()?.as_str())).collect();
        let is_taken = |flow: &&Flow| taken.contains(flow.name.as_str());
        let written: Vec<Key> = flows.iter().filter(is_taken).flat_map(|flow| flow.writes.clone()).collect();
        // One stays whole if a step names it, or if others may yet make some of its tables.
        let can_be_split = |flow: &Flow, pattern: &Key| {
            let runs_it = |step: &PlanStep| step.step.object().is_some_and(|object| object.value == flow.name.value);
            is_taken(&flow)
                && !plan.steps.iter().any(runs_it)
                && !written.iter().any(|key| key.meets(pattern) && !flow.writes.contains(key))
        };
        match self.expand(flows, can_be_split).await {
            (flows, true) => self.assemble_from(plan, &flows),
            (_, false) => Ok(draft),
        }
    }

    /// Puts a flow for each table in place of each wanted `for_each`, and says whether it did. One stays whole if its tables
    /// cannot be listed.
    pub(crate) async fn expand(&self, flows: Vec<Flow>, is_wanted: impl Fn(&Flow, &Key) -> bool) -> (Vec<Flow>, bool) {
        let (mut all, mut has_changed, usual) = (Vec::new(), false, self.sketched(None));
        for flow in flows {
            let pattern =
                flow.mapping().and_then(|mapping| mapping.for_each.as_ref()).map(|text| Key(text.to_lowercase()));
            let jobs = match pattern {
                Some(pattern) if is_wanted(&flow, &pattern) => self.jobs(&flow.name, &usual, true).await.ok(),
                _ => None,
            };
            let each = jobs.and_then(|jobs| {
                let flow_of = |job: crate::job::Job<'_>| {
                    let table = job.name.split_once('/').map(|(_, table)| table.into());
                    self.flow_of(&job.name, job.mapping, table, &usual).ok()?
                };
                jobs.into_iter().map(flow_of).collect::<Option<Vec<_>>>()
            });
            has_changed |= each.is_some();
            all.extend(each.unwrap_or_else(|| vec![flow]));
        }
        (all, has_changed)
    }

    fn assemble_from(&self, plan: &Plan, flows: &[Flow]) -> Result<Assembly, Faults> {
        let writers = Writers::new(flows, self.context);
        let fits = |flow: &Flow| {
            flow.tags.is_empty()
                || flow.tags.iter().any(|tag| plan.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)))
        };
        let mut faults = Faults::default();
        let mut reads = self.needed_flows(plan, &writers, &fits, &mut faults);
        faults.or(())?;

        let handler = |name: &Option<Located<String>>| {
            let name = name.as_ref()?;
            Some(
                plan.steps
                    .iter()
                    .find(|own| own.step.name.value == name.value)
                    .cloned()
                    .unwrap_or_else(|| PlanStep::running(name.clone())),
            )
        };
        let (on_failure, on_warning) = (handler(&plan.on_failure), handler(&plan.on_warning));
        let is_handler = |step: &&PlanStep| {
            on_failure.iter().chain(&on_warning).any(|own| own.step.name.value == step.step.name.value)
        };
        let flow_run_by = |step: &PlanStep| {
            let is_its_own = |flow: &Flow| flow.of_step.as_ref().is_none_or(|(name, _)| *name == step.step.name.value);
            flows.iter().rposition(|flow| {
                is_its_own(flow) && step.step.object().is_some_and(|object| object.value == flow.name.value)
            })
        };
        let written: Vec<_> =
            plan.steps.iter().filter(|step| !is_handler(step)).map(|step| (step.clone(), flow_run_by(step))).collect();
        let found = reads
            .keys()
            .filter(|at| !written.iter().any(|(_, own)| *own == Some(**at)))
            .copied()
            .collect::<BTreeSet<_>>();
        let steps: Vec<_> =
            found.into_iter().map(|at| (PlanStep::running(flows[at].name.clone()), Some(at))).chain(written).collect();
        if steps.is_empty() {
            return Err(Diagnostic::invalid(
                "empty-plan",
                format!("plan `{}` has nothing to run under its tags", plan.name),
            )
            .at(&plan.file)
            .into());
        }
        for at in steps.iter().filter_map(|(_, at)| *at).filter(|at| !reads.contains_key(at)).collect::<Vec<_>>() {
            reads.insert(at, self.reads(&flows[at])?);
        }

        let mut order = Order::of_links(&steps.iter().map(|(step, _)| step).collect::<Vec<_>>(), |name| {
            flows.iter().any(|flow| flow.name.value == name && !fits(flow))
        })?;
        self.order_by_lineage(&mut order, &steps.iter().map(|(_, at)| *at).collect::<Vec<_>>(), &writers, &reads);
        let nodes = order.sorted(|position| &steps[position].0.step.name)?.into_iter().map(|(position, needs)| {
            let (written, flow) = steps[position].clone();
            Node { written, is_left_out: flow.is_some_and(|at| !fits(&flows[at])), needs }
        });
        Ok(Assembly {
            name: plan.name.clone(),
            nodes: nodes.collect(),
            parallel: plan.parallel,
            on_failure,
            on_warning,
        })
    }

    /// `flow_at` has the flow of each step, if it runs one.
    fn order_by_lineage(
        &self,
        order: &mut Order,
        flow_at: &[Option<usize>],
        writers: &Writers<'_>,
        reads: &HashMap<usize, Vec<Key>>,
    ) {
        let (flows, mut steps_of) = (writers.flows, HashMap::<usize, Vec<usize>>::new());
        flow_at
            .iter()
            .enumerate()
            .for_each(|(step, flow)| flow.iter().for_each(|at| steps_of.entry(*at).or_default().push(step)));
        let writing = |table: &Key| -> Vec<(usize, usize)> {
            writers
                .of(table)
                .into_iter()
                .flat_map(|at| steps_of.get(&at).into_iter().flatten().map(move |step| (*step, at)))
                .collect()
        };
        let (mut wishes, mut emptied) = (Vec::new(), Vec::new());
        for (step, at) in flow_at.iter().enumerate().filter_map(|(step, flow)| Some((step, (*flow)?))) {
            let own = &flows[at];
            for table in &reads[&at] {
                for (other, theirs) in writing(table).into_iter().filter(|(_, theirs)| *theirs != at) {
                    // Two that each change a table from its own rows may go in either order, and a pattern is only a guess.
                    let is_mutual = own.writes.contains(table) && reads[&theirs].contains(table);
                    if is_mutual || table.is_pattern() || flows[theirs].writes.iter().any(Key::is_pattern) {
                        wishes.push((other, step));
                    } else {
                        order.require(other, step);
                    }
                }
            }
            for table in &own.writes {
                // Else it could wipe out what another has just loaded.
                let emptying =
                    writing(table).into_iter().filter(|(_, theirs)| empties(&flows[*theirs]) && !empties(own));
                emptied.extend(emptying.map(|(other, _)| (other, step)));
                wishes.extend(self.parents(table).iter().flat_map(&writing).map(|(other, _)| (other, step)));
            }
        }
        wishes.sort_by_key(|(first, then)| first > then);
        emptied.into_iter().chain(wishes).for_each(|(first, then)| order.prefer(first, then));
    }
}

fn empties(flow: &Flow) -> bool {
    let Body::Mapping(mapping, _) = &flow.body else { return false };
    let is_on = |value: &Literal| !matches!(value, Literal::Value(Value::Boolean(false)));
    mapping
        .options
        .iter()
        .chain(&mapping.full_options)
        .any(|option| EMPTYING.contains(&option.name.as_str()) && is_on(&option.value))
}
