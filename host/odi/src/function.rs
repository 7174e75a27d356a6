//! User functions. One that has the form of a call becomes a macro for mappings; else its text is put in place, as ODI does.

use regex_lite::Captures;

use crate::Importer;
use crate::export::{Exports, Row};
use crate::names::{Names, folded};
use crate::text::{Place, code_has, has_tags, in_code, only_code};
use crate::topology::ORACLE;

/// Functions within functions, and the bytes that a text may grow to.
const DEEPEST: usize = 20;
const LONGEST: usize = 1 << 20;

pub(crate) struct Function {
    name: String,
    parameters: Vec<String>,
    /// Each with its technologies. That of the macro is first.
    bodies: Vec<(String, Vec<String>)>,
    is_macro: bool,
}

fn parameter() -> &'static regex_lite::Regex {
    pattern!(r"\$\(([^()]*)\)[snd]?")
}

impl Function {
    fn read(row: Row<'_>) -> Option<Self> {
        let syntax = row.text("ITxtDef")?;
        let bare = parameter().replace_all(&syntax, "");
        let name = pattern!(r"^(\w+)\s*\([\s,]*\)$").captures(&bare)?[1].to_owned();
        let technologies =
            |body: Row<'_>| body.children("UfuncTechno").iter().map(|own| own.word("TechIntName").to_owned()).collect();
        let body = |body: Row<'_>| Some((body.text("ITxtImpl")?, technologies(body)));
        let mut bodies: Vec<(String, Vec<String>)> = row.children("UfuncImpl").into_iter().filter_map(body).collect();
        bodies.sort_by_key(|(_, technologies)| !technologies.iter().any(|technology| technology == ORACLE));
        let (first, _) = bodies.first()?;
        let in_strings = in_code(first, |_| String::new());
        let is_macro =
            !has_tags(first) && !parameter().is_match(&in_strings) && !code_has(first, pattern!(r"[#:;]|--"));
        let parameters = parameter().captures_iter(&syntax).map(|found| found[1].to_owned()).collect();
        Some(Self { name, parameters, bodies, is_macro })
    }

    fn filled(&self, body: &str, arguments: &[String]) -> String {
        let argument = |found: &Captures<'_>| {
            let position = self.parameters.iter().position(|own| *own == found[1]);
            position
                .and_then(|position| arguments.get(position))
                .map_or(found[0].to_owned(), |argument| argument.trim().into())
        };
        pattern!(r"\$\(([^()]*)\)").replace_all(body, argument).into()
    }
}

impl<'e> Importer<'e> {
    pub(crate) fn declare_functions(&mut self, exports: &'e Exports) {
        for function in exports.distinct("Ufunc").into_iter().filter_map(Function::read) {
            if self.functions.iter().all(|known| known.name != function.name) {
                self.functions
                    .push(Function { is_macro: function.is_macro && self.schemas.first().is_some(), ..function });
            }
        }
    }

    pub(crate) fn function(&mut self, row: Row<'e>) {
        let Some(function) = Function::read(row) else {
            return self.refuse("it has no implementation, or its syntax is not that of a call: put its text in place");
        };
        let Some(kept) =
            self.functions.iter().find(|known| known.name == function.name && known.bodies == function.bodies)
        else {
            return self.refuse("another function has its name, and is the one that calls get");
        };
        let Some(schema) = self.schemas.first().filter(|_| kept.is_macro) else {
            return self.note("its text is put in place of each call");
        };
        let (path, name) = (format!("models/{schema}/user_functions.sql"), folded(&function.name));
        let mut names = Names::default();
        let parameters: Vec<String> = function.parameters.iter().map(|parameter| names.unique(parameter)).collect();
        let (body, technologies) = &function.bodies[0];
        let place = Place {
            technology: technologies.first().cloned().unwrap_or_default(),
            is_mapping: true,
            ..Place::default()
        };
        let body = self.with_functions(&function.filled(body, &parameters), &place);
        let head = format!("create function {name}(");
        if self.files.get(&path).is_none_or(|file| !file.contains(&head)) {
            self.write(path, &format!("{head}{}) as {body};", parameters.join(", ")));
        }
    }

    pub(crate) fn with_functions(&mut self, text: &str, place: &Place) -> String {
        let mut text = text.to_owned();
        for _ in 0..DEEPEST {
            let next = self.with_outer_calls(&text, place);
            if next == text || next.len() > LONGEST.max(text.len()) {
                break;
            }
            text = next;
        }
        if self.with_outer_calls(&text, place) != text {
            self.refuse("its user functions call each other without end");
        }
        text
    }

    fn with_outer_calls(&mut self, text: &str, place: &Place) -> String {
        let (mut changed, mut start) = (String::new(), 0);
        let code = only_code(text);
        for found in pattern!(r"([\w.$#]+)\s*\(").captures_iter(&code) {
            let (Some(name), end) = (found.get(1), found.get(0).map_or(0, |all| all.end())) else { continue };
            let Some(function) =
                self.functions.iter().find(|function| function.name == name.as_str() && name.start() >= start)
            else {
                continue;
            };
            let own = function
                .bodies
                .iter()
                .position(|(_, technologies)| technologies.contains(&place.technology))
                .unwrap_or(0);
            let Some((arguments, length)) =
                arguments(&text[end..], &code[end..]).filter(|_| !(place.is_mapping && function.is_macro && own == 0))
            else {
                continue;
            };
            changed.extend([&text[start..name.start()], &function.filled(&function.bodies[own].0, &arguments)]);
            start = end + length;
        }
        changed + &text[start..]
    }
}

/// Of a call whose bracket has just opened, and the length up to where it has closed.
fn arguments(text: &str, code: &str) -> Option<(Vec<String>, usize)> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0);
    for sign in pattern!("[(),]").find_iter(code) {
        match (sign.as_str(), depth) {
            (")" | ",", 0) => arguments.push(text[std::mem::replace(&mut start, sign.end())..sign.start()].into()),
            ("(", _) => depth += 1,
            (")", _) => depth -= 1,
            _ => {}
        }
        if sign.as_str() == ")" && start == sign.end() {
            return Some((arguments, start));
        }
    }
    None
}
