//! Answers a tool's calls. Each is checked against the grants, every path passes [`Access`], and no secret goes back.

use std::time::{Duration, Instant};

use eltra_plugin::{Attributes, attributes};
use eltra_plugins::LOCK_FILE;
use eltra_project::{Context, Diagnostic, Grant, Located, SETTINGS_FILE, Span, Variables, redact};
use eltra_repository::SessionLog;
use eltra_system::{Access, Batch, Exchange, Fenced, Mail, Remote, Script};

use crate::modules::Grantee;
use crate::runner::Runner;
use crate::{Engine, Result};

/// What holds the project's secrets, or its code.
const PRIVATE: [&str; 11] = [
    SETTINGS_FILE,
    LOCK_FILE,
    ".env",
    ".eltra",
    "mappings",
    "models",
    "procedures",
    "packages",
    "plans",
    "tests",
    eltra_plugins::FOLDER,
];

pub(super) struct Host<'h> {
    pub(super) engine: &'h Engine<'h>,
    pub(super) log: Option<&'h SessionLog<'h>>,
    /// For the addresses of servers.
    all_variables: &'h Variables,
    /// With only those secrets that the tool's line names.
    pub(super) variables: Variables,
    pub(super) span: &'h Span,
    /// Whether the caller has work that another connection would not see.
    pub(super) is_pending: bool,
    /// The installed plugins that have a hand in the call: its own, and that of a module. Each needs the grant.
    grantees: Vec<&'h Grantee>,
    /// With only the logical schemas that they may use.
    pub(super) context: Context,
    started: Instant,
    /// How many sessions it has asked for.
    pub(super) starts: std::cell::Cell<u32>,
}

pub(super) fn refused(error: eltra_system::Error) -> Diagnostic {
    match error.downcast_ref() {
        Some(Fenced { holder, path, folder }) => Grant::Files(folder.clone()).missing(holder, &format!("touch {path}")),
        None => Diagnostic::failed("tool", format!("{error:#}")),
    }
}

fn counted(rows: u64) -> Attributes {
    attributes!["rows" => Some(rows)]
}

impl<'h> Host<'h> {
    pub(super) fn new(
        runner: &'h Runner<'_, '_>,
        line: &'h Located<String>,
        is_pending: bool,
        grantees: Vec<&'h Grantee>,
    ) -> Self {
        let (all, mut variables) = (&runner.variables, runner.variables.clone());
        // A stranger's tool could have a secret put into a query, and read it back.
        variables.keep_only_secrets(&all.named_in(line).filter(|_| grantees.is_empty()).collect::<Vec<_>>());
        let (engine, log, mut context) = (runner.engine, runner.log(), runner.engine.context.clone());
        context.schemas.retain(|schema| grantees.iter().all(|grantee| grantee.may_use(schema).is_ok()));
        Self {
            engine,
            log,
            all_variables: all,
            variables,
            span: &line.span,
            is_pending,
            grantees,
            context,
            started: Instant::now(),
            starts: 0.into(),
        }
    }

    fn check_grants(&self, capability: &str, arguments: &Attributes) -> Result<()> {
        let schema = arguments.text("schema").map(|name| self.engine.context.schema(&eltra_sql::Name::unquoted(name)));
        self.grantees.iter().try_for_each(|grantee| match capability.split('.').next() {
            Some("process") => grantee.needs(&Grant::Process, "start a process"),
            Some("mail") => grantee.needs(&Grant::Mail, "send mail"),
            Some("sftp") => grantee.needs(&Grant::Sftp, "use SFTP"),
            Some("sessions") => grantee.needs(&Grant::Sessions, "see or start sessions"),
            Some("sql") if let Some(schema) = schema.clone() => grantee.may_use(schema?),
            _ => Ok(()),
        })
    }

    pub(super) async fn serve(&self, capability: &str, arguments: &Attributes) -> Result<Attributes> {
        self.check_grants(capability, arguments)?;
        let text = |key| arguments.text(key).unwrap_or_default();
        match capability {
            "time.sleep" => {
                tokio::time::sleep(Duration::from_millis(arguments.count("milliseconds").unwrap_or(0))).await;
                Ok(attributes!["elapsed" => Some(self.started.elapsed().as_millis() as u64)])
            }
            "process.run" => {
                let [folder, output, errors] = ["folder", "output", "errors"].map(|key| arguments.text(key));
                let [appends, waits] = ["append", "wait"].map(|key| arguments.is_on(key));
                let script = Script { pieces: self.pieces(text("command"))?, folder, output, errors, appends, waits };
                // The command has the environment, where a password may be.
                let secrets =
                    [self.all_variables.secrets(), self.engine.project.settings.passwords(&self.engine.environment)]
                        .concat();
                let printed =
                    script.run(&self.usual_access()?).await.map_err(|error| refused(error).redacted(&secrets))?;
                let printed = redact(&printed, &secrets);
                Ok(attributes!["remark" => Some(printed).filter(|printed| !printed.is_empty())])
            }
            "mail.send" => {
                let [from, to, cc, bcc, subject, text] = ["from", "to", "cc", "bcc", "subject", "text"].map(text);
                let mail = Mail { from, to, cc, bcc, subject, text, attachments: arguments.names("attachments") };
                mail.send(&self.remote("smtp", arguments)?, &self.access()?)
                    .await
                    .map(|()| Attributes::default())
                    .map_err(refused)
            }
            "sftp.get" | "sftp.put" => {
                let (server, access, new_name) =
                    (self.remote("sftp", arguments)?, &self.access()?, arguments.text("as"));
                let exchange =
                    Exchange { server, access, folder: text("folder"), remote_folder: text("remote-folder"), new_name };
                let carried = match capability {
                    "sftp.get" => exchange.get(text("mask")).await,
                    _ => exchange.put(arguments.names("names")).await,
                };
                carried.map(counted).map_err(refused)
            }
            _ if capability.starts_with("sessions.") => self.on_sessions(capability, arguments).await,
            "sql.tables" => self.tables(text("schema"), text("mask"), arguments.is_on("work")).await,
            "sql.rows" => {
                self.rows(text("schema"), text("query"), arguments.text("time"), arguments.count("most").unwrap_or(1))
                    .await
            }
            "sql.changes" => self.changes(text("schema"), arguments.names("masks"), text("subscriber")).await,
            "sql.describe" => self.describe(arguments).await,
            "sql.unload" => self.unload(arguments).await.map(counted),
            _ => {
                let (access, capability, arguments) = (self.access()?, capability.to_owned(), arguments.clone());
                let done = tokio::task::spawn_blocking(move || on_files(access, &capability, &arguments)).await;
                done.unwrap_or_else(|panic| Err(panic.into())).map_err(refused)
            }
        }
    }

    pub(super) fn access(&self) -> Result<Access> {
        Ok(self.grantees.iter().fold(self.usual_access()?, |access, grantee| {
            let folders = grantee
                .grants
                .iter()
                .filter_map(|grant| if let Grant::Files(folder) = grant { Some(folder.clone()) } else { None });
            access.fenced(&grantee.name, &folders.collect::<Vec<_>>())
        }))
    }

    /// That of a standard tool. No fence would hold a process.
    fn usual_access(&self) -> Result<Access> {
        let (engine, settings) = (self.engine, &self.engine.project.settings);
        let (mut folders, mut hidden) = (settings.folders.clone(), PRIVATE.map(String::from).to_vec());
        for address in settings
            .server_names()
            .flat_map(|name| settings.address(name, self.all_variables, &engine.environment))
            .chain(settings.repository.iter().flat_map(|server| server.address(&engine.environment)))
        {
            let rest = &address.url[address.scheme.len() + 1..];
            let path = rest.strip_prefix("//").unwrap_or(rest).to_owned();
            // Any other server that is a file is a database, which only its engine may write. A test spares both.
            if address.scheme == "file" && engine.project.rehearsal.is_none() {
                folders.push(path)
            } else if address.scheme == "file" || !rest.starts_with("//") || engine.project.root.join(&path).is_file() {
                hidden.extend(["", "-wal", "-shm", "-journal", ".wal"].map(|end| format!("{path}{end}")));
            }
        }
        Access::new(&engine.project.root, &folders, &hidden).map_err(refused)
    }

    /// Code and values by turns.
    fn pieces(&self, command: &str) -> Result<Vec<String>> {
        let (mut pieces, mut from) = (Vec::new(), 0);
        for (bytes, name) in self.variables.references(command) {
            pieces.extend([command[from..bytes.start].into(), self.variables.value(name, self.span)?.1.to_string()]);
            from = bytes.end;
        }
        Ok(pieces.into_iter().chain([command[from..].into()]).collect())
    }

    /// A server of the project's, or a host and a login. A server's password goes to that server alone.
    fn remote(&self, scheme: &str, arguments: &Attributes) -> Result<Remote> {
        let engine = self.engine;
        if !self.grantees.is_empty()
            && (["identity", "known-hosts"].iter().any(|key| arguments.get(key).is_some())
                || arguments.get("server").and(arguments.get("port").or(arguments.get("user"))).is_some())
        {
            return Err(Diagnostic::failed(
                "tool",
                "a plugin can use a -SERVER only as eltra.toml has it, and no key file of its own choice",
            ));
        }
        let mut remote = match (arguments.text("server"), arguments.text("host")) {
            (Some(name), None) => {
                let address = engine.project.settings.address(name, self.all_variables, &engine.environment)?;
                Remote::of_url(&address.url, address.password)
            }
            (None, Some(host)) => Remote::of_host(scheme, host),
            _ => return Err(Diagnostic::invalid("tool", "name either a -SERVER of eltra.toml, or a host")),
        }
        .map_err(refused)?;
        if let Some(port) = arguments.count("port") {
            remote.port = Some(port.try_into().map_err(|_| Diagnostic::invalid("tool", "the port is too high"))?);
        }
        remote.user = arguments.text("user").map(Into::into).or(remote.user);
        let password = arguments.text("password").map(|reference| self.pieces(reference)).transpose()?;
        remote.password = password.map(|pieces| pieces.concat()).or(remote.password);
        for key in ["identity", "known-hosts"] {
            remote.options.extend(arguments.text(key).map(|path| (key.replace('-', "_"), path.into())));
        }
        Ok(remote)
    }
}

fn on_files(access: Access, capability: &str, arguments: &Attributes) -> eltra_system::Result<Attributes> {
    let (text, overwrites) = (|key| arguments.text(key).unwrap_or_default(), arguments.is_on("overwrite"));
    let batch = Batch {
        access: access.clone(),
        folder: text("folder").into(),
        names: arguments.names("names").into(),
        overwrites,
    };
    match capability {
        "files.find" => {
            return Ok(
                attributes!["names" => Some(access.find(text("folder"), text("mask"), arguments.is_on("exact-case"), arguments.is_on("hidden"))?)],
            );
        }
        "files.read" => return Ok(attributes!["text" => Some(access.read(text("path"))?)]),
        "files.unzip" => return access.unzip(text("path"), text("folder"), overwrites).map(counted),
        "files.write" => {
            access.write(text("path"), text("text"), arguments.text("encoding"), arguments.is_on("append"))
        }
        "files.make-folder" => access.make_folder(text("path")),
        "files.copy" | "files.move" => batch.copy(arguments.names("to"), capability == "files.move"),
        "files.join" => {
            batch.join(text("to"), arguments.count("header").unwrap_or(0), arguments.is_on("keep-first-header"))
        }
        "files.zip" => batch.zip(text("to")),
        "files.delete" => batch.delete(arguments.is_on("prune")),
        _ => Err(eltra_system::Error::msg(format!("there is no capability `{capability}`"))),
    }
    .map(|()| Attributes::default())
}
