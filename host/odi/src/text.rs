//! Rewrites the names in a text of ODI's: those of variables, sequences, schemas, tables and columns.

use regex_lite::Captures;

use crate::Importer;
use crate::export::Row;
use crate::names::identifier;
use crate::topology::ORACLE;

/// Those of `odiRef` outside a module.
const METHODS: &str =
    "getOption getObjectName getSchemaName getInfo getPrevStepLog getSession getStep getContext getSysDate";

/// Where a text stands.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub(crate) project: Option<String>,
    pub(crate) technology: String,
    /// ODI's name for the logical schema that runs it.
    pub(crate) schema: Option<String>,
    pub(crate) is_mapping: bool,
    pub(crate) is_module: bool,
}

impl Place {
    pub(crate) fn within(row: Row<'_>) -> Self {
        Self { project: row.project().map(Into::into), ..Self::default() }
    }

    pub(crate) fn dialect(&self) -> Option<&'static str> {
        (self.technology == ORACLE).then_some("oracle")
    }
}

pub(crate) fn has_tags(text: &str) -> bool {
    pattern!(r"(?s)<%.*%>|<\?.*\?>|<@.*@>|<\$.*\$>").is_match(text)
}

/// The pieces of SQL, each with whether it is code, and not a string, a comment or a tag.
pub(crate) fn pieces(text: &str) -> Vec<(&str, bool)> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    let others = pattern!(r#"(?s)'[^']*'|--[^\n]*|/\*.*?\*/|<%.*?%>|<\?.*?\?>|<@.*?@>|"[^"\n]*""#).find_iter(text);
    for other in others.filter(|other| !other.as_str().starts_with('"')) {
        pieces.extend([(&text[start..other.start()], true), (other.as_str(), false)]);
        start = other.end();
    }
    pieces.push((&text[start..], true));
    pieces
}

pub(crate) fn in_code(text: &str, mut change: impl FnMut(&str) -> String) -> String {
    pieces(text).into_iter().map(|(piece, is_code)| if is_code { change(piece) } else { piece.into() }).collect()
}

/// With spaces for all else, so that positions stay.
pub(crate) fn only_code(text: &str) -> String {
    pieces(text)
        .into_iter()
        .map(|(piece, is_code)| if is_code { piece.into() } else { " ".repeat(piece.len()) })
        .collect()
}

pub(crate) fn without_comments(text: &str) -> String {
    pieces(text)
        .into_iter()
        .filter(|(piece, is_code)| *is_code || !piece.starts_with(['-', '/']))
        .map(|(piece, _)| piece)
        .collect()
}

pub(crate) fn code_has(text: &str, pattern: &regex_lite::Regex) -> bool {
    pattern.is_match(&only_code(text))
}

/// Replaces each `alias.column` for which `change` gives something.
pub(crate) fn qualified(text: &str, mut change: impl FnMut(&str, &str) -> Option<String>) -> String {
    let pair =
        pattern!(r#"([#:]?)("[^"]*"|[\w$\x80-\x{10ffff}][\w$#\x80-\x{10ffff}]*)\.("[^"]*"|[\w$#\x80-\x{10ffff}]+)"#);
    in_code(text, |code| {
        let replace = |found: &Captures<'_>| {
            let changed = found[1].is_empty().then(|| change(found[2].trim_matches('"'), found[3].trim_matches('"')));
            changed.flatten().unwrap_or_else(|| found[0].into())
        };
        pair.replace_all(code, replace).into()
    })
}

impl Importer<'_> {
    pub(crate) fn sql(&mut self, text: &str, place: &Place) -> String {
        let text = self.with_functions(text, place);
        let text = in_code(&text, |code| {
            self.mark_code_variables(code, place);
            let respell = |found: &Captures<'_>| if found[1].eq_ignore_ascii_case("u") { "upper(" } else { "lower(" };
            if place.technology == "HYPERSONIC_SQL" {
                pattern!(r"(?i)\b([ul])case\s*\(").replace_all(code, respell).into()
            } else {
                code.into()
            }
        });
        let text = self.with_variables(&text, place);
        self.with_plain_tags(&text, place)
    }

    /// The commonest tags only name a table or the session, and need not be tags.
    pub(crate) fn with_plain_tags(&mut self, text: &str, place: &Place) -> String {
        let call = pattern!(r#"<[%?]=\s*(?:odi|snp)Ref\.(\w+)\s*\(((?:\s*"[^"]*"\s*,?)*)\)\s*[%?]>(\w?)"#);
        let text = call.replace_all(text, |found: &Captures<'_>| {
            let arguments: Vec<&str> = found[2].split('"').skip(1).step_by(2).collect();
            // A name that is joined to more is not yet whole.
            self.plain_call(&found[1], &arguments, place)
                .filter(|_| found[3].is_empty())
                .unwrap_or_else(|| found[0].into())
        });
        let rename =
            |name: &Captures<'_>| self.schemas.find(&name[1]).map_or(name[0].into(), |own| format!("\"{own}\""));
        let renamed = |call: &Captures<'_>| pattern!(r#""([^"]*)""#).replace_all(&call[0], rename).into_owned();
        let text: String = pattern!(r"Ref\.get(Object|Schema)\w*\s*\([^()]*").replace_all(&text, renamed).into();
        for call in pattern!(r"(?:odi|snp)Ref\.(\w+)").captures_iter(&text).filter(|_| !place.is_module) {
            if !METHODS.split(' ').any(|method| method == &call[1]) {
                self.refuse(format!("it calls {}, which Eltra does not have there", &call[0]));
            }
        }
        text
    }

    fn plain_call(&mut self, method: &str, arguments: &[&str], place: &Place) -> Option<String> {
        let (table, schema, location) = match (method, arguments) {
            ("getSession", ["SESS_NO"]) => return Some("#SESSION_ID".into()),
            ("getInfo", ["DEST_DDL_NULL"]) if place.schema.is_some() => return Some("null".into()),
            ("getObjectName", [table]) => (table, place.schema.as_deref()?, "D"),
            ("getObjectName", ["L", table, location]) | ("getObjectName", [table, location]) => {
                (table, place.schema.as_deref()?, *location)
            }
            ("getObjectName", ["L", table, schema, location] | ["L", table, schema, "", location]) => {
                (table, *schema, *location)
            }
            _ => return None,
        };
        let table =
            pattern!("%(COL|INT|ERR)_PRF").replace(table, |prefix: &Captures<'_>| format!("{}$_", &prefix[1][..1]));
        let schema = self.schemas.name(schema);
        match location {
            _ if table.contains(['#', '%']) => None,
            "W" => Some(format!(r#"<%=odiRef.getObjectName("L", "{}", "{schema}", "W")%>"#, table.to_lowercase())),
            _ => Some(format!("{schema}.{}", identifier(&table))),
        }
    }
}
