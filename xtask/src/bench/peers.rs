//! How each other tool is called, at its quickest. All give `None` unless peers take part.

use std::fs;

use anyhow::Result;
use walkdir::WalkDir;

use super::contender::Contender;
use super::data::LINEITEM;
use super::stage::Bench;
use crate::root;

/// It may give rows in any order, which is its quickest.
const RUN_DUCKDB: &str = "import duckdb, glob, sys; \
    db = duckdb.connect(config={'autoinstall_known_extensions': False, 'preserve_insertion_order': False}); \
    files = glob.glob(f'{duckdb.__path__[0]}_extension_*/extensions/*/*.duckdb_extension'); \
    [db.load_extension(file) for file in files if 'excel' not in file or 'xlsx' in sys.argv[1]]; \
    db.execute(sys.argv[1])";

impl Bench {
    pub(super) fn ingestr(&self, source: &str, from: &str, to: &str, more: &[&str]) -> Option<Contender> {
        self.ingest(source, from, (&format!("{}?sslmode=disable", self.target), &format!("public.{to}")), more)
    }

    pub(super) fn ingest(
        &self,
        source: &str,
        from: &str,
        (target, to): (&str, &str),
        more: &[&str],
    ) -> Option<Contender> {
        let quiet = ["ingest", "--yes", "--progress", "log", "--no-load-timestamp"];
        let places = ["--source-uri", source, "--source-table", from, "--dest-uri", target, "--dest-table", to];
        Some(Contender::new("ingestr", &self.peer("ingestr", "ingestr")?, [&quiet[..], &places, more].concat()))
    }

    /// The database at the URL is `pg` to the statement.
    pub(super) fn duckdb(&self, url: &str, statement: &str) -> Option<Contender> {
        let script = format!("attach '{url}' as pg (type postgres); {statement}");
        Some(Contender::new("DuckDB", &self.peer("duckdb", "python")?, ["-c", RUN_DUCKDB, &script]))
    }

    /// Moves `lineitem` from a CSV or a database to a folder or to PostgreSQL.
    pub(super) fn dlt(&self, from: &str, to: &str) -> Option<Contender> {
        let script = root().join("xtask/peers/run_dlt.py").display().to_string();
        Some(self.python(&[&script, from, to, &self.scratch("dlt"), LINEITEM])?.named("dlt"))
    }

    /// With dlt's packages.
    pub(super) fn python(&self, arguments: &[&str]) -> Option<Contender> {
        let arguments = arguments.iter().map(|argument| argument.replace("postgres://", "postgresql://"));
        Some(Contender::new("Python", &self.peer("dlt", "python")?, arguments))
    }

    /// `source` is its own options for one.
    pub(super) fn sling_into_target(&self, source: &[&str], mode: &str) -> Option<Contender> {
        let target = format!("{}?sslmode=disable", self.target);
        self.sling(&[source, &["--tgt-conn", &target, "--tgt-object", "public.lineitem", "--mode", mode]].concat())
    }

    pub(super) fn sling(&self, arguments: &[&str]) -> Option<Contender> {
        // Its Python wrapper would only add to its time.
        let mut files = WalkDir::new(self.peer("sling", "../lib")?).into_iter().flatten();
        let program = files.find(|file| file.file_name() == "sling-linux-amd64")?;
        Some(Contender::new("sling", program.path(), [&["run"], arguments].concat()))
    }

    /// With a project of these files, whose models are tables of the target.
    pub(super) fn dbt(&self, files: &[(String, String)], arguments: &[&str]) -> Result<Option<Contender>> {
        let (Some(program), folder) = (self.peer("dbt", "dbt"), self.scratch("dbt")) else { return Ok(None) };
        fs::remove_dir_all(&folder).ok();
        let url = url::Url::parse(&self.target)?;
        let (user, password, port) =
            (url.username(), url.password().unwrap_or_default(), url.port().unwrap_or_default());
        let output = format!(
            "type: postgres, host: 127.0.0.1, port: {port}, user: {user}, password: '{password}', dbname: target, schema: public, threads: 4"
        );
        self.write("dbt/profiles.yml", &format!("bench: {{target: own, outputs: {{own: {{{output}}}}}}}"))?;
        self.write("dbt/dbt_project.yml", "{name: bench, profile: bench, models: {+materialized: table}}")?;
        files.iter().try_for_each(|(path, text)| self.write(&format!("dbt/{path}"), text))?;
        Ok(Some(Contender::new(
            "dbt",
            &program,
            [arguments, &["--quiet", "--project-dir", &folder, "--profiles-dir", &folder]].concat(),
        )))
    }
}
