//! Trino, as a coordinator that does no work and a worker, with the catalogs `iceberg` and `hive`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::client::{Row, fetch};
use crate::process::{Process, free_port, installed};
use crate::{Purpose, Seaweed};

const JAVA: [&str; 4] =
    ["-Xmx3G", "-XX:+UseSerialGC", "-Djdk.attach.allowAttachSelf=true", "-Duser.timezone=Asia/Kathmandu"];
/// It starts far sooner without the optimising compiler.
const FOR_TESTS: &str = "-XX:TieredStopAtLevel=1";

/// So that one case can set up its tables on any engine. Each is a pattern, and what Trino has in its place.
const RESPELLINGS: [(&str, &str); 7] = [
    (r" primary key| check \([^()]*\)", ""),
    (r"\be\$_", "e__"),
    (r"\bchar\(\d+\)", "varchar"),
    (r"\bsmallint\b", "integer"),
    (r"\btimestamp null\b", "timestamp"),
    (r"'\d{4}-\d\d-\d\d'", "date $0"),
    (r"'\d{4}-\d\d-\d\d \d\d:[^']*'", "timestamp $0"),
];

pub struct Trino {
    worker: Process,
    _coordinator: Process,
    data: TempDir,
    port: u16,
}

impl Trino {
    pub const PROGRAM: &str = "trino-server";

    /// Its Hive catalog can also read from `storage`.
    pub fn start(purpose: Purpose, storage: Option<&Seaweed>) -> Result<Self> {
        let (data, port) = (tempfile::tempdir()?, free_port()?);
        let place = format!("file://{}", data.path().display());
        let iceberg =
            format!("iceberg.catalog.type=TESTING_FILE_METASTORE\nhive.metastore.catalog.dir={place}/iceberg");
        let mut hive = format!("hive.metastore=file\nhive.metastore.catalog.dir={place}/hive\nhive.security=allow-all");
        if let Some(Seaweed { endpoint, .. }) = storage {
            let (key, secret) = (Seaweed::KEY, Seaweed::SECRET);
            hive += &format!("\nhive.s3.endpoint={endpoint}\nhive.s3.path-style-access=true\nhive.s3.region=us-east-1");
            hive += &format!("\nhive.s3.aws-access-key={key}\nhive.s3.aws-secret-key={secret}");
        }
        let catalogs = [("iceberg", iceberg), ("hive", hive)];
        let (mut coordinator, mut worker) = (Process::new()?, Process::new()?);
        let role = format!("coordinator=true\nnode-scheduler.include-coordinator=false\nhttp-server.http.port={port}");
        coordinator.serve_until(&mut node(&coordinator, purpose, port, &role, &catalogs)?, Signal::KILL, || Ok(()))?;
        let role = format!("coordinator=false\nhttp-server.http.port={}", free_port()?);
        worker.serve_until(&mut node(&worker, purpose, port, &role, &catalogs)?, Signal::KILL, || {
            let nodes =
                crate::query(&url(port, "default"), "select 1 from system.runtime.nodes where state = 'active'")?;
            ensure!(nodes.len() == 2, "the worker has not joined");
            Ok(())
        })?;
        Ok(Self { worker, _coordinator: coordinator, data, port })
    }

    /// Gives the URL of a new schema, with a folder for staging.
    pub fn create_database(&self, name: &str) -> Result<String> {
        crate::query(&url(self.port, "default"), &format!("create schema {name}"))?;
        Ok(format!("{}?staging={}", url(self.port, name), self.data.path().join("staging").join(name).display()))
    }

    /// The id of its process.
    pub fn worker(&self) -> Option<u32> {
        self.worker.id()
    }
}

fn node(
    process: &Process,
    purpose: Purpose,
    port: u16,
    role: &str,
    catalogs: &[(&str, String)],
) -> Result<std::process::Command> {
    let launcher = installed(Trino::PROGRAM)?;
    let home: PathBuf = launcher.with_file_name("../opt/trino-server");
    fs::create_dir_all(process.path("etc/catalog")).and(fs::create_dir(process.path("plugin")))?;
    for (name, properties) in catalogs {
        symlink(home.join("plugin").join(name), process.path("plugin").join(name))?;
        process.write(&format!("etc/catalog/{name}.properties"), &format!("connector.name={name}\n{properties}"))?;
    }
    let place = "node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1";
    let patience =
        "query.remote-task.max-error-duration=15s\nquery.max-history=1000\nquery-manager.required-workers-max-wait=5s";
    process.write(
        "etc/config.properties",
        &format!("{role}\n{place}\n{patience}\ndiscovery.uri=http://127.0.0.1:{port}"),
    )?;
    let mut serve = process.own_command(&launcher.with_file_name("java"))?;
    serve.args(JAVA).args((purpose == Purpose::Tests).then_some(FOR_TESTS)).env("AWS_EC2_METADATA_DISABLED", "true");
    serve.args(["-Dconfig=etc/config.properties", "-cp"]).arg(home.join("lib/*")).arg("io.trino.server.TrinoServer");
    Ok(serve)
}

fn url(port: u16, schema: &str) -> String {
    format!("trino://tester@127.0.0.1:{port}/iceberg/{schema}")
}

pub(crate) async fn query(url: &str, sql: &str) -> Result<Vec<Row>> {
    let url = reqwest::Url::parse(url)?;
    let (schema, port) = (url.path().rsplit('/').next().unwrap_or_default(), url.port().context("there is no port")?);
    let respell = |sql: String, (pattern, own): &(&str, &str)| Ok(Regex::new(pattern)?.replace_all(&sql, *own).into());
    let (sql, mut rows): (Result<String>, _) = (RESPELLINGS.iter().try_fold(sql.into(), respell), Vec::new());
    let headers = [
        ("User", "tester"),
        ("Catalog", "iceberg"),
        ("Schema", schema),
        ("Time-Zone", "UTC"),
        ("Client-Capabilities", "PARAMETRIC_DATETIME"),
    ];
    let with_headers = |request| {
        headers.iter().fold(request, |request: reqwest::RequestBuilder, (name, value)| {
            request.header(format!("X-Trino-{name}"), *value)
        })
    };
    for statement in Regex::new("(?:'[^']*'|[^;'])+")?.find_iter(&sql?).map(|found| found.as_str().trim()) {
        let mut body = fetch(|http| {
            with_headers(http.post(format!("http://127.0.0.1:{port}/v1/statement")).body(statement.to_owned()))
        })
        .await?;
        loop {
            let page: Value = serde_json::from_slice(&body)?;
            if let Some(message) = page["error"]["message"].as_str() {
                bail!("{message}");
            }
            let data = page["data"].as_array().filter(|_| page["updateType"].is_null());
            rows.extend(
                data.into_iter().flatten().filter_map(|row| Some(row.as_array()?.iter().map(text).collect::<Row>())),
            );
            let Some(next) = page["nextUri"].as_str() else { break };
            body = fetch(|http| with_headers(http.get(next))).await?;
        }
    }
    Ok(rows)
}

fn text(value: &Value) -> Option<String> {
    let text = value.as_str().map(|text| text.strip_suffix(".000000").unwrap_or(text).into());
    text.or_else(|| (!value.is_null()).then(|| value.to_string()))
}
