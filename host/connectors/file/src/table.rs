//! A table that is kept in files: its columns, and where each file has them.

use std::sync::Arc;

use eltra_connector::{Class, Error, Lookup, Purpose, Result};
use eltra_sql::{Column, Constraint, Facts, Name, Table, TableName, Type, fact};

use crate::fixed;
use crate::folder::{DataFile, Folder};
use crate::format::{Format, Survey, malformed};
use crate::options::{Options, invalid, option, set_option};

pub(crate) const FILE_COLUMN: &str = "_file";
pub(crate) const LINE_COLUMN: &str = "_line";

#[derive(Clone)]
pub(crate) struct FileTable {
    pub(crate) name: String,
    pub(crate) files: Vec<DataFile>,
    pub(crate) format: Format,
    pub(crate) options: Options,
    /// From the model, or else from the files.
    pub(crate) columns: Vec<Column>,
    pub(crate) modelled: bool,
    /// Of the [`Survey`].
    pub(crate) found: Facts,
    pub(crate) constraints: Vec<Constraint>,
}

impl FileTable {
    pub(crate) fn open(folder: &Folder, lookup: &Lookup) -> Result<Arc<Self>> {
        let model = lookup.model.clone().unwrap_or_default();
        let files = folder.files(lookup, &Options::of(&model)?)?;
        let first = files.first().ok_or_else(|| invalid("the table has no file"))?.name.clone();
        let mut table = Self::of_model(&lookup.name.text, model, &first)?;
        table.files = files;
        table.survey(lookup.purpose == Purpose::Reverse)
    }

    /// With no files yet. `file` is the name of one.
    pub(crate) fn of_model(name: &str, model: Table, file: &str) -> Result<Self> {
        if let Some(column) = model.columns.iter().find(|column| column.ty == Type::Other) {
            let declared = column.facts.get(fact::column::NATIVE_TYPE).unwrap_or_default();
            let error = invalid(format!("a file's column cannot have the type `{declared}`"));
            return Err(error.in_column(&column.name).with_fix("use text, or a standard type of number, date or time"));
        }
        let options = Options::of(&model)?;
        let format = options.format.unwrap_or_else(|| Format::of_file(file));
        format.check(&model, file)?;
        let (files, found, constraints, modelled) =
            (Vec::new(), Facts::default(), Vec::new(), !model.columns.is_empty());
        Ok(Self { name: name.into(), files, format, options, columns: model.columns, modelled, found, constraints })
    }

    /// Takes from the files what the model leaves out, and sees that they can be opened.
    pub(crate) fn survey(mut self, for_model: bool) -> Result<Arc<Self>> {
        let first = self.files[0].clone();
        let in_first = |error: Error| {
            if error.place.is_some() || error.class() == Class::Statement { error } else { error.at(&first.shown) }
        };
        if self.modelled {
            let table = Arc::new(self);
            return table.format.open(&table, &first, &[]).map_err(in_first).map(|_| table);
        }
        if for_model && fixed::is_likely(&self) {
            self.format = Format::Fixed;
        }
        let Survey { columns, constraints, facts } = self.format.survey(&self, for_model).map_err(in_first)?;
        self.options.path = self.options.path.or(option(&facts, "path").map(Into::into));
        self.options.sheet = self.options.sheet.or(option(&facts, "sheet").map(Into::into));
        if self.format == Format::Fixed {
            self.options.header = self.options.header.or(option(&facts, "header").and_then(|lines| lines.parse().ok()));
        }
        Ok(Arc::new(Self { columns, constraints, found: facts, ..self }))
    }

    pub(crate) fn describe(&self) -> Table {
        let mut columns = self.columns.clone();
        let folder = self.files[0].shown.strip_suffix(&self.files[0].name).unwrap_or_default();
        for (name, ty, before) in [(FILE_COLUMN, Type::TEXT, folder), (LINE_COLUMN, Type::BigInt, ":")] {
            if !self.columns.is_empty() && !self.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name)) {
                let facts = [(fact::column::HIDDEN, ""), (fact::column::LOCATES, before)].into_iter().collect();
                columns.push(Column { facts, ..Column::new(name, ty) });
            }
        }
        let mut facts = self.found.clone();
        set_option(&mut facts, "file", self.options.glob.clone().unwrap_or(glob::Pattern::escape(&self.files[0].name)));
        set_option(&mut facts, "format", self.format.name());
        let name = TableName { schema: None, name: self.name.clone() };
        Table { name, columns, constraints: self.constraints.clone(), facts, ..Table::default() }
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
    pub(crate) fn fields_in(&self, names: &[String], has_header: bool) -> Result<Arc<[usize]>> {
        if self.columns.iter().map(|column| &column.name).eq(names) {
            return Ok((0..names.len()).collect());
        }
        let find =
            |column: &Column| Name::unquoted(&column.name).find(names.iter().enumerate(), |(_, name)| name).one();
        let found: Vec<Option<usize>> =
            self.columns.iter().map(|column| find(column).map(|(field, _)| field)).collect();
        let same_width = names.len() == found.len();
        if let Some(fields) = found.iter().copied().collect::<Option<_>>()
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
        let has =
            if has_header { format!("the columns {}", names.join(", ")) } else { format!("{} fields", names.len()) };
        Err(malformed(format!("the file has {has}, but {whose} {}", expected.join(", "))))
    }
}
