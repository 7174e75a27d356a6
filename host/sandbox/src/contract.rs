//! The host's side of the WIT. Nothing that a plugin sends is trusted to be well formed.

use eltra_plugin::{
    Attribute, Attributes, Failure, Kind, Manifest, Mapping, Module, OptionKind, OptionSpec, Phase, Task,
};
use eltra_sql::Sql;
use exports::eltra::plugin::knowledge_modules as wit;

use crate::{Error, MOST_TASKS};

wasmtime::component::bindgen!({ path: "../../sdk/plugin/wit", world: "planner", exports: { default: async } });
eltra_plugin::wit_conversions!(eltra::plugin::types);

/// Bytes of a text that a person is to read.
const LONGEST_MESSAGE: usize = 16 << 10;

pub(crate) fn shortened(text: String) -> String {
    if text.len() > LONGEST_MESSAGE {
        format!("{}…", &text[..text.floor_char_boundary(LONGEST_MESSAGE)])
    } else {
        text
    }
}

pub(crate) fn lift_manifest(manifest: wit::Manifest) -> Result<Manifest, Error> {
    let unknown = |what: &str, word: &str| Error::Invalid(format!("it has {what} of the unknown kind `{word}`"));
    let option = |wit::OptionSpec { name, kind, default, description }| {
        let kind = OptionKind::from_word(&kind).ok_or_else(|| unknown("an option", &kind))?;
        Ok(OptionSpec { name, kind, default: default.map(Attribute::lift), description })
    };
    let module = |wit::Module { name, kind, description, options, attributes }| {
        let kind = Kind::from_word(&kind).ok_or_else(|| unknown("a module", &kind))?;
        let options = options.into_iter().map(option).collect::<Result<_, Error>>()?;
        Ok(Module { options, ..Module::from_attributes(name, kind, description, &Attributes::lift(attributes)) })
    };
    let modules = manifest.modules.into_iter().map(module).collect::<Result<_, Error>>()?;
    Ok(Manifest { name: manifest.name, version: manifest.version, modules })
}

pub(crate) fn lower_request(module: &str, mapping: Mapping) -> wit::Request {
    wit::Request {
        module: module.into(),
        attributes: mapping.attributes().lower(),
        technology: mapping.technology.facts.into_iter().collect(),
        options: mapping.options.lower(),
        columns: mapping.flow.columns.lower(),
        query: mapping.flow.query.map(Sql::lower),
        target: mapping.target.lower(),
    }
}

pub(crate) fn lift_answer(answer: Result<Vec<wit::Task>, wit::Failure>) -> Result<Result<Vec<Task>, Failure>, Error> {
    match answer {
        Ok(tasks) if tasks.len() > MOST_TASKS => Err(Error::Flood(format!("{MOST_TASKS} tasks"))),
        Ok(tasks) => tasks.into_iter().map(lift_task).collect::<Result<_, _>>().map(Ok),
        Err(failure) => Ok(Err(Failure::from_attributes(shortened(failure.message), &Wit::lift(failure.attributes)))),
    }
}

fn lift_task(task: wit::Task) -> Result<Task, Error> {
    let phase = match task.phase {
        wit::Phase::Prepare => Phase::Prepare,
        wit::Phase::Check => Phase::Check,
        wit::Phase::Apply => Phase::Apply,
        wit::Phase::AfterCommit => Phase::AfterCommit,
        wit::Phase::CleanUp => Phase::CleanUp,
    };
    let name = shortened(task.name);
    let invalid = Error::Invalid(shortened(format!("its task `{name}` is not a valid `{}`", task.action)));
    Task::from_attributes(name, phase, &task.action, &Wit::lift(task.attributes)).ok_or(invalid)
}
