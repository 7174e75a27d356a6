//! SeaweedFS, as S3.

use anyhow::Result;
use rustix::process::Signal;
use serde_json::json;

use crate::client::{fetch, runtime};
use crate::process::{Process, free_port, installed};

pub struct Seaweed {
    _process: Process,
    pub endpoint: String,
    /// Its files by plain HTTP, with no login: the bucket's URL there.
    pub files: String,
}

impl Seaweed {
    pub const PROGRAM: &str = "weed";
    pub const BUCKET: &str = "lake";
    pub const KEY: &str = "tester";
    pub const SECRET: &str = "hush/hush+1";

    pub fn start() -> Result<Self> {
        let mut process = Process::new()?;
        let credentials = [json!({ "accessKey": Self::KEY, "secretKey": Self::SECRET })];
        let identities = [json!({ "name": Self::KEY, "credentials": credentials, "actions": ["Admin"] })];
        process.write("s3.json", &json!({ "identities": identities }).to_string())?;
        let mut serve = process.own_command(&installed(Self::PROGRAM)?)?;
        serve.args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
        ]);
        serve.args([
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=100",
            "-master.raftHashicorp",
        ]);
        let mut urls = Vec::new();
        for part in ["s3", "filer", "master", "volume"] {
            let port = free_port()?;
            serve.args([format!("-{part}.port={port}"), format!("-{part}.port.grpc={}", free_port()?)]);
            urls.push(format!("http://127.0.0.1:{port}"));
        }
        let (endpoint, files) = (urls[0].clone(), format!("{}/buckets/{}", urls[1], Self::BUCKET));
        process.serve_until(&mut serve, Signal::KILL, || {
            runtime()?.block_on(async {
                fetch(|http| http.put(format!("{files}/.ready")).body("yes")).await?;
                fetch(|http| http.get(format!("{endpoint}/status"))).await.map(drop)
            })
        })?;
        Ok(Self { _process: process, endpoint, files })
    }

    /// The variables by which a program finds it.
    pub fn environment(&self) -> [(&str, &str); 3] {
        [
            ("AWS_ENDPOINT_URL", &self.endpoint),
            ("AWS_ACCESS_KEY_ID", Self::KEY),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET),
        ]
    }
}
