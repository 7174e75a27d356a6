//! The host's side of the WIT for tools.

use eltra_plugin::Attributes;
use eltra_plugin::tool::{Kind, Outcome, Parameter, Tool};
use tokio::sync::oneshot;
use wasmtime::component::{Instance, Linker};
use wasmtime::{Store, StoreContextMut};

pub(crate) use self::bindings::Toolbox;
use self::bindings::exports::eltra::plugin::tools as wit;
use crate::contract::shortened;
use crate::guest::Guest;
use crate::{Error, Plugin};

mod bindings {
    wasmtime::component::bindgen!({ path: "../../sdk/plugin/wit", world: "toolbox", exports: { default: async } });
}
eltra_plugin::wit_conversions!(bindings::eltra::plugin::types);

const HOST: &str = "eltra:plugin/host@0.1.0";

/// A capability, its arguments, and where the answer goes.
pub(crate) type Call = (String, Attributes, oneshot::Sender<Outcome>);

pub(crate) fn link_host(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.instance(HOST)?.func_wrap_async(
        "call",
        |store: StoreContextMut<'_, Guest>, (capability, arguments): (String, wit::Attributes)| {
            let host = store.data().host.clone();
            Box::new(async move {
                let (sender, answer) = oneshot::channel();
                let host = host.ok_or_else(|| wasmtime::format_err!("it has no host to call"))?;
                host.send((capability, Attributes::lift(arguments), sender)).await.ok();
                Ok((answer.await?.map(Wit::lower),))
            })
        },
    )
}

impl Plugin {
    /// `serve` answers the tool's calls of the host. The inner error is the tool's own word.
    pub async fn run(
        &self,
        tool: &str,
        arguments: Attributes,
        serve: impl AsyncFnMut(String, Attributes) -> Outcome,
    ) -> Result<Outcome, Error> {
        let arguments = arguments.lower();
        let run = async |instance: &Instance, store: &mut Store<Guest>| {
            Toolbox::new(&mut *store, instance)?.eltra_plugin_tools().call_run(store, tool, &arguments).await
        };
        Ok(self.call(run, serve).await?.map(Wit::lift).map_err(shortened))
    }
}

pub(crate) fn lift_tools(tools: Vec<wit::Tool>) -> Result<Vec<Tool>, Error> {
    let parameter = |wit::Parameter { name, kind, required }| {
        let unknown =
            || Error::Invalid(format!("it has a parameter of the unknown kind `{}`", shortened(kind.clone())));
        Ok(Parameter { name, kind: Kind::from_word(&kind).ok_or_else(unknown)?, required })
    };
    let tool = |wit::Tool { name, parameters, body }| {
        Ok(Tool { name, parameters: parameters.into_iter().map(parameter).collect::<Result<_, Error>>()?, body })
    };
    tools.into_iter().map(tool).collect()
}
