//! What `eltra plugin build` writes into a copy of this component: one module, as JSON. It has checked all of it.

use eltra_plugin::prelude::*;
use eltra_plugin::sql::Number;
use eltra_plugin::{Attribute, Kind};
use serde::Deserialize;

/// The builder finds the room by this, and writes the recipe over it.
const MARK: &[u8] = b"eltra: room for a recipe";
const ROOM_BYTES: usize = 256 << 10;

/// Filled with spaces, since a linker would leave zeros out of the file.
static ROOM: [u8; ROOM_BYTES] = {
    let mut room = [b' '; ROOM_BYTES];
    room.split_at_mut(MARK.len()).0.copy_from_slice(MARK);
    room
};

#[derive(Deserialize)]
pub(super) struct Recipe {
    pub(super) name: String,
    kind: String,
    description: String,
    idempotent: bool,
    pub(super) removes: Vec<String>,
    pub(super) options: Vec<Choice>,
    pub(super) tasks: Vec<Step>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    pub(super) name: String,
    pub(super) kind: String,
    default: Option<Vec<String>>,
    description: String,
}

#[derive(Deserialize)]
pub(super) struct Step {
    pub(super) name: String,
    /// The key that `text` was given under, such as `sql`.
    pub(super) action: String,
    pub(super) text: String,
    pub(super) message: Option<String>,
    pub(super) phase: Option<String>,
    pub(super) count: Option<String>,
    pub(super) when: Option<String>,
    pub(super) on: Option<String>,
    pub(super) option: Option<String>,
    pub(super) each: Option<String>,
    pub(super) event: Option<String>,
    pub(super) ignore_errors: bool,
}

impl Recipe {
    pub(super) fn embedded() -> Option<Self> {
        // The compiler must not know that the room is empty.
        serde_json::from_slice(std::hint::black_box(&ROOM)).ok()
    }

    pub(super) fn kind(&self) -> Kind {
        Kind::from_word(&self.kind).unwrap_or(Kind::Ikm)
    }

    pub(super) fn mentions(&self, word: &str) -> bool {
        self.tasks.iter().any(|task| task.text.contains(word) || task.when.iter().any(|when| when.contains(word)))
    }

    pub(super) fn module(&self) -> Module {
        let mut module = Module { kind: self.kind(), ..Module::ikm(&self.name, &self.description) };
        module.options = self.options.iter().map(Choice::option).collect();
        if module.kind == Kind::Ikm && !self.options.iter().any(|option| option.name == "key") {
            module.options.push(OptionSpec::key());
        }
        let kept = [("ERR_NAME", "e$_{target}"), ("CHECK_NAME", "snp_check_tab"), ("JRN_", "j$_{target}")];
        module.keeps = kept.into_iter().filter(|(word, _)| self.mentions(word)).map(|(_, name)| name.into()).collect();
        let mut reads = self.tasks.iter().filter(|task| ["transfer", "check"].contains(&task.action.as_str()));
        let has_one_transfer = reads.next().is_some_and(|task| task.action == "transfer") && reads.next().is_none();
        if !self.removes.is_empty() && !self.options.iter().any(|option| option.name == "allow_empty") {
            module.options.push(OptionSpec::switch("allow_empty", "Remove rows even if the SELECT gives none."));
        }
        let streams = has_one_transfer && self.removes.is_empty() && !self.mentions("getFrom");
        Module {
            streams,
            is_idempotent: self.idempotent,
            removes: self.removes.clone(),
            sees_variables: true,
            ..module
        }
    }
}

impl Choice {
    fn option(&self) -> OptionSpec {
        let kind = OptionKind::from_word(&self.kind).unwrap_or(OptionKind::Text);
        let default = self.default.clone().map(|texts| match kind {
            OptionKind::Columns => Attribute::Names(texts),
            OptionKind::Boolean => (texts.concat() == "true").into(),
            OptionKind::Number => Attribute::Value(Number::parse(&texts.concat()).map_or(Value::Null, Value::Number)),
            OptionKind::Sql => Sql::code(texts.concat()).into(),
            OptionKind::Text => texts.concat().into(),
        });
        let default = default.or((kind == OptionKind::Boolean).then(|| false.into()));
        OptionSpec { default, ..OptionSpec::new(&self.name, kind, &self.description) }
    }
}
