//! `OdiOSCommand`

use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes};

pub(crate) fn run(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let request = attributes![
        "command" => arguments.text("COMMAND"),
        "folder" => arguments.text("WORKING_DIR"),
        "output" => arguments.text("OUT_FILE"),
        "errors" => arguments.text("ERR_FILE"),
        "append" => Some(!arguments.is_off("FILE_APPEND")),
        "wait" => Some(!arguments.is_off("SYNCHRONOUS")),
    ];
    host.call("process.run", request)
}
