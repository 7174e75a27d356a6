//! `${NAME}`: from the process's environment, or else from the project's `.env`.

use std::collections::HashMap;
use std::path::Path;

use crate::{Diagnostic, Located, SourceFile};

#[derive(Clone, Default)]
pub struct Environment {
    file: HashMap<String, String>,
}

impl Environment {
    pub fn of(project: &Path) -> Result<Self, Diagnostic> {
        let path = project.join(".env");
        Ok(if path.is_file() { Self::parse(&SourceFile::read(project, &path)?.text) } else { Self::default() })
    }

    /// A value is taken as it is written, less its quotes. The usual libraries would expand the `$` in a password.
    fn parse(text: &str) -> Self {
        let assignments = text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| {
            let value = value.trim();
            let quoted = ['"', '\''].iter().find_map(|quote| Some(value.strip_prefix(*quote)?.rsplit_once(*quote)?.0));
            let value = quoted.unwrap_or_else(|| value.split_once(" #").map_or(value, |(value, _)| value.trim_end()));
            (name.trim().trim_start_matches("export ").trim().into(), value.into())
        });
        Self { file: assignments.collect() }
    }

    pub(crate) fn expand(&self, text: &Located<String>) -> Result<String, Diagnostic> {
        self.expand_with(text, |_, value| value.into())
    }

    /// Each value passes `escape`, with the position of its `${`, and is never expanded again.
    pub(crate) fn expand_with(
        &self,
        text: &Located<String>,
        escape: impl Fn(usize, &str) -> String,
    ) -> Result<String, Diagnostic> {
        let (mut expanded, mut rest) = (String::new(), text.as_str());
        while let Some((before, after)) = rest.split_once("${")
            && let Some((name, after)) = after.split_once('}')
        {
            let value = std::env::var(name).ok().or_else(|| self.file.get(name).cloned()).ok_or_else(|| {
                Diagnostic::invalid("unset-environment", format!("the environment variable {name} is not set"))
                    .at(&text.span)
                    .with_fix(format!("export it, or add `{name}=…` to the project's .env"))
            })?;
            expanded += before;
            expanded += &escape(text.len() - rest.len() + before.len(), &value);
            rest = after;
        }
        Ok(expanded + rest)
    }
}

#[cfg(test)]
mod tests {
    use super::Environment;

    #[test]
    fn a_value_in_the_file_is_taken_as_written() {
        let text = "# A=0\r\nA=$tulip9#x\r\nexport B = \"${A} = \" # note\nC='it''s'\nD=plain # note\n";
        let file = Environment::parse(text).file;
        assert_eq!(["A", "B", "C", "D"].map(|name| file[name].as_str()), ["$tulip9#x", "${A} = ", "it''s", "plain"]);
    }
}
