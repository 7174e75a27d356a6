//! What a plugin says of itself, and how a module declines a mapping.

use crate::{Attribute, Attributes, Mapping, Plan};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub type Planner = fn(&Mapping) -> Result<Plan>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub modules: Vec<Module>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    pub name: String,
    pub kind: Kind,
    pub description: String,
    pub options: Vec<OptionSpec>,
    /// Whether it can take a [`Flow`](crate::Flow) with no query, which saves a work table.
    pub streams: bool,
    /// Whether a row that it is given twice has the effect of one.
    pub is_idempotent: bool,
    /// The switches that take the flow for all the rows that there are, within its option `scope`.
    pub removes: Vec<String>,
    /// The options that name a result column which the target need not have.
    pub reads: Vec<String>,
    /// The names of the tables that it keeps in the work schema, in which `{target}` stands for the target's.
    pub keeps: Vec<String>,
    /// Whether it is to be told the [variables](Mapping::variables).
    pub sees_variables: bool,
    /// Of an IKM: whether it removes only the rows that have [changed](Mapping::changed), and so can follow a journal.
    pub follows_journal: bool,
    /// Of a JKM: whether it answers the [event](Mapping::event) `inspect`.
    pub inspects: bool,
    /// Of a JKM: whether the connector is to fill its journals from the server's log.
    pub reads_log: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OptionSpec {
    pub name: String,
    pub kind: OptionKind,
    pub default: Option<Attribute>,
    pub description: String,
}

/// Declares an enum whose variants cross the contract as words.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }

            pub fn from_word(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)* _ => None }
            }
        }
    };
}
pub(crate) use words;

words!(Kind {
    /// Brings a source from elsewhere into a work table on the staging engine.
    Lkm = "lkm",
    /// Integrates the SELECT's rows into the target.
    Ikm = "ikm",
    /// Finds the rows that break a constraint.
    Ckm = "ckm",
    /// Makes a model of a table that the catalog describes.
    Rkm = "rkm",
    /// Starts or stops the capture of a table's changes.
    Jkm = "jkm",
});

words!(OptionKind {
    Boolean = "boolean",
    Number = "number",
    Text = "text",
    /// A list of names.
    Columns = "columns",
    /// A piece of the author's SQL, which may hold variables.
    Sql = "sql",
});

impl Module {
    pub fn lkm(name: &str, description: &str) -> Self {
        Self { kind: Kind::Lkm, streams: true, ..Self::ikm(name, description) }
    }

    pub fn ckm(name: &str, description: &str) -> Self {
        Self { kind: Kind::Ckm, ..Self::ikm(name, description) }
    }

    pub fn rkm(name: &str, description: &str) -> Self {
        Self { kind: Kind::Rkm, ..Self::ikm(name, description) }
    }

    pub fn jkm(name: &str, description: &str) -> Self {
        Self { kind: Kind::Jkm, ..Self::ikm(name, description) }
    }

    pub fn ikm(name: &str, description: &str) -> Self {
        Self::from_attributes(name.into(), Kind::Ikm, description.into(), &Attributes::default())
    }

    #[doc(hidden)]
    pub fn from_attributes(name: String, kind: Kind, description: String, attributes: &Attributes) -> Self {
        let [removes, reads, keeps] = ["removes", "reads", "keeps"].map(|key| attributes.names(key).to_vec());
        let (streams, is_idempotent) = (attributes.is_on("streams"), attributes.is_on("idempotent"));
        let [sees_variables, follows_journal, inspects, reads_log] =
            ["variables", "follows-journal", "inspects", "reads-log"].map(|key| attributes.is_on(key));
        Self {
            name,
            kind,
            description,
            options: Vec::new(),
            streams,
            is_idempotent,
            removes,
            reads,
            keeps,
            sees_variables,
            follows_journal,
            inspects,
            reads_log,
        }
    }

    #[doc(hidden)]
    pub fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("streams", Some(self.streams))
            .with("idempotent", Some(self.is_idempotent))
            .with("removes", Some(self.removes.clone()))
            .with("reads", Some(self.reads.clone()))
            .with("keeps", Some(self.keeps.clone()))
            .with("variables", Some(self.sees_variables))
            .with("follows-journal", Some(self.follows_journal))
            .with("inspects", Some(self.inspects))
            .with("reads-log", Some(self.reads_log))
    }

    pub fn streaming(self) -> Self {
        Self { streams: true, ..self }
    }

    pub fn with_options(mut self, options: impl IntoIterator<Item = OptionSpec>) -> Self {
        self.options.extend(options);
        self
    }
}

impl OptionSpec {
    /// The option that [`Mapping::key`] reads.
    pub fn key() -> Self {
        Self::new("key", OptionKind::Columns, "The columns that tell one row from another.")
    }

    pub fn new(name: &str, kind: OptionKind, description: &str) -> Self {
        Self { name: name.into(), kind, default: None, description: description.into() }
    }

    /// A boolean that is off unless the mapping sets it.
    pub fn switch(name: &str, description: &str) -> Self {
        Self::new(name, OptionKind::Boolean, description).or(false)
    }

    pub fn or(self, default: impl Into<Attribute>) -> Self {
        Self { default: Some(default.into()), ..self }
    }
}

/// Why a mapping cannot be loaded, in words for its author.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub message: String,
    /// The option at fault, so that the host can show its line.
    pub option: Option<String>,
    pub fix: Option<String>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), option: None, fix: None }
    }

    pub fn in_option(self, option: &str) -> Self {
        Self { option: Some(option.into()), ..self }
    }

    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    #[doc(hidden)]
    pub fn attributes(&self) -> Attributes {
        Attributes::default().with("option", self.option.clone()).with("fix", self.fix.clone())
    }

    #[doc(hidden)]
    pub fn from_attributes(message: String, attributes: &Attributes) -> Self {
        Self { message, option: attributes.text("option").map(Into::into), fix: attributes.text("fix").map(Into::into) }
    }
}
