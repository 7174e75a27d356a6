//! A plugin that holds tools.

use eltra_plugin::Attributes;
use eltra_plugin::tool::{Kind, Outcome, Parameter, Tool};
use tokio::sync::{mpsc, oneshot};
use wasmtime::component::Component;
use wasmtime::{Store, StoreContextMut};

use self::bindings::exports::eltra::plugin::tools as wit;
use crate::guest::Guest;
use crate::{Error, Limits, Sandbox, crash, new_store};

mod bindings {
    wasmtime::component::bindgen!({ path: "../../sdk/plugin/wit", world: "toolbox", exports: { default: async } });
}
eltra_plugin::wit_conversions!(bindings::eltra::plugin::types);

const HOST: &str = "eltra:plugin/host@0.1.0";

/// A capability, its arguments, and where the answer goes.
pub(crate) type Call = (String, Attributes, oneshot::Sender<Outcome>);

pub struct Toolbox {
    pub tools: Vec<Tool>,
    code: bindings::ToolboxPre<Guest>,
    limits: Limits,
}

impl Sandbox {
    /// As [`Sandbox::load`].
    pub async fn load_tools(&self, wasm: &[u8]) -> Result<Toolbox, Error> {
        let link = || {
            let mut linker = self.linker.clone();
            let call = |store: StoreContextMut<'_, Guest>, (capability, arguments): (String, wit::Attributes)| {
                (store.data().host.clone(), capability, Attributes::lift(arguments))
            };
            linker.instance(HOST)?.func_wrap_async("call", move |store, parameters| {
                let (host, capability, arguments) = call(store, parameters);
                Box::new(async move {
                    let (sender, answer) = oneshot::channel();
                    let host = host.ok_or_else(|| wasmtime::format_err!("it has no host to call"))?;
                    host.send((capability, arguments, sender)).await.ok();
                    Ok((answer.await?.map(Wit::lower),))
                })
            })?;
            bindings::ToolboxPre::new(linker.instantiate_pre(&Component::from_binary(linker.engine(), wasm)?)?)
        };
        let code = link().map_err(|error| Error::Invalid(error.root_cause().to_string()))?;
        let toolbox = Toolbox { tools: Vec::new(), code, limits: self.limits };
        let describe = async |tools: &wit::Guest, store: &mut Store<Guest>| tools.call_describe(store).await;
        let tools = toolbox.call(describe, async |_, _| Err("no tool is running".into())).await?;
        Ok(Toolbox { tools: tools.into_iter().map(lift_tool).collect::<Result<_, _>>()?, ..toolbox })
    }
}

impl Toolbox {
    /// `serve` answers its calls of the host. The inner error is the tool's own word.
    pub async fn run(
        &self,
        tool: &str,
        arguments: Attributes,
        serve: impl AsyncFnMut(String, Attributes) -> Outcome,
    ) -> Result<Outcome, Error> {
        let arguments = arguments.lower();
        let run = async |tools: &wit::Guest, store: &mut Store<Guest>| tools.call_run(store, tool, &arguments).await;
        Ok(self.call(run, serve).await?.map(Wit::lift))
    }

    /// The limit on time is from one call of the host to the next, since the host may wait for hours on a tool's behalf.
    async fn call<T>(
        &self,
        call: impl AsyncFnOnce(&wit::Guest, &mut Store<Guest>) -> wasmtime::Result<T>,
        mut serve: impl AsyncFnMut(String, Attributes) -> Outcome,
    ) -> Result<T, Error> {
        let (mut store, (host, mut calls)) = (new_store(self.code.engine(), self.limits), mpsc::channel(1));
        store.data_mut().host = Some(host);
        let mut guest = Box::pin(async {
            let instance = self.code.instantiate_async(&mut store).await?;
            call(instance.eltra_plugin_tools(), &mut store).await
        });
        let outcome = loop {
            tokio::select! {
                outcome = &mut guest => break outcome,
                Some((capability, arguments, answer)) = calls.recv() => drop(answer.send(serve(capability, arguments).await)),
                () = tokio::time::sleep(self.limits.time) => return Err(Error::Deadline(self.limits.time)),
            }
        };
        drop(guest);
        outcome.map_err(|error| crash(&error, &store, self.limits))
    }
}

fn lift_tool(wit::Tool { name, parameters, body }: wit::Tool) -> Result<Tool, Error> {
    let parameter = |wit::Parameter { name, kind, required }| {
        let unknown = || Error::Invalid(format!("it has a parameter of the unknown kind `{kind}`"));
        Ok(Parameter { name, kind: Kind::from_word(&kind).ok_or_else(unknown)?, required })
    };
    Ok(Tool { name, parameters: parameters.into_iter().map(parameter).collect::<Result<_, Error>>()?, body })
}
