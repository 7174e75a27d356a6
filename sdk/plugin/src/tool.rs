//! Write a tool as a plain Rust function from its arguments, which acts through the [`Host`].
//!
//! ```
//! use eltra_plugin::tool::{Host, Kind, Outcome, Tool};
//! use eltra_plugin::{Attributes, attributes, export_tools};
//!
//! fn touch(host: &dyn Host, arguments: &Attributes) -> Outcome {
//!     host.call("files.write", attributes!["path" => arguments.text("FILE"), "append" => Some(true)])
//! }
//!
//! export_tools![(Tool::new("Touch").required(Kind::Path, &["FILE"]), touch)];
//! ```

use crate::Attributes;
use crate::module::words;

/// An answer may have `rows`, a number, and a `remark` for the log. An error is in words for the author.
pub type Outcome<T = Attributes> = Result<T, String>;

pub type Runner = fn(&dyn Host, &Attributes) -> Outcome;

pub trait Host {
    fn call(&self, capability: &str, arguments: Attributes) -> Outcome;
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The parameter that the text below the command line is given as.
    pub body: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: Kind,
    pub required: bool,
}

words!(Kind {
    Text = "text",
    /// Text in which no variable has put `..` or a wildcard.
    Path = "path",
    /// A path that may be given several times. It arrives as a list.
    Paths = "paths",
    Switch = "switch",
    /// Whole, and not negative.
    Number = "number",
    /// SQL or a shell command, with its variables still as references, for the host to resolve.
    Code = "code",
    /// A reference to a secret, which only the host can resolve.
    Secret = "secret",
});

impl Tool {
    /// As a parameter's name, it stands for every one with a dot, as in `-PROJECT.NAME=value`.
    pub const VARIABLES: &str = "PROJECT.NAME";

    pub fn new(name: &str) -> Self {
        Self { name: name.into(), parameters: Vec::new(), body: None }
    }

    pub fn required(self, kind: Kind, names: &[&str]) -> Self {
        self.with(kind, names, true)
    }

    pub fn optional(self, kind: Kind, names: &[&str]) -> Self {
        self.with(kind, names, false)
    }

    pub fn body(self, parameter: &str) -> Self {
        Self { body: Some(parameter.into()), ..self }
    }

    fn with(mut self, kind: Kind, names: &[&str], required: bool) -> Self {
        self.parameters.extend(names.iter().map(|name| Parameter { name: (*name).into(), kind, required }));
        self
    }
}

/// Builds [`Attributes`] from keys and options, leaving out those that are `None`.
#[macro_export]
macro_rules! attributes {
    ($($key:literal => $value:expr),* $(,)?) => { $crate::Attributes::default()$(.with($key, $value))* };
}

/// Makes the crate a plugin that holds these pairs of a [`Tool`] and its [`Runner`].
#[macro_export]
macro_rules! export_tools {
    ($(($tool:expr, $runner:expr)),* $(,)?) => {
        $crate::export_tools![in vec![$(($tool, $runner)),*]];
    };
    (in $all:expr) => {
        pub fn tools() -> Vec<($crate::tool::Tool, $crate::tool::Runner)> {
            $all
        }

        #[cfg(target_family = "wasm")]
        const _: () = {
            struct Exported;

            impl $crate::tool_guest::Toolbox for Exported {
                const TOOLS: fn() -> Vec<($crate::tool::Tool, $crate::tool::Runner)> = tools;
            }

            $crate::tool_guest::export_toolbox!(Exported with_types_in $crate::tool_guest);
        };
    };
}
