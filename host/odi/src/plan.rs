//! Load plans. Their tree of serial and parallel steps becomes steps that each name those they come after.

use toml_edit::Table;

use crate::Importer;
use crate::export::Row;
use crate::keys::{self, Keys};
use crate::names::Names;

const DEEPEST: usize = 100;
const EXCEPTION: &str = "EX";

#[derive(Default)]
struct Plan {
    steps: Vec<Table>,
    names: Names,
    /// By key, which only a damaged export has twice.
    seen: std::collections::HashSet<String>,
}

/// What a step has from those around it.
#[derive(Clone, Default)]
struct Around {
    after: Vec<String>,
    conditions: Vec<String>,
    depth: usize,
}

fn children(step: Row<'_>) -> Vec<Row<'_>> {
    let mut children = step.owning("LpStep", "ParILpStep");
    children.sort_by_key(|child| child.number("StepOrder"));
    children
}

impl<'e> Importer<'e> {
    pub(crate) fn plan(&mut self, row: Row<'e>) {
        let (mut plan, mut file) = (Plan::default(), Table::new());
        let roots = row
            .children("LpStep")
            .into_iter()
            .filter(|step| step.get("ParILpStep").is_none() && step.word("LpStepType") != EXCEPTION);
        for root in roots {
            self.plan_step(root, Around::default(), &mut plan);
            file.maybe("on_failure", self.handler(root));
        }
        self.note("its steps run the project's objects, not versions of scenarios");
        file.sections("step", self.at_least_one(plan.steps));
        self.write_toml(format!("plans/{}.toml", self.objects[&row]), file);
    }

    /// Of the whole plan, if its exception runs one scenario and then raises.
    fn handler(&self, step: Row<'e>) -> Option<String> {
        let exception = step
            .follow("ILpStepExcept", "LpStep")
            .filter(|_| step.get("ParILpStep").is_none() && step.word("ExceptBehavior") != "I")?;
        if let [only] = children(exception)[..] {
            self.scenarios.get(&only.word("ScenName").to_uppercase()).cloned()
        } else {
            None
        }
    }

    /// Gives the steps that what follows it must wait for.
    fn plan_step(&mut self, step: Row<'e>, around: Around, plan: &mut Plan) -> Vec<String> {
        let (written, kind) = (step.word("LpStepName"), step.word("LpStepType"));
        if !plan.seen.insert(step.word("ILpStep").into()) {
            self.refuse("its steps do not form a tree");
            return around.after;
        }
        if step.word("IndEnabled") == "0" {
            self.note(format!("its step `{written}` was disabled, and is left out"));
            return around.after;
        }
        let mut own = self.marked(&format!("its step `{written}`"), |this| this.plan_action(step, around.depth));
        let mut inner = Around { depth: around.depth + 1, ..around.clone() };
        if !own.is_empty() {
            let name = plan.names.unique(written);
            own.list("after", &around.after);
            own.maybe("when", (!around.conditions.is_empty()).then(|| around.conditions.join(" and ")));
            let mut table = keys::one("name", &name);
            table.extend(own);
            plan.steps.push(table);
            inner.after = vec![name];
        }
        let (mut ends, mut earlier) = (Vec::new(), Vec::new());
        for child in children(step).into_iter().filter(|_| around.depth < DEEPEST) {
            let mut own = inner.clone();
            if kind == "CS" {
                // Only the first branch that matches runs.
                let variable = self.variables.name_of(step.word("VarName")).unwrap_or_default();
                let value = child.get("VarValue").or(child.get("VarLongValue")).unwrap_or_default();
                let condition = child.get("VarOp").map(|operator| self.comparison(&variable, operator, value));
                own.conditions
                    .extend(earlier.iter().map(|earlier| format!("({earlier}) is not true")).chain(condition.clone()));
                earlier.extend(condition);
            }
            let last = self.plan_step(child, own, plan);
            if matches!(kind, "PA" | "CS") { ends.extend(last) } else { inner.after = last }
        }
        ends.sort();
        ends.dedup();
        if ends.is_empty() { inner.after } else { ends }
    }

    /// Nothing, for a step that only holds others.
    fn plan_action(&mut self, step: Row<'e>, depth: usize) -> Table {
        let (kind, mut action) = (step.word("LpStepType"), Table::new());
        if step.get("ILpStepExcept").is_some() && self.handler(step).is_none() {
            self.refuse("it has an exception step, and a plan has only one `on_failure`, which runs one object");
        }
        if !step.children("LpVarStep").is_empty() {
            self.refuse("it sets or refreshes variables: give it `with`, or a `refresh` step before it");
        }
        self.refuse_context(step);
        if step.number("MaxParError").is_some_and(|allowed| allowed > 0) {
            self.note("a step that fails now fails the plan, where some were allowed to");
        }
        let ignores = step.word("ExceptBehavior") == "I";
        match kind {
            _ if depth == DEEPEST => self.refuse(format!("it is more than {DEEPEST} deep")),
            "RS" => {
                action.maybe("run", self.scenarios.get(&step.word("ScenName").to_uppercase()));
                if action.is_empty() {
                    self.refuse(format!("the scenario {} is not among the exports", step.word("ScenName")));
                }
                action.maybe("timeout", step.number("StepTimeout").filter(|seconds| *seconds > 0));
                action.maybe("fail_parent", ignores.then_some(false));
            }
            "CS" if self.variables.name_of(step.word("VarName")).is_none() => {
                self.refuse("its variable is not among the exports")
            }
            _ if ignores => {
                self.refuse("it ignores the failures of the steps within it: give those `fail_parent = false`")
            }
            "SE" | "PA" | "CS" | "CW" | "CE" => {}
            _ => self.refuse(format!("it is of the kind {kind}")),
        }
        action
    }
}
