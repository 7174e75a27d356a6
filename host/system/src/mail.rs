//! Sends a mail by SMTP.

use std::fs;
use std::net::IpAddr;

use anyhow::{Context, Result, bail, ensure};
use lettre::message::header::{ContentTransferEncoding, ContentType};
use lettre::message::{Attachment, Body, Mailboxes, MessageBuilder, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

use crate::{Access, Remote};

/// Of all attachments together. Few servers take half as much.
const LARGEST_ATTACHMENTS: u64 = 64 << 20;

pub struct Mail<'a> {
    pub from: &'a str,
    /// Lists, with commas or semicolons.
    pub to: &'a str,
    pub cc: &'a str,
    pub bcc: &'a str,
    pub subject: &'a str,
    pub text: &'a str,
    pub attachments: &'a [String],
}

impl Mail<'_> {
    pub async fn send(&self, server: &Remote, access: &Access) -> Result<()> {
        let message = self.message(access)?;
        let sent = transport(server, access)?.send(message).await;
        sent.map(drop).map_err(|error| anyhow::anyhow!("cannot send the mail by {}: {error}", server.host))
    }

    fn message(&self, access: &Access) -> Result<Message> {
        let from = self.from.parse().with_context(|| format!("{:?} is not an address", self.from))?;
        let mut message = Message::builder().from(from).subject(self.subject.replace(char::is_control, " "));
        let adders = [MessageBuilder::to, MessageBuilder::cc, MessageBuilder::bcc];
        let fields = [self.to, self.cc, self.bcc].into_iter().zip(adders);
        for (list, add) in fields.filter(|(list, _)| !list.trim().is_empty()) {
            let parsed = list.replace(';', ",").trim_end_matches([',', ' ']).parse::<Mailboxes>();
            let parsed = parsed.ok().filter(|_| !list.contains(char::is_control));
            message =
                parsed.with_context(|| format!("{list:?} is not a list of addresses"))?.into_iter().fold(message, add);
        }
        let (text, mut room) = (SinglePart::plain(self.text.to_owned()), LARGEST_ATTACHMENTS);
        if self.attachments.is_empty() {
            return Ok(message.singlepart(text)?);
        }
        let mut parts = MultiPart::mixed().singlepart(text);
        for path in self.attachments {
            let real = access.resolve(path)?;
            let size = real.metadata().with_context(|| format!("cannot attach {path}"))?.len();
            room = room.checked_sub(size).context("the attachments are larger than 64 MiB")?;
            let name = path.rsplit('/').next().unwrap_or(path).replace(char::is_control, " ");
            let bytes = Body::new_with_encoding(fs::read(real)?, ContentTransferEncoding::Base64);
            let bytes = bytes.ok().context("base64 can hold any bytes")?;
            parts =
                parts.singlepart(Attachment::new(name).body(bytes, ContentType::parse("application/octet-stream")?));
        }
        Ok(message.multipart(parts)?)
    }
}

/// A password leaves this machine only under TLS, unless the URL says `tls=none`.
fn transport(server: &Remote, access: &Access) -> Result<AsyncSmtpTransport<Tokio1Executor>> {
    server.expect(&["smtp", "smtps"], &["tls", "sslrootcert"])?;
    let parameters = || -> Result<TlsParameters> {
        let mut parameters = TlsParameters::builder(server.host.clone());
        if let Some(path) = server.options.get("sslrootcert") {
            let pem = fs::read(access.root.join(path)).with_context(|| format!("cannot read {path}"))?;
            parameters = parameters.add_root_certificate(Certificate::from_pem(&pem)?);
        }
        Ok(parameters.build()?)
    };
    let is_local = server.host == "localhost"
        || server.host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let (tls, port) = match server.options.get("tls").map(String::as_str) {
        _ if server.scheme == "smtps" => (Tls::Wrapper(parameters()?), 465),
        Some("none") => (Tls::None, 25),
        Some("required") => (Tls::Required(parameters()?), 25),
        Some(_) => bail!("`tls` must be `required` or `none`"),
        None if is_local && server.options.is_empty() => (Tls::None, 25),
        None if server.password.is_some() => (Tls::Required(parameters()?), 25),
        None => (Tls::Opportunistic(parameters()?), 25),
    };
    let mut transport = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&server.host)
        .port(server.port.unwrap_or(port))
        .tls(tls);
    ensure!(server.user.is_some() == server.password.is_some(), "a login needs both a user and a password");
    if let Some((user, password)) = server.user.clone().zip(server.password.clone()) {
        transport = transport.credentials(Credentials::new(user, password));
    }
    Ok(transport.build())
}
