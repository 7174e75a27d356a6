//! How a restart knows a source's row again. It reads the source anew, which may give other rows, in another order.

use std::collections::HashMap;

use eltra_project::{Kind, Variables};
use eltra_sql::Value;
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub(crate) struct RowKeys(HashMap<String, u64>);

/// Repositories keep it as JSON, so a field is never renamed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Begun {
    pub(crate) key: String,
    /// Whether a row just like it came before.
    pub(crate) is_twin: bool,
    /// Each with its name and type. A row that has a secret is not kept.
    columns: Option<Vec<(String, String, Option<String>)>>,
}

impl RowKeys {
    /// Also says whether one just like it came before.
    pub(crate) fn next<'v>(&mut self, row: impl Iterator<Item = &'v Value>) -> (String, bool) {
        let texts: Vec<_> = row.map(text).collect();
        let digest = eltra_plugins::digest(serde_json::json!(texts).to_string().as_bytes());
        let digest = &digest[digest.len() - 32..];
        let alike = self.0.entry(digest.into()).and_modify(|count| *count += 1).or_insert(1);
        (format!("{digest} {alike}"), *alike > 1)
    }
}

impl Begun {
    pub(crate) fn new((key, is_twin): (String, bool), row: &[(String, Value)], variables: &Variables) -> Self {
        let is_secret =
            |column| variables.of_column(column).iter().any(|name| variables.get(name).is_some_and(|own| own.secret));
        let columns = row.iter().map(|(name, value)| {
            (!is_secret(name)).then(|| (name.clone(), Kind::of(value).word().into(), text(value)))
        });
        Self { key, is_twin, columns: columns.collect() }
    }

    pub(crate) fn row(&self) -> Option<Vec<(String, Value)>> {
        let value = |kind: &str, text: &Option<String>| {
            text.as_ref().map_or(Some(Value::Null), |text| Kind::from_word(kind)?.parse(text).ok())
        };
        self.columns.as_ref()?.iter().map(|(name, kind, text)| Some((name.clone(), value(kind, text)?))).collect()
    }
}

fn text(value: &Value) -> Option<String> {
    (*value != Value::Null).then(|| value.to_string())
}
