//! Makes a plugin's file from its folder.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use eltra_project::plugin::{Body, PluginSource, Recipe};
use eltra_project::{Diagnostic, Faults, Grant, Located};
use wit_component::ComponentEncoder;

use crate::library::modern;
use crate::package::{LABEL, with_section};
use crate::{Library, Result, failed, scaffold};

/// What stands at the start of the interpreter's room for a recipe. Spaces fill the rest.
const MARK: &[u8] = b"eltra: room for a recipe";
const WASM_TARGET: &str = "wasm32-unknown-unknown";

/// By the start of a standard tool's name, what it cannot do without.
const NEEDS: [(&str, &[&str]); 16] = [
    ("odioscommand", &["process"]),
    ("odisendmail", &["mail"]),
    ("odisftp", &["sftp", Grant::ANY_FILES]),
    ("odifile", &[Grant::ANY_FILES]),
    ("odioutfile", &[Grant::ANY_FILES]),
    ("odimkdir", &[Grant::ANY_FILES]),
    ("odizip", &[Grant::ANY_FILES]),
    ("odiunzip", &[Grant::ANY_FILES]),
    ("odisqlunload", &[Grant::ANY_FILES]),
    ("odicheckreport", &["sessions", Grant::ANY_FILES]),
    ("odistart", &["sessions"]),
    ("odiwaitforchild", &["sessions"]),
    ("odigenerate", &["sessions"]),
    ("odipurge", &["sessions"]),
    ("odiexportscen", &["sessions", Grant::ANY_FILES]),
    ("odiimportscen", &["sessions", Grant::ANY_FILES]),
];

/// Gives the plugin's name too.
pub fn build(folder: &Path, library: &Library) -> Result<(String, Vec<u8>), Faults> {
    let PluginSource { mut label, body } = PluginSource::read(folder)?;
    let component = match &body {
        Body::Template(recipe) => {
            for needed in needs(recipe) {
                let is_new = !label.asks.iter().any(|asked| asked.covers(&needed));
                label.asks.extend(is_new.then_some(needed));
            }
            pack(recipe, library.blank_template())?
        }
        Body::File(source) => compile(folder, source).map_err(|fault| fault.or_at(&source.span))?,
    };
    let text = serde_json::to_vec(&label).expect("a label holds only text");
    Ok((label.name, with_section(component, LABEL, &text)))
}

fn needs(recipe: &Recipe) -> Vec<Grant> {
    let lines = recipe.tasks.iter().filter(|task| task.action == "tool");
    let words = lines
        .flat_map(|task| task.text.split(|letter: char| !letter.is_alphanumeric()))
        .map(|word| modern(word).to_lowercase());
    let of_tools =
        words.filter_map(|word| NEEDS.iter().find(|(start, _)| word.starts_with(start))).flat_map(|(_, needs)| *needs);
    of_tools
        .flat_map(|need| need.parse())
        .chain(recipe.tasks.iter().filter_map(|task| task.on.clone().map(Grant::Sql)))
        .collect()
}

fn pack(recipe: &Recipe, interpreter: &[u8]) -> Result<Vec<u8>> {
    let (text, mut component) = (serde_json::to_vec(recipe).expect("a recipe holds only text"), interpreter.to_vec());
    let start =
        memchr::memmem::find(interpreter, MARK).ok_or_else(|| failed("the interpreter has no room for a recipe"))?;
    let room = MARK.len() + interpreter[start + MARK.len()..].iter().take_while(|byte| **byte == b' ').count();
    // What follows the room could start with a space too.
    let room = 1 << room.ilog2();
    if text.len() > room {
        return Err(Diagnostic::invalid(
            "plugin",
            format!("the tasks take more than the {} KiB that a template may have", room >> 10),
        ));
    }
    component[start..][..text.len()].copy_from_slice(&text);
    Ok(component)
}

fn compile(folder: &Path, source: &Located<String>) -> Result<Vec<u8>> {
    let path = std::path::absolute(folder.join(&source.value)).unwrap_or_default();
    if !path.is_file() {
        return Err(Diagnostic::invalid("unreadable", format!("there is no {}", folder.join(&source.value).display())));
    }
    let wasm = match path.extension().and_then(|extension| extension.to_str()) {
        Some("toml") => compile_rust(&path)?,
        Some("py") => compile_python(&path)?,
        Some("wasm") => crate::read(&path)?,
        _ => return Err(Diagnostic::invalid("plugin", "`source` must be a Cargo.toml, a .py file or a .wasm file")),
    };
    if wasmparser::Parser::is_component(&wasm) {
        return Ok(wasm);
    }
    let encoded = ComponentEncoder::default().module(&wasm).and_then(|encoder| encoder.validate(true).encode());
    encoded.map_err(|error| failed(format!("cannot make a component of it: {error:#}")))
}

fn compile_rust(manifest: &Path) -> Result<Vec<u8>> {
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--quiet", "--release", "--target", WASM_TARGET, "--message-format=json-render-diagnostics"]);
    let report = run(cargo.current_dir(manifest.parent().unwrap_or(manifest)), "install Rust, from https://rustup.rs")
        .map_err(|fault| {
            fault.with_note(format!("it needs the target that `rustup target add {WASM_TARGET}` installs"))
        })?;
    let messages = serde_json::Deserializer::from_slice(&report).into_iter::<serde_json::Value>().flatten();
    let files = messages.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    let built = files.filter_map(|file| file.as_str().filter(|file| file.ends_with(".wasm")).map(String::from)).last();
    crate::read(
        built
            .ok_or_else(|| failed("the crate builds no Wasm").with_fix("give its `[lib]` `crate-type = [\"cdylib\"]`"))?
            .as_ref(),
    )
}

/// The world goes by the classes that the module has.
fn compile_python(module: &Path) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir().map_err(|error| failed(error.to_string()))?;
    let (wit, built) = (scratch.path().join("plugin.wit"), scratch.path().join("plugin.wasm"));
    eltra_project::save(&wit, scaffold::wit().as_bytes())?;
    let text = String::from_utf8_lossy(&crate::read(module)?).into_owned();
    let world = match ["class KnowledgeModules", "class Tools"].map(|class| text.contains(class)) {
        [true, true] => "workshop",
        [false, true] => "toolbox",
        [_, false] => "planner",
    };
    let mut command = Command::new("componentize-py");
    command.current_dir(module.parent().unwrap_or(module)).arg("--quiet").arg("--wit-path").arg(wit).args([
        "--world",
        world,
        "componentize",
    ]);
    run(
        command.arg(module.file_stem().unwrap_or_default()).arg("--output").arg(&built),
        "pip install componentize-py",
    )?;
    crate::read(&built)
}

/// Gives its output. Its errors go to the user as they are.
fn run(command: &mut Command, how_to_install: &str) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    match command.stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(failed(format!("{program} ended with {}", output.status))),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(failed(format!("{program} is not on the path")).with_fix(how_to_install))
        }
        Err(error) => Err(failed(format!("cannot run {program}: {error}"))),
    }
}
