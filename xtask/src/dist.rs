//! What users install: an archive, a Python wheel, and the crates of the SDK.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use crate::{cargo, release_binary, release_odbc, root, succeed, target_folder};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/eltra"),
    ("zsh", "share/zsh/site-functions/_eltra"),
    ("fish", "share/fish/vendor_completions.d/eltra.fish"),
];
const SDK: [&str; 6] = ["sql", "proto", "plugin", "connector", "project", "client"];

pub(crate) fn run() -> Result<()> {
    let (binary, folder, scratch) = (release_binary()?, target_folder().join("dist"), tempfile::tempdir()?);
    let (name, elsewhere) = (format!("eltra-{VERSION}-{ARCH}-{OS}"), scratch.path());
    let tree = folder.join(&name);
    let put = |path: &str| fs::create_dir_all(tree.join(path).with_file_name("")).map(|()| tree.join(path));
    for (built, path) in [(&binary, "bin/eltra"), (&release_odbc()?, "bin/eltra-connector-odbc")] {
        succeed(Command::new("strip").arg(built).arg("-o").arg(put(path)?))?;
    }
    for (shell, path) in COMPLETIONS {
        succeed(Command::new(&binary).args(["generate", "completions", shell]).stdout(File::create(put(path)?)?))?;
    }
    succeed(Command::new(&binary).args(["generate", "manual"]).arg(tree.join("share/man/man1")))?;
    for file in ["README.md", "CHANGELOG.md", "LICENSE"] {
        fs::copy(root().join(file), put(file)?)?;
    }
    let (archive, wheel) = (folder.join(format!("{name}.tar.gz")), wheel(&tree.join("bin/eltra"), &folder)?);
    succeed(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(&folder).arg(&name))?;
    fs::remove_dir_all(tree)?;

    succeed(Command::new("tar").arg("-xzf").arg(&archive).current_dir(elsewhere))?;
    run_sample(&elsewhere.join(name).join("bin/eltra"))?;
    succeed(Command::new("python3").args(["-m", "venv", "python"]).current_dir(elsewhere))?;
    succeed(Command::new(elsewhere.join("python/bin/pip")).args(["install", "--quiet", "--no-index"]).arg(&wheel))?;
    run_sample(&elsewhere.join("python/bin/eltra"))?;
    succeed(cargo("package --locked --allow-dirty").args(SDK.map(|name| format!("--package=eltra-{name}"))))?;
    println!("{}\n{}", archive.display(), wheel.display());
    Ok(())
}

/// On Linux, it asks for the C library that it was built with, or a later one.
fn wheel(binary: &Path, folder: &Path) -> Result<PathBuf> {
    let ask = "import platform, sysconfig; print(sysconfig.get_platform(), *platform.libc_ver())";
    let answer =
        String::from_utf8(Command::new("python3").args(["-c", ask]).output()?.stdout)?.replace(['-', '.'], "_");
    let tag = match answer.split_whitespace().collect::<Vec<_>>()[..] {
        [platform, "glibc", version] => platform.replace("linux", &format!("py3-none-manylinux_{version}")),
        [platform, ..] => format!("py3-none-{platform}"),
        [] => bail!("Python does not name its platform"),
    };
    let (path, info) = (folder.join(format!("eltra-{VERSION}-{tag}.whl")), format!("eltra-{VERSION}.dist-info"));
    let metadata = format!(
        "Metadata-Version: 2.4\nName: eltra\nVersion: {VERSION}\nLicense-Expression: {}\nDescription-Content-Type: text/markdown\n\n{}",
        env!("CARGO_PKG_LICENSE"),
        fs::read_to_string(root().join("README.md"))?
    );
    let mut files = vec![
        (format!("eltra-{VERSION}.data/scripts/eltra"), fs::read(binary)?),
        (format!("{info}/METADATA"), metadata.into()),
        (
            format!("{info}/WHEEL"),
            format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n").into(),
        ),
        (format!("{info}/licenses/LICENSE"), fs::read(root().join("LICENSE"))?),
    ];
    let line = |(name, bytes): &(String, Vec<u8>)| {
        format!("{name},sha256={},{}\n", BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)), bytes.len())
    };
    let record = files.iter().map(line).collect::<String>() + &format!("{info}/RECORD,,\n");
    files.push((format!("{info}/RECORD"), record.into()));
    let mut zip = zip::ZipWriter::new(File::create(&path)?);
    for (name, bytes) in files {
        zip.start_file(
            &name,
            SimpleFileOptions::default().unix_permissions(if name.contains("/scripts/") { 0o755 } else { 0o644 }),
        )?;
        zip.write_all(&bytes)?;
    }
    zip.finish()?;
    Ok(path)
}

fn run_sample(eltra: &Path) -> Result<()> {
    let project = tempfile::tempdir()?;
    succeed(Command::new(eltra).arg("init").current_dir(&project))?;
    let output = Command::new(eltra).args(["run", "clerks", "--json"]).current_dir(&project).output()?;
    let session: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    ensure!(session["status"] == "done" && session["inserts"] != 0, "{} gave {session}", eltra.display());
    Ok(())
}
