//! Which steps of a plan wait for which.

use std::collections::BTreeSet;

use eltra_project::plan::PlanStep;
use eltra_project::{Diagnostic, Faults, Located};
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::Result;

/// Steps are known by their positions.
pub(super) struct Order {
    graph: DiGraph<(), ()>,
    /// Only what the author wrote.
    written: DiGraph<(), ()>,
}

impl Order {
    /// By `after` and `before`, which name a step or what it runs. A link to one that `is_left_out` means nothing.
    pub(super) fn of_links(steps: &[&PlanStep], is_left_out: impl Fn(&str) -> bool) -> Result<Self, Faults> {
        let (mut graph, mut faults) = (DiGraph::new(), Faults::default());
        steps.iter().for_each(|_| _ = graph.add_node(()));
        for (position, own) in steps.iter().enumerate() {
            for (name, is_after) in
                own.after.iter().map(|name| (name, true)).chain(own.before.iter().map(|name| (name, false)))
            {
                let by = |is_it: &dyn Fn(&PlanStep) -> bool| -> Vec<usize> {
                    (0..steps.len()).filter(|at| is_it(steps[*at])).collect()
                };
                let mut others = by(&|step| step.step.name.value == name.value);
                if others.is_empty() {
                    others =
                        by(&|step| step.step.object().is_some_and(|object| object.split('/').next() == Some(name)));
                }
                if others.is_empty() && !is_left_out(name) {
                    let unknown = Diagnostic::invalid("unknown-step", format!("the plan has no step `{}`", name.value));
                    faults
                        .push(unknown.at(&name.span).suggesting(name, steps.iter().map(|step| &step.step.name.value)));
                }
                for other in others {
                    let (first, then) = if is_after { (other, position) } else { (position, other) };
                    graph.update_edge(NodeIndex::new(first), NodeIndex::new(then), ());
                }
            }
        }
        faults.or(Self { written: graph.clone(), graph })
    }

    /// Unless the author has said the opposite.
    pub(super) fn require(&mut self, first: usize, then: usize) {
        let [first, then] = [first, then].map(NodeIndex::new);
        if self.written.neighbors(then).next().is_none() || !has_path_connecting(&self.written, then, first, None) {
            self.graph.update_edge(first, then, ());
        }
    }

    /// Unless that would make a circle.
    pub(super) fn prefer(&mut self, first: usize, then: usize) {
        let [first, then] = [first, then].map(NodeIndex::new);
        if !self.graph.contains_edge(first, then) && !has_path_connecting(&self.graph, then, first, None) {
            self.graph.add_edge(first, then, ());
        }
    }

    /// Each step after those that it needs, and else as they came. The needs are by their places in this list.
    pub(super) fn sorted<'n>(
        &self,
        name: impl Fn(usize) -> &'n Located<String>,
    ) -> Result<Vec<(usize, BTreeSet<usize>)>> {
        let graph = &self.graph;
        if let Some(mut circle) =
            kosaraju_scc(graph).into_iter().find(|group| group.len() > 1 || graph.contains_edge(group[0], group[0]))
        {
            circle.sort();
            let names: Vec<&str> = circle.iter().map(|step| name(step.index()).as_str()).collect();
            let fault = Diagnostic::invalid(
                "cycle",
                format!("these steps wait for each other in a cycle: {}", names.join(", ")),
            );
            return Err(fault
                .at(&name(circle[0].index()).span)
                .with_fix("say which comes first, by a step with `after` or `before`"));
        }
        let mut waiting: Vec<usize> =
            graph.node_indices().map(|step| graph.neighbors_directed(step, Incoming).count()).collect();
        let mut ready: BTreeSet<NodeIndex> = graph.node_indices().filter(|step| waiting[step.index()] == 0).collect();
        let (mut places, mut sorted) = (vec![0; waiting.len()], Vec::new());
        while let Some(step) = ready.pop_first() {
            places[step.index()] = sorted.len();
            sorted.push((
                step.index(),
                graph.neighbors_directed(step, Incoming).map(|need| places[need.index()]).collect(),
            ));
            for next in graph.neighbors_directed(step, Outgoing) {
                waiting[next.index()] -= 1;
                ready.extend((waiting[next.index()] == 0).then_some(next));
            }
        }
        Ok(sorted)
    }
}
