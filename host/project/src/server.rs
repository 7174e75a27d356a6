//! A server's definition, and the address that it comes to once the environment is read.

use std::sync::{Arc, LazyLock};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex_lite::Regex;

use crate::section::{Literal, Section};
use crate::{Diagnostic, Environment, Faults, Located, Span, Variables};

/// It has no `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub url: Located<String>,
    password: Option<Located<String>>,
    /// The Unix socket of a connector that is already running.
    socket: Option<Located<String>>,
    pub create_targets: bool,
    /// The schema that its connections take for their default one, if not the login's.
    pub home: Option<String>,
    /// The value of the variable that `password` names.
    given_password: Option<String>,
    /// Why its variables give no address.
    fault: Option<Diagnostic>,
}

#[derive(Clone, PartialEq)]
pub struct Address {
    pub scheme: String,
    /// Without the password.
    pub url: String,
    pub password: Option<String>,
    pub socket: Option<String>,
    pub home: Option<String>,
}

impl Address {
    /// Whether it is a folder or a bucket.
    pub fn holds_files(&self) -> bool {
        matches!(&*self.scheme, "file" | "s3")
    }

    /// Empty if the URL names none.
    pub fn user(&self) -> String {
        let login = self.url.split('?').next().and_then(|url| url.split_once("://")?.1.split_once('@'));
        percent_decode_str(login.unwrap_or_default().0).decode_utf8_lossy().into()
    }

    /// The URL without its login and its parameters, which may change while the place stays the same.
    pub fn place(&self) -> String {
        // Only its options tell which database a driver opens.
        if self.scheme == "adbc" {
            let is_login = |option: &&str| {
                ["user", "secret", "token", "key", "pass"]
                    .iter()
                    .any(|word| option.split('=').next().is_some_and(|name| name.contains(word)))
            };
            return self
                .url
                .split(['?', '&'])
                .filter(|option| option.starts_with("adbc:") || !is_login(option))
                .collect::<Vec<_>>()
                .join(" ");
        }
        let url = self.url.split('?').next().unwrap_or_default();
        match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split_once('@')?.1))) {
            Some((scheme, host)) => format!("{scheme}://{host}"),
            None => url.into(),
        }
    }
}

impl Server {
    pub(crate) fn parse(name: String, table: Located<Literal>, faults: &mut Faults) -> Option<Arc<Self>> {
        let mut section = Section::new(format!("server `{name}`"), table, faults);
        let (url, password, socket) = (section.required_text("url"), section.text("password"), section.text("socket"));
        let create_targets = section.switch("create_targets").unwrap_or(true);
        section.finish();
        Some(Arc::new(Self {
            name,
            url: url?,
            password,
            socket,
            create_targets,
            home: None,
            given_password: None,
            fault: None,
        }))
    }

    pub(crate) fn of_repository(url: Located<String>, password: Option<Located<String>>) -> Self {
        Self { name: "repository".into(), url, password, ..Self::of_url("", None) }
    }

    /// A server that no project declares.
    pub fn of_url(url: &str, socket: Option<&str>) -> Self {
        let span = Span::of_command_line("");
        let located = |text: &str| Located { value: text.into(), span: span.clone() };
        Self {
            name: "given".into(),
            url: located(url),
            password: None,
            socket: socket.map(located),
            create_targets: true,
            home: None,
            given_password: None,
            fault: None,
        }
    }

    /// With values in place of its variables. None can change which part of the URL it is in, or leave its folder.
    pub(crate) fn resolved(&self, variables: &Variables) -> Result<Self, Diagnostic> {
        let (span, login_ends) = (&self.url.span, self.login_ends());
        let is_plain = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.');
        let url = variables.fill(&self.url, span, |position, name, value| match value.to_string() {
            text if position < login_ends => Ok(utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string()),
            text if text.chars().all(is_plain) && !text.trim_matches('.').is_empty() => {
                variables.refuse_secret(name, "only the login of a URL is hidden", span).map(|()| text)
            }
            _ => {
                let message = format!("the value of `{name}` cannot be a part of the URL of server `{}`", self.name);
                let fault = Diagnostic::failed("invalid-variable", message).at(span);
                Err(fault.with_note("there it must be letters, digits, `_`, `-` and `.`"))
            }
        })?;
        let named = self.password.as_ref().and_then(|text| Some((variables.sole_reference(text)?, &text.span)));
        let given = named.map(|(name, span)| variables.value(name, span)).transpose()?;
        let given_password = given.map(|(_, value)| value.to_string());
        Ok(Self { url: Located { value: url, span: span.clone() }, given_password, ..self.clone() })
    }

    /// The same server, with a scratch schema as its default one.
    pub fn at_home_in(&self, schema: &str) -> Self {
        Self { home: Some(schema.into()), create_targets: true, ..self.clone() }
    }

    pub(crate) fn unusable(&self, fault: Diagnostic) -> Self {
        Self { fault: Some(fault), ..self.clone() }
    }

    /// Before the `@`, a value is a user or a password, never a part of the URL's syntax.
    fn login_ends(&self) -> usize {
        self.url.rfind('@').filter(|_| self.url.contains("://")).unwrap_or(0)
    }

    pub fn address(&self, environment: &Environment) -> Result<Address, Diagnostic> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let login_ends = self.login_ends();
        let url = environment.expand_with(&self.url, |position, value| match position < login_ends {
            true => utf8_percent_encode(value, NON_ALPHANUMERIC).to_string(),
            // A connection string has braces where a URL has escapes.
            false if self.url.starts_with("odbc:") && self.url[..position].to_lowercase().ends_with("pwd=") => {
                format!("{{{}}}", value.replace('}', "}}"))
            }
            false => value.into(),
        })?;
        let is_scheme = |(scheme, _): &(&str, &str)| {
            scheme.len() > 1 && scheme.chars().all(|letter| letter.is_ascii_alphanumeric())
        };
        let Some((scheme, rest)) = url.split_once(':').filter(is_scheme) else {
            let fault = Diagnostic::invalid("invalid-url", format!("the URL of server `{}` has no scheme", self.name));
            return Err(fault
                .at(&self.url.span)
                .with_fix("start it with one, as in `file:data` or `postgres://user@host/db`"));
        };
        let (scheme, (rest, in_url)) = (scheme.to_ascii_lowercase(), split_password(rest));
        let (rest, in_query) = split_password_parameter(&rest);
        let (rest, in_attribute) = split_password_attribute(&rest);
        let expand = |text: &Option<Located<String>>| text.as_ref().map(|text| environment.expand(text)).transpose();
        let password = self.given_password.clone().or(expand(&self.password)?);
        let (password, socket) = (password.or(in_url).or(in_query).or(in_attribute), expand(&self.socket)?);
        Ok(Address { url: format!("{scheme}:{rest}"), scheme, password, socket, home: self.home.clone() })
    }
}

/// Takes the password out of `//user:password@host/path`, even one whose `@`, `/`, `?` or `#` is not escaped. Left in,
/// a part of it would be taken for the host, and shown in an error.
fn split_password(rest: &str) -> (String, Option<String>) {
    let split = || {
        let (user, after) = rest.strip_prefix("//")?.split_once(':').filter(|(user, _)| !user.contains(['/', '[']))?;
        let first = after.find('@')?;
        // In `//host:5432/db?name=a@b`, the colon is that of a port.
        let is_port =
            after.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok()) && after[..first].contains('=');
        let query = after[first..].find('=').map_or(after.len(), |equals| first + equals);
        let end = if after[first..query].contains('?') { query } else { after.len() };
        let last = after[..end].rfind('@').filter(|_| !is_port)?;
        Some((
            format!("//{user}{}", &after[last..]),
            Some(percent_decode_str(&after[..last]).decode_utf8_lossy().into()),
        ))
    };
    split().unwrap_or_else(|| (rest.into(), None))
}

/// The same for `?password=…`.
fn split_password_parameter(rest: &str) -> (String, Option<String>) {
    let Some((base, query)) = rest.split_once('?') else { return (rest.into(), None) };
    let (passwords, others): (Vec<&str>, Vec<&str>) = query.split('&').partition(|pair| pair.starts_with("password="));
    let password =
        passwords.last().map(|pair| percent_decode_str(&pair["password=".len()..]).decode_utf8_lossy().into());
    (if others.is_empty() { base.into() } else { format!("{base}?{}", others.join("&")) }, password)
}

/// The same for the `PWD=…` of a connection string, in which a value may stand in braces.
fn split_password_attribute(rest: &str) -> (String, Option<String>) {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)(?:^|;)\s*(?:pwd|password)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))|\bpassword=('[^']*'|[^\s;}]*)",
        )
        .expect("it is valid")
    });
    let password = ATTRIBUTE.captures(rest).map(|found| match found.get(1) {
        Some(braced) => braced.as_str().replace("}}", "}"),
        // As in `pqopt={user=… password=…}`.
        None => found.get(2).map_or_else(|| found[3].trim_matches('\''), |plain| plain.as_str()).into(),
    });
    (ATTRIBUTE.replace_all(rest, "").into(), password)
}

#[cfg(test)]
mod tests {
    use super::split_password;

    #[test]
    fn a_password_leaves_the_url_whole() {
        for (rest, without, password) in [
            ("//etl:p%40ss@db:5432/dw", "//etl@db:5432/dw", Some("p@ss")),
            ("//etl:$tu/li@p?9#x@db/dw", "//etl@db/dw", Some("$tu/li@p?9#x")),
            ("//etl:a@b=c@db/dw", "//etl@db/dw", Some("a@b=c")),
            ("//etl:pw@db/dw?application_name=a@b", "//etl@db/dw?application_name=a@b", Some("pw")),
            ("//etl@db:5432/dw?application_name=a@b", "//etl@db:5432/dw?application_name=a@b", None),
            ("//etl@[::1]:5432/dw", "//etl@[::1]:5432/dw", None),
            ("///srv/a:b@c.db", "///srv/a:b@c.db", None),
        ] {
            assert_eq!(split_password(rest), (without.into(), password.map(Into::into)));
        }
    }
}
