//! The variables and sequences of a scenario: written out without their secrets, and laid over a site's settings.

use std::collections::BTreeMap;
use std::path::Path;

use toml::{Table, Value};

use crate::files::Files;
use crate::section::{Literal, Section};
use crate::{Declaration, Faults, Keeper, Project, Sequence, Settings, SourceFile, Span};

/// The file of a scenario that holds them.
const DECLARATIONS: &str = "variables.toml";

impl Settings {
    /// The path and the text of a file with those that are used.
    pub fn freeze(&self, is_used: impl Fn(&str) -> bool) -> (String, String) {
        let variables = self.declarations.iter().filter(|variable| is_used(&variable.name));
        let variables: Table = variables.map(|variable| (variable.name.clone(), variable.frozen().into())).collect();
        let sequence = |sequence: &Sequence| -> [(&str, Value); 2] {
            match &sequence.keeper {
                &Keeper::Repository { start, increment } => [("start", start.into()), ("increment", increment.into())],
                Keeper::Server { on, native } => [("on", on.as_str().into()), ("native", native.as_str().into())],
            }
        };
        let sequences = self.sequences.iter().filter(|sequence| is_used(&sequence.variable()));
        let sequences: Table = sequences.map(|own| (own.name.clone(), BTreeMap::from(sequence(own)).into())).collect();
        (
            DECLARATIONS.into(),
            Table::from_iter([("variables".into(), variables.into()), ("sequences".into(), sequences.into())])
                .to_string(),
        )
    }

    fn thaw(&mut self, text: &str) -> Result<(), Faults> {
        let mut faults = Faults::default();
        let mut top =
            Section::of_file(DECLARATIONS, &Span::whole(SourceFile::new(DECLARATIONS, text).into()), &mut faults)?;
        let (variables, sequences) = (top.named("variables"), top.named("sequences"));
        top.finish();
        for (name, mut table) in variables {
            // The site need not have the contexts of the project that the scenario is from.
            let Literal::Table(keys) = &mut table.value else { continue };
            for (_, value) in keys {
                if let Literal::Table(by_context) = &mut value.value {
                    by_context.retain(|(context, _)| self.named_context(context).is_ok());
                }
            }
            let Some(frozen) = Declaration::of_variable(name, table, self, &mut faults) else { continue };
            let own = self.declarations.extract_if(.., |own| own.name == frozen.name).last();
            self.declarations.push(frozen.over(own));
        }
        for frozen in sequences.into_iter().filter_map(|(name, table)| Sequence::parse(name, table, &mut faults)) {
            self.sequences.retain(|own| own.name != frozen.name);
            self.sequences.push(frozen);
        }
        faults.or(())
    }
}

impl Project {
    /// A scenario's files, with the servers, contexts and grants of the site in `root`.
    pub fn thawed(root: &Path, files: &BTreeMap<String, String>) -> Result<Self, Faults> {
        let mut settings = Self::settings_at(root)?;
        files.get(DECLARATIONS).into_iter().try_for_each(|text| settings.thaw(text))?;
        Ok(Self { is_frozen: true, ..Self::listed(Files::default().with(root, files.clone()), root.into(), settings)? })
    }
}
