//! A tool's side of the contract, which [`export_tools!`](crate::export_tools) wires up.

use exports::eltra::plugin::tools as wit;

use crate::Attributes;
use crate::tool::{Host, Outcome, Parameter, Runner, Tool};

wit_bindgen::generate!({ world: "toolbox", pub_export_macro: true, export_macro_name: "export_toolbox" });
crate::wit_conversions!(eltra::plugin::types);

pub trait Toolbox {
    const TOOLS: fn() -> Vec<(Tool, Runner)>;
}

struct Imported;

impl Host for Imported {
    fn call(&self, capability: &str, arguments: Attributes) -> Outcome {
        eltra::plugin::host::call(capability, &arguments.lower()).map(Wit::lift)
    }
}

impl<T: Toolbox> wit::Guest for T {
    fn describe() -> Vec<wit::Tool> {
        let parameter =
            |Parameter { name, kind, required }| wit::Parameter { name, kind: kind.word().into(), required };
        let tool = |(Tool { name, parameters, body }, _)| wit::Tool {
            name,
            parameters: parameters.into_iter().map(parameter).collect(),
            body,
        };
        T::TOOLS().into_iter().map(tool).collect()
    }

    fn run(name: String, arguments: wit::Attributes) -> Outcome<wit::Attributes> {
        let (_, run) = T::TOOLS().into_iter().find(|(tool, _)| tool.name == name).ok_or("there is no such tool")?;
        run(&Imported, &Wit::lift(arguments)).map(Wit::lower)
    }
}
