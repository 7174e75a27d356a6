//! Turns fragments into the text that an engine runs. All quoting happens here.

use crate::{Fragment, Sql, Technology, TextPart, Value, fact};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RenderError {
    #[error("the name `{name}` is longer than the {limit} bytes that {technology} allows")]
    NameTooLong { name: String, limit: usize, technology: String },
    #[error("a name or value holds a NUL character, which SQL cannot carry")]
    Nul,
    #[error("{0} keeps a decimal as a double, which would change a number of more than 15 digits")]
    TooManyDigits(String),
    #[error("the variable `{0}` has no value")]
    Unbound(String),
}

impl Sql {
    /// Renders SQL that has no variables.
    pub fn render(&self, technology: &Technology) -> Result<String, RenderError> {
        self.render_with(technology, &|_| None)
    }

    pub fn render_with(
        &self,
        technology: &Technology,
        variables: &dyn Fn(&str) -> Option<Value>,
    ) -> Result<String, RenderError> {
        let value_of = |name: &String| variables(name).ok_or_else(|| RenderError::Unbound(name.clone()));
        let mut text = String::new();
        for fragment in self.fragments() {
            let rendered = match fragment {
                Fragment::Code(code) => {
                    text.push_str(code);
                    continue;
                }
                Fragment::Name(name) => quoted_name(name, technology)?,
                Fragment::Value(value) => literal(value, technology)?,
                Fragment::Variable(name) => literal(&value_of(name)?, technology)?,
                Fragment::Text(parts) => {
                    let parts = parts.iter().map(|part| match part {
                        TextPart::Literal(literal) => Ok(literal.clone()),
                        TextPart::Variable(name) => value_of(name).map(|value| value.to_string()),
                    });
                    string(&parts.collect::<Result<String, _>>()?, technology)
                }
            };
            // Against a letter, a quote would take it for a prefix such as `E`, which changes the rules of escaping.
            if text.ends_with(|last: char| {
                last.is_alphanumeric() || matches!(last, '_' | '&' | '\'' | '"' | '`' | '-' | '/')
            }) {
                text.push(' ');
            }
            text.push_str(&rendered);
        }
        if text.contains('\0') { Err(RenderError::Nul) } else { Ok(text) }
    }
}

fn quoted(text: &str, quote: &str) -> String {
    [quote, &text.replace(quote, &quote.repeat(2)), quote].concat()
}

fn string(text: &str, technology: &Technology) -> String {
    let escapes = technology.facts.has(fact::BACKSLASH_ESCAPES);
    let quoted = quoted(&text.replace('\\', if escapes { "\\\\" } else { "\\" }), "'");
    technology.facts.get("literal.text").map(|literal| literal.replace("{text}", &quoted)).unwrap_or(quoted)
}

fn quoted_name(name: &str, technology: &Technology) -> Result<String, RenderError> {
    let limit = technology.name_length();
    if name.len() > limit {
        // Engines cut a long name quietly, and two names could become one.
        return Err(RenderError::NameTooLong { name: name.into(), limit, technology: technology.name().into() });
    }
    Ok(quoted(name, technology.facts.get(fact::QUOTE).unwrap_or("\"")))
}

fn literal(value: &Value, technology: &Technology) -> Result<String, RenderError> {
    let typed = |keyword: &str, text: &str| {
        let text = Value::from(text);
        match technology.facts.sql(&[fact::LITERAL, keyword].concat(), &[("text", &text)]) {
            Some(literal) => literal.render(technology),
            None => Ok(format!("{keyword} {}", literal(&text, technology)?)),
        }
    };
    Ok(match value {
        Value::Null => "null".into(),
        Value::Boolean(truth) => {
            let own = technology.facts.get(&format!("{}{truth}", fact::LITERAL));
            own.map_or_else(|| truth.to_string(), Into::into)
        }
        Value::Number(number) if technology.facts.has(fact::DECIMALS_ARE_DOUBLES) && number.exceeds_double() => {
            return Err(RenderError::TooManyDigits(technology.name().into()));
        }
        // After a minus, a bare minus would open a comment.
        Value::Number(number) if number.as_str().starts_with('-') => format!("({})", number.as_str()),
        Value::Number(number) => number.as_str().into(),
        Value::Text(text) => string(text, technology),
        Value::Date(text) => typed("date", text)?,
        Value::Timestamp(text) => typed("timestamp", text)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Number, sql};

    fn render(sql: Sql) -> Result<String, RenderError> {
        let facts = [(fact::NAME_LENGTH, "8"), ("literal.timestamp", "{text}")].into_iter().collect();
        sql.render_with(&Technology { facts }, &|name| (name == "WHO").then(|| "O'Neil".into()))
    }

    #[test]
    fn values_and_names_cannot_become_code() {
        let negative = Value::Number(Number::parse("-1").unwrap());
        let greeting = Fragment::Text(vec![TextPart::Literal("it's ".into()), TextPart::Variable("WHO".into())]);
        let cases = [
            (sql!("5-{negative}", negative), "5- (-1)"),
            (Sql::name("a\"b"), r#""a""b""#),
            (sql!("like{text}", text = Value::from("\\")), r"like '\'"),
            (sql!("{a} {b}", a = Value::from("{b}"), b = Value::Null), "'{b}' null"),
            (Sql::from_iter([greeting]), "'it''s O''Neil'"),
            (sql!("{day}", day = Value::Date("2024-01-31".into())), "date '2024-01-31'"),
            (sql!("{at}", at = Value::Timestamp("2024-01-31 10:00:00".into())), "'2024-01-31 10:00:00'"),
        ];
        for (sql, text) in cases {
            assert_eq!(render(sql).unwrap(), text);
        }
    }

    #[test]
    fn what_an_engine_would_cut_is_refused() {
        assert!(matches!(render(Sql::name("ninebytes")), Err(RenderError::NameTooLong { limit: 8, .. })));
        assert_eq!(render(sql!("{text}", text = Value::from("a\0b"))), Err(RenderError::Nul));
        assert_eq!(render(Sql::variable("OTHER")), Err(RenderError::Unbound("OTHER".into())));
    }
}
