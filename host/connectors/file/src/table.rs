//! A table that is kept in files: its columns, and where each file has them.

use eltra_connector::{Class, Error, Lookup, Result};
use eltra_sql::{Column, Name, Table, TableName, Type, fact};

use crate::delimited::{Layout, Splitter};
use crate::folder::{DataFile, Folder};
use crate::options::Options;

pub(crate) const FILE_COLUMN: &str = "_file";
pub(crate) const LINE_COLUMN: &str = "_line";

pub(crate) struct FileTable {
    pub(crate) name: String,
    pub(crate) files: Vec<DataFile>,
    pub(crate) options: Options,
    /// From the model, or else from the first file's header.
    pub(crate) columns: Vec<Column>,
    pub(crate) modelled: bool,
}

impl FileTable {
    pub(crate) fn open(folder: &Folder, lookup: Lookup) -> Result<Self> {
        let options = lookup.model.as_ref().map(Options::of).transpose()?.unwrap_or_default();
        let files = match &options.glob {
            Some(glob) => folder.matching(glob)?,
            None => vec![folder.find(&lookup)?],
        };
        let columns = lookup.model.map(|model| model.columns).unwrap_or_default();
        if let Some(column) = columns.iter().find(|column| column.ty == Type::Other) {
            let declared = column.facts.get(fact::column::NATIVE_TYPE).unwrap_or_default();
            let error = Error::new(Class::Statement, format!("a file's column cannot have the type `{declared}`"));
            return Err(error.in_column(&column.name).with_fix("use text, or a standard type of number, date or time"));
        }
        let mut table = Self { name: lookup.name.text, files, options, modelled: !columns.is_empty(), columns };
        let names = Splitter::open(&table, &table.files[0])?.layout().names.clone();
        if !table.modelled {
            table.columns = names.into_iter().map(untyped).collect();
        }
        Ok(table)
    }

    pub(crate) fn describe(&self) -> Table {
        let mut columns = self.columns.clone();
        let folder = self.files[0].shown.strip_suffix(&self.files[0].name).unwrap_or_default();
        for (name, ty, before) in [(FILE_COLUMN, Type::TEXT, folder), (LINE_COLUMN, Type::BigInt, ":")] {
            if !self.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name)) {
                let facts = [(fact::column::HIDDEN, ""), (fact::column::LOCATES, before)].into_iter().collect();
                columns.push(Column { facts, ..Column::new(name, ty) });
            }
        }
        Table { name: TableName { schema: None, name: self.name.clone() }, columns, ..Table::default() }
    }

    pub(crate) fn position(&self, name: &str) -> Result<usize> {
        let position = self.columns.iter().position(|column| column.name == name);
        position.ok_or_else(|| {
            Error::new(Class::NotFound, "there is no such column").in_column(name).at(&self.files[0].shown)
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    /// Which field of a file's records each column is: by name where the header has them all, else by position.
    pub(crate) fn fields_in(&self, layout: &Layout) -> Result<Vec<usize>> {
        let names = &layout.names;
        if self.columns.iter().map(|column| &column.name).eq(names) {
            return Ok((0..names.len()).collect());
        }
        let find =
            |column: &Column| Name::unquoted(&column.name).find(names.iter().enumerate(), |(_, name)| name).one();
        let found: Vec<Option<usize>> =
            self.columns.iter().map(|column| find(column).map(|(field, _)| field)).collect();
        let same_width = names.len() == found.len();
        if let Some(fields) = found.iter().copied().collect::<Option<Vec<_>>>()
            && (self.modelled || same_width || found.is_empty())
        {
            return Ok(fields);
        }
        let none_moved = found.iter().enumerate().all(|(position, field)| field.is_none_or(|field| field == position));
        if self.modelled && same_width && none_moved {
            return Ok((0..names.len()).collect());
        }
        let expected: Vec<&str> = self.columns.iter().map(|column| column.name.as_str()).collect();
        let whose = if self.modelled { "its model has" } else { "the first file has" };
        let has = if layout.has_header {
            format!("the columns {}", names.join(", "))
        } else {
            format!("{} fields", names.len())
        };
        Err(Error::new(Class::Value, format!("the file has {has}, but {whose} {}", expected.join(", "))))
    }
}

fn untyped(name: String) -> Column {
    Column { facts: [(fact::column::UNTYPED, "")].into_iter().collect(), ..Column::new(name, Type::TEXT) }
}
