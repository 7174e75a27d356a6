//! The option `path`, which leads to the rows of a document, or from a row to a value.

use eltra_connector::Result;

use crate::options::invalid;

/// The steps from the top.
pub(crate) fn steps(path: &str) -> Vec<String> {
    let mut in_braces = false;
    let steps = path.trim().split(|letter| {
        in_braces = letter == '{' || (in_braces && letter != '}');
        letter == '/' && !in_braces
    });
    steps.filter(|step| !matches!(*step, "" | ".")).map(String::from).collect()
}

/// The way from a row to one of its values.
pub(crate) struct Route {
    /// How many levels it first goes up.
    pub(crate) up: usize,
    pub(crate) down: Vec<String>,
}

impl Route {
    pub(crate) fn new(path: &str, rows: &[String]) -> Result<Self> {
        let mut down = steps(path);
        let (up, passed) = match path.trim().starts_with('/') {
            true => {
                let shared = down.iter().zip(rows).take_while(|(one, other)| one == other).count();
                (rows.len() - shared, shared)
            }
            false => {
                let up = down.iter().take_while(|step| *step == "..").count();
                (up, up)
            }
        };
        down.drain(..passed);
        if up > rows.len() || down.iter().any(|step| step == "..") || path.contains("//") && !path.contains('{') {
            return Err(invalid(format!(
                "the path '{path}' must go up with `..`, no further than the top, and then down by names"
            )));
        }
        Ok(Self { up, down })
    }
}
