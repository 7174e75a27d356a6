//! The formats, and what each must be able to do.

use std::sync::Arc;

use eltra_connector::{Class, Error, Result};
use eltra_sql::{Column, Constraint, Facts, Table, fact};

use crate::folder::DataFile;
use crate::options::{invalid, option};
use crate::read::Reader;
use crate::table::FileTable;
use crate::text::Packing;
use crate::{delimited, fixed, json, parquet, xlsx, xml};

/// PostgreSQL allows 1,600 and SQLite 2,000, but a mapping may pick a few of many.
pub(crate) const MOST_COLUMNS: usize = 16_384;
/// Elements, lists or objects within each other.
pub(crate) const DEEPEST: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Delimited,
    Fixed,
    Xml,
    Json,
    Parquet,
    Xlsx,
}

/// Each format's name, the extension of a new file, and the other words and extensions that mean it.
const WORDS: [(Format, &[&str]); 6] = [
    (Format::Delimited, &["delimited", "csv", "tsv"]),
    (Format::Fixed, &["fixed", "txt"]),
    (Format::Xml, &["xml", "xml"]),
    (Format::Json, &["json", "jsonl", "ndjson"]),
    (Format::Parquet, &["parquet", "parquet", "pq"]),
    (Format::Xlsx, &["xlsx", "xlsx", "xlsm"]),
];

/// To take one of these for delimited text would mislead.
const FOREIGN_EXTENSIONS: [&str; 12] =
    ["xls", "xlsb", "ods", "zip", "bz2", "xz", "avro", "orc", "duckdb", "sqlite", "pdf", "docx"];

/// The options that mean nothing to some formats, with those that have them.
const PARTICULAR: [(&str, &[Format]); 10] = [
    ("delimiter", &[Format::Delimited]),
    ("quote", &[Format::Delimited]),
    ("record_separator", &[Format::Delimited, Format::Fixed]),
    ("record_code", &[Format::Delimited, Format::Fixed]),
    ("record_length", &[Format::Fixed]),
    ("units", &[Format::Fixed]),
    ("start", &[Format::Fixed]),
    ("width", &[Format::Fixed]),
    ("path", &[Format::Xml, Format::Json]),
    ("sheet", &[Format::Xlsx]),
];

/// What a look at a table's files has found.
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) columns: Vec<Column>,
    /// Those that link the tables of one file.
    pub(crate) constraints: Vec<Constraint>,
    /// Options that a model could state, and the file's [parts](fact::table::PART).
    pub(crate) facts: Facts,
}

impl Format {
    pub(crate) const CHOICES: &str = "'delimited', 'fixed', 'xml', 'json', 'parquet' or 'xlsx'";

    pub(crate) fn named(word: &str) -> Option<Self> {
        WORDS.iter().find(|(_, words)| words.contains(&&*word.to_lowercase())).map(|(format, _)| *format)
    }

    pub(crate) fn implied_by(model: &Table) -> Option<Self> {
        ["record_length", "start", "width"].iter().any(|name| states(model, name)).then_some(Self::Fixed)
    }

    /// Text of any other name is delimited.
    pub(crate) fn of_file(name: &str) -> Self {
        Self::named(&extension(name)).filter(|format| *format != Self::Fixed).unwrap_or(Self::Delimited)
    }

    pub(crate) fn name(self) -> &'static str {
        WORDS[self as usize].1[0]
    }

    pub(crate) fn extension(self) -> &'static str {
        WORDS[self as usize].1[1]
    }

    /// Refuses an option that would be passed over, and packing around a format that has its own.
    pub(crate) fn check(self, model: &Table, file: &str) -> Result<()> {
        if !states(model, "format") && FOREIGN_EXTENSIONS.contains(&&*extension(file)) {
            let error = malformed(format!("Eltra has no format for `.{}` files", extension(file))).at(file);
            return Err(error.with_fix(format!("use one of {}", Self::CHOICES)));
        }
        if matches!(self, Self::Parquet | Self::Xlsx) && Packing::of(file).0 != Packing::None {
            let error = Error::new(Class::Unsupported, format!("{} is compressed already", self.name()));
            return Err(error.at(file).with_fix("leave out the `.gz` or `.zst`"));
        }
        match PARTICULAR.iter().find(|(name, formats)| states(model, name) && !formats.contains(&self)) {
            None => Ok(()),
            Some((name, formats)) => {
                let error = invalid(format!("the model has `{name}`, but its format is '{}'", self.name()));
                Err(error.with_fix(format!("leave it out, or set `format = '{}'`", formats[0].name())))
            }
        }
    }

    /// For a table whose model has no columns.
    pub(crate) fn survey(self, table: &FileTable, for_model: bool) -> Result<Survey> {
        match self {
            Self::Delimited => delimited::survey(table),
            Self::Fixed => fixed::survey(table),
            Self::Xml => xml::survey(table, for_model || table.options.has_keys),
            Self::Json => json::survey(table),
            Self::Parquet => parquet::survey(table),
            Self::Xlsx => xlsx::survey(table),
        }
    }

    /// `wanted` has the positions of the table's columns that will be looked at.
    pub(crate) fn open(self, table: &Arc<FileTable>, file: &DataFile, wanted: &[usize]) -> Result<Reader> {
        match self {
            Self::Delimited => delimited::open(table, file),
            Self::Fixed => fixed::open(table, file),
            Self::Xml => xml::open(table, file),
            Self::Json => json::open(table, file),
            Self::Parquet => parquet::open(table, file, wanted),
            Self::Xlsx => xlsx::open(table, file),
        }
    }
}

impl Survey {
    pub(crate) fn of_names(names: impl IntoIterator<Item = String>) -> Self {
        Self { columns: names.into_iter().map(untyped).collect(), ..Self::default() }
    }

    pub(crate) fn add_part(&mut self, name: &str, option: &str, value: &str) {
        self.facts.set(&[fact::table::PART, name].concat(), format!("{option}={value}"));
    }
}

pub(crate) fn untyped(name: String) -> Column {
    Column::new(name, eltra_sql::Type::TEXT).with(fact::column::UNTYPED, "")
}

/// In lower case, and before that of any packing.
pub(crate) fn extension(name: &str) -> String {
    Packing::of(name).1.rsplit_once('.').map_or("", |(_, extension)| extension).to_lowercase()
}

pub(crate) fn too_wide() -> Error {
    Error::new(Class::Resource, format!("the file has more than {MOST_COLUMNS} columns"))
}

pub(crate) fn too_deep() -> Error {
    Error::new(Class::Resource, format!("it is nested deeper than the limit of {DEEPEST} levels"))
}

/// The fault of a file's content.
pub(crate) fn malformed(message: impl std::fmt::Display) -> Error {
    Error::new(Class::Value, message)
}

fn states(model: &Table, name: &str) -> bool {
    model.columns.iter().map(|column| &column.facts).chain([&model.facts]).any(|facts| option(facts, name).is_some())
}
