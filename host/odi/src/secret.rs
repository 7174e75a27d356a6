//! Keeps passwords out of the project.

use regex_lite::Captures;

use crate::Importer;
use crate::keys::{self, Keys};

/// Of a variable, an option or a tool's parameter.
pub(crate) fn is_secret(name: &str) -> bool {
    pattern!(r"(?i)passw|pwd|secret|(^|[_.])pass($|_)").is_match(name)
}

impl Importer<'_> {
    /// The declaration of a variable whose value comes from the environment.
    pub(crate) fn secret(&mut self, environment: &str) -> toml_edit::InlineTable {
        let mut declaration = keys::one("type", "text");
        declaration.set("secret", true);
        declaration.set("default", self.reads_environment(environment));
        declaration.into_inline_table()
    }

    /// In place of a password, a new secret variable.
    pub(crate) fn value_of(&mut self, name: &str, value: &str) -> String {
        let is_reference = |own: &str| self.variables.is_declared(own);
        if !is_secret(name)
            || value.is_empty()
            || value.strip_prefix('#').is_some_and(is_reference)
            || pattern!("^<[%?@]=.*>$").is_match(value)
        {
            return value.into();
        }
        let own = self.names.unique(&format!("{} password", self.entry.name)).to_uppercase();
        let declaration = self.secret(&own);
        self.set("variables", &own, declaration);
        self.note(format!("its password is now the secret {own}, which .env gives"));
        format!("#{own}")
    }

    /// Those that stand in free text in a usual form. A tool's first line has parameters, which are seen to by name.
    pub(crate) fn without_passwords(&mut self, text: &str) -> String {
        let forms =
            pattern!(r#"(?i)(identified\s+by\s+|\n[^\n]*?-\w*pass\w*=)[^\s#<]\S*()|((?:^|[\s:"'=])\w+/)[^\s@/#<]+(@)"#);
        let mask = |found: &Captures<'_>| {
            format!(
                "{}***{}",
                found.get(1).or(found.get(3)).map_or("", |before| before.as_str()),
                found.get(4).map_or("", |_| "@")
            )
        };
        let masked = forms.replace_all(text, mask);
        if masked != text {
            self.refuse("it has a password, which is now `***`: give it a secret variable");
        }
        masked.into()
    }
}
