//! The tools that reach a mail server or an SFTP server.

use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes};

use crate::files::Found;

pub(crate) fn mail(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let request = attributes![
        "server" => arguments.text("SERVER"),
        "host" => arguments.text("MAILHOST"),
        "port" => arguments.count("PORT"),
        "user" => arguments.text("USER"),
        "password" => arguments.text("PASS"),
        "from" => arguments.text("FROM"),
        "to" => arguments.text("TO"),
        "cc" => arguments.text("CC"),
        "bcc" => arguments.text("BCC"),
        "subject" => arguments.text("SUBJECT"),
        "text" => arguments.text("MSGBODY"),
        "attachments" => Some(arguments.names("ATTACH").to_vec()),
    ];
    host.call("mail.send", request)
}

pub(crate) fn get(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let request = sftp(arguments).with("mask", arguments.text("REMOTE_FILE").or(Some("*")));
    host.call("sftp.get", request.with("as", arguments.text("LOCAL_FILE")))
}

pub(crate) fn put(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let (folder, mask) = (arguments.text("LOCAL_DIR").unwrap_or_default(), arguments.text("LOCAL_FILE").unwrap_or("*"));
    let names = Found::matching(host, arguments, (folder, mask))?.names;
    host.call("sftp.put", sftp(arguments).with("names", Some(names)).with("as", arguments.text("REMOTE_FILE")))
}

fn sftp(arguments: &Attributes) -> Attributes {
    attributes![
        "server" => arguments.text("SERVER"),
        "host" => arguments.text("HOST"),
        "user" => arguments.text("USER"),
        "password" => arguments.text("PASSWORD"),
        "identity" => arguments.text("IDENTITY_FILE"),
        "known-hosts" => arguments.text("KNOWNHOSTS_FILE"),
        "folder" => arguments.text("LOCAL_DIR"),
        "remote-folder" => arguments.text("REMOTE_DIR"),
    ]
}
