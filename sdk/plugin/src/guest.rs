//! The plugin's side of the contract, which [`export_modules!`](crate::export_modules) wires up.

use eltra_sql::{Sql, Technology};
use exports::eltra::plugin::knowledge_modules as wit;

use crate::{Attribute, Failure, Flow, Mapping, Module, OptionSpec, Phase, Planner, Task};

wit_bindgen::generate!({ world: "planner", pub_export_macro: true, export_macro_name: "export_planner" });
crate::wit_conversions!(eltra::plugin::types);

pub trait Plugin {
    const NAME: &str;
    const VERSION: &str;
    const MODULES: fn() -> Vec<(Module, Planner)>;
}

impl<P: Plugin> wit::Guest for P {
    fn describe() -> wit::Manifest {
        let modules = P::MODULES().into_iter().map(|(module, _)| lower_module(module)).collect();
        wit::Manifest { name: P::NAME.into(), version: P::VERSION.into(), modules }
    }

    fn plan(request: wit::Request) -> Result<Vec<wit::Task>, wit::Failure> {
        let planner = P::MODULES().into_iter().find(|(module, _)| module.name == request.module);
        let planner = planner.ok_or_else(|| Failure::new(format!("there is no module `{}`", request.module)));
        match planner.and_then(|(_, planner)| planner(&lift_request(request))) {
            Ok(plan) => Ok(plan.tasks.into_iter().map(lower_task).collect()),
            Err(failure) => Err(wit::Failure { attributes: failure.attributes().lower(), message: failure.message }),
        }
    }
}

fn lower_module(module: Module) -> wit::Module {
    let option = |OptionSpec { name, kind, default, description }| wit::OptionSpec {
        name,
        kind: kind.word().into(),
        default: default.map(Attribute::lower),
        description,
    };
    wit::Module {
        attributes: module.attributes().lower(),
        name: module.name,
        kind: module.kind.word().into(),
        description: module.description,
        options: module.options.into_iter().map(option).collect(),
    }
}

fn lift_request(request: wit::Request) -> Mapping {
    let mapping = Mapping {
        technology: Technology { facts: request.technology.into_iter().collect() },
        options: Wit::lift(request.options),
        flow: Flow { columns: Wit::lift(request.columns), query: request.query.map(Sql::lift), ..Flow::default() },
        target: Wit::lift(request.target),
        ..Mapping::default()
    };
    mapping.with_attributes(&Wit::lift(request.attributes))
}

fn lower_task(task: Task) -> wit::Task {
    let phase = match task.phase {
        Phase::Prepare => wit::Phase::Prepare,
        Phase::Check => wit::Phase::Check,
        Phase::Apply => wit::Phase::Apply,
        Phase::AfterCommit => wit::Phase::AfterCommit,
        Phase::CleanUp => wit::Phase::CleanUp,
    };
    let (name, (action, attributes)) = (task.name.clone(), task.into_attributes());
    wit::Task { name, phase, action: action.into(), attributes: attributes.lower() }
}
