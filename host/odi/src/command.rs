//! The text of a command, of a procedure, a module, a package or a scenario: SQL, a tool's line, or what cannot be converted.

use regex_lite::Captures;

use crate::Importer;
use crate::export::Row;
use crate::names::snake;
use crate::secret::is_secret;
use crate::text::{Place, only_code, without_comments};

pub(crate) const TOOL: &str = "SUNOPSIS_API";
pub(crate) const SHELL: &str = "OPERATING_SYSTEM";
const SCRIPTS: [(&str, &str); 6] = [
    ("JYTHON", "Jython"),
    ("GROOVY", "Groovy"),
    ("JAVA_BEANSHELL", "BeanShell"),
    ("BEANSHELL", "BeanShell"),
    ("JAVASCRIPT", "JavaScript"),
    ("NETREXX", "NetRexx"),
];

pub(crate) fn script_language(technology: &str) -> Option<&'static str> {
    SCRIPTS.into_iter().find(|(own, _)| *own == technology).map(|(_, language)| language)
}

pub(crate) fn counter(command: Row<'_>) -> Option<&'static str> {
    let counters = [("I", "inserts"), ("U", "updates"), ("D", "deletes"), ("E", "errors")];
    counters.into_iter().find(|(code, _)| *code == command.word("IndLogNb")).map(|(_, counter)| counter)
}

/// Or has nothing but comments.
pub(crate) fn only_commits(text: &str) -> bool {
    pattern!(r"(?i)^(\s|commit|;)*$").is_match(&without_comments(text))
}

impl Importer<'_> {
    /// Gives its key, `sql` or `tool`, and its text.
    pub(crate) fn command(
        &mut self,
        text: &str,
        technology: &str,
        is_encrypted: bool,
        place: &Place,
    ) -> (&'static str, String) {
        let is_block =
            pattern!(r"(?i)^\s*(begin|declare|create\s+(or\s+replace\s+)?(procedure|function|package|trigger))\b");
        let text = &self.without_passwords(text);
        match technology {
            _ if is_encrypted => self.refuse("it is encrypted: decrypt it in ODI, and export it again"),
            _ if let Some(language) = script_language(technology) => self.refuse(format!("it is in {language}")),
            TOOL => return ("tool", self.tool(text, place)),
            SHELL => return ("tool", self.tool(&format!("OdiOSCommand\n{text}"), place)),
            _ if (place.dialect().is_some() || technology == crate::topology::ORACLE)
                && is_block.is_match(&only_code(text)) =>
            {
                self.refuse("it is in PL/SQL")
            }
            _ => return ("sql", self.sql(text, place)),
        }
        ("sql", text.into())
    }

    pub(crate) fn tool(&mut self, line: &str, place: &Place) -> String {
        if pattern!(r"\b[A-Za-z]:[\\/]|(?i)\bcmd(\.exe)? /c").is_match(line) {
            self.note("it has a path or a command of Windows");
        } else if pattern!(r"(?i)(FILE|DIR)=/").is_match(line) {
            self.note("it has a path outside the project, which `[access]` must list");
        }
        if pattern!(r"^\w+OSCommand\s+#[\w.]+$").is_match(line) {
            self.refuse("a variable holds its whole shell command, and in Eltra a variable is one word");
        }
        let line = self.with_variables(line, place);
        let line = self.with_plain_tags(&line, place);
        let length = line.find('\n').unwrap_or(line.len());
        let parameters = pattern!(r#"(?i)"-([\w.]+)=([^"]*)"|-([\w.]+)=("[^"]*"|\S*)"#).replace_all(
            &line[..length],
            |found: &Captures<'_>| {
                let [name, value] = [1, 2].map(|group| {
                    found.get(group).or(found.get(group + 2)).map_or("", |part| part.as_str().trim_matches('"'))
                });
                match self.parameter(name, value) {
                    Some((name, value)) => format!("\"-{name}={value}\""),
                    None => found[0].into(),
                }
            },
        );
        format!("{parameters}{}", &line[length..])
    }

    /// `None` for one that stays as it is.
    fn parameter(&mut self, name: &str, value: &str) -> Option<(String, String)> {
        let new = match name.to_uppercase().as_str() {
            _ if let Some((project, odi)) = name.rsplit_once('.') => {
                let (own, given) = (self.variables.name_of(name).unwrap_or(odi.into()), self.value_of(name, value));
                return (own != odi || given != value).then(|| (format!("{project}.{own}"), given));
            }
            _ if is_secret(name) => self.value_of(name, value),
            _ if value.is_empty() || value.contains(['#', '<']) => return None,
            "LSCHEMA" => self.schemas.name(value),
            "CONTEXT" | "LOAD_PLAN_NAME" => snake(value),
            "SCEN_NAME" => {
                self.note("it starts a scenario: generate that first, as by `eltra scenario generate --all`");
                self.scenarios.get(&value.to_uppercase())?.clone()
            }
            "SCEN_VERSION" if value != "-1" => {
                self.note("it starts the highest version of a scenario, since versions count from 001 again");
                "-1".into()
            }
            _ => return None,
        };
        Some((name.into(), new))
    }
}
