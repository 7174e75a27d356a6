//! `eltra import odi`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use eltra_odi::{Import, Report, Status};
use eltra_plugins::Request;
use eltra_project::{Diagnostic, Faults, Project};

use super::{Outcome, init, standard_plugins, with_project};
use crate::arguments::{Assignments, Global};
use crate::output;

const REPORT: &str = "import-report";

/// The project is made beside its folder, and gets that name only when it is whole.
pub(super) async fn odi(global: &Global, paths: &[PathBuf], folder: &Path) -> Outcome {
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        let fault = Diagnostic::invalid("exists", format!("{} is already there", folder.display()));
        return Err(fault.with_fix("name a folder that is new or empty").into());
    }
    let Import { files, plugins, mut report } = eltra_odi::import(paths)?;
    let unwritable = |error| Diagnostic::failed("output", format!("cannot write {}: {error}", folder.display()));
    let whole = std::path::absolute(folder).map_err(unwritable)?;
    let parent = whole.parent().unwrap_or(&whole);
    let draft = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent)).map_err(unwritable)?;
    let root = draft.path().join("project");
    files.iter().try_for_each(|(path, text)| init::create(&root.join(path), text)).map_err(unwritable)?;
    super::generate::write_schemas(&root)?;

    for plugin in plugins {
        if let Err(faults) = install(&root, &plugin).await {
            faults.0.iter().for_each(|fault| {
                blame(&mut report, Some(&format!("{plugin}/plugin.toml")), &fault.clone().unplaced())
            });
        }
    }
    for fault in check(&root).await.0.iter().filter(|fault| fault.code != "unconverted") {
        blame(&mut report, fault.file(), fault);
    }
    let json = serde_json::to_string_pretty(&report).expect("a report holds only text and counts");
    for (extension, text) in [("md", report.markdown()), ("json", json + "\n")] {
        init::create(&root.join(REPORT).with_extension(extension), &text).map_err(unwritable)?;
    }
    move_into_place(&root, &whole).map_err(unwritable)?;

    if let Some(first) = report.passed_over.iter().find(|path| path.ends_with(".xml")) {
        output::warn(&Diagnostic::invalid("export", format!("{first} is no export; the report lists all such files")));
    }
    if global.json {
        output::print_json(&report)?;
    } else {
        let [plain, noted, refused] =
            [Status::Converted, Status::Noted, Status::NeedsPerson].map(|status| report.count(status));
        let page = folder.join(REPORT).with_extension("md");
        output::print(format!(
            "{plain} converted, {noted} converted with a note, {refused} in need of a person: see {}\n",
            page.display()
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// An empty folder is kept, since a shell may be in it.
fn move_into_place(draft: &Path, folder: &Path) -> std::io::Result<()> {
    if !folder.exists() {
        return fs::rename(draft, folder);
    }
    draft
        .read_dir()?
        .try_for_each(|entry| entry.and_then(|entry| fs::rename(entry.path(), folder.join(entry.file_name()))))
}

/// With no grant, which is the user's to give.
async fn install(root: &Path, folder: &str) -> Result<(), Faults> {
    let (standard, project) = (standard_plugins()?, Project::open(root.into())?);
    let (_, bytes) = eltra_plugins::build(&root.join(folder), &standard)?;
    let built = root.with_file_name("built.wasm");
    eltra_project::save(&built, &bytes)?;
    let request = Request { source: &built.to_string_lossy(), allowed: &[], digest: None };
    standard.of_project(&project).install(&project.settings, request).await?;
    Ok(())
}

async fn check(root: &Path) -> Faults {
    let checked = async {
        with_project(Project::open(root.into())?, None, &Assignments::default(), async |engine, _| {
            Ok(engine.check(false).await)
        })
        .await
    };
    checked.await.unwrap_or_else(|faults| faults)
}

fn blame(report: &mut Report, file: Option<&str>, fault: &Diagnostic) {
    let mut writers =
        report.objects.iter_mut().filter(|entry| entry.files.iter().any(|own| Some(own.as_str()) == file));
    match (writers.next(), writers.next()) {
        (Some(only), None) => only.refuse(fault.to_string()),
        _ => report.faults.push(fault.to_string()),
    }
}
