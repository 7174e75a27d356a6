//! The keys that say where SQL has come from.

use crate::Diagnostic;
use crate::section::Section;

/// The SQL in which a text is written, if not that of the engine which runs it.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Oracle,
}

impl Section<'_> {
    pub(crate) fn dialect(&mut self) -> Option<Dialect> {
        self.choice("dialect", &[("oracle", Dialect::Oracle)])
    }

    /// An importer leaves `unconverted` where a person has to finish its work. Returns whether it has.
    pub(crate) fn refuse_unconverted(&mut self, name: &str) -> bool {
        // Read only if it is there, so that it is never suggested.
        let Some(why) = self.has("unconverted").then(|| self.text("unconverted")).flatten() else { return false };
        let fault =
            Diagnostic::invalid("unconverted", format!("`{name}` was not converted: {}", why.value)).at(&why.span);
        self.faults.push(fault.with_fix("rewrite it, and take out the key `unconverted`"));
        true
    }
}
