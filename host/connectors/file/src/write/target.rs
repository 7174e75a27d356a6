//! The one file that a connection writes, from its lock to its commit.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use eltra_connector::{Class, Error, Lookup, Result, RowSource};
use eltra_sql::{Column, Table, TableName, fact};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::Writing;
use super::draft::Draft;
use crate::folder::{DataFile, Folder, unwritable};
use crate::format::{Format, extension};
use crate::options::{Options, invalid};
use crate::read;
use crate::table::FileTable;
use crate::text::{CHUNK_BYTES, Input, Packing, Separator};
use crate::{delimited, xlsx};

const LOCK_POLL: Duration = Duration::from_millis(10);

pub(crate) struct Target {
    folder: Folder,
    pub(crate) path: PathBuf,
    /// As the model has it, with no file.
    table: FileTable,
    draft: Option<Draft>,
    is_cleared: bool,
    /// `Some(false)` from the start of a write until it is complete.
    is_written: Option<bool>,
}

impl Target {
    pub(crate) fn find(folder: &Folder, lookup: &Lookup) -> Result<Self> {
        let model = lookup.model.clone().unwrap_or_default();
        let name = file_name(folder, lookup, &Options::of(&model)?)?;
        let table = FileTable::of_model(&lookup.name.text, model, &name)?;
        Ok(Self {
            folder: folder.clone(),
            path: folder.root.join(name),
            table,
            draft: None,
            is_cleared: false,
            is_written: None,
        })
    }

    pub(crate) async fn lock(&mut self) -> Result<()> {
        loop {
            self.draft = Draft::try_lock(&self.path).map_err(|error| unwritable(&self.shown(), error))?;
            if self.draft.is_some() {
                return Ok(());
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    /// With the model's columns alone. Those of the file count only if it is appended to, which the write finds out.
    pub(crate) async fn describe(&self) -> Result<Table> {
        let missing = || Error::new(Class::NotFound, format!("there is no file {}", self.shown()));
        let old = self.old()?.ok_or_else(missing)?;
        let name = TableName { schema: None, name: old.files[0].name.clone() };
        let mut table = Table { name, columns: old.columns.clone(), ..Table::default() };
        // To survey a document is to read all of it.
        let is_document = matches!(old.format, Format::Json | Format::Xml) && old.bytes() > 1 << 16;
        let has_rows =
            move || old.bytes() > 0 && (is_document || !old.survey(false).is_ok_and(|old| !read::has_rows(old)));
        table.facts.flag(fact::table::EMPTY, !spawn_blocking(has_rows).await?);
        Ok(table)
    }

    pub(crate) async fn clear(&mut self) -> Result<u64> {
        self.is_cleared = true;
        let Some(mut old) = self.old()? else { return Ok(0) };
        old.options.rejects = true;
        spawn_blocking(move || {
            if old.format == Format::Xlsx {
                xlsx::refuse_other_sheets(&old)?;
            }
            let file = old.files[0].clone();
            Ok(old.survey(false).and_then(read::count).unwrap_or_else(|_| lines_in(&file)))
        })
        .await?
    }

    /// Whether the rows are all that the file will have, and are spelt as usual.
    pub(crate) fn takes_csv(&self) -> bool {
        (self.is_cleared || !self.path.exists()) && delimited::is_usual(&self.table, &self.shown())
    }

    pub(crate) async fn write(&mut self, given: Vec<Column>, rows: &mut dyn RowSource) -> Result<u64> {
        let draft = self.draft.as_ref().filter(|_| self.is_written.is_none());
        let draft = draft.ok_or_else(|| Error::unsupported("write a file twice in one transaction, or read-only"))?;
        let mut output = draft.output(&self.shown()).map_err(|error| unwritable(&self.shown(), error))?;
        let old = self.old()?.filter(|old| !self.is_cleared && old.bytes() > 0);
        let (name, table) = (self.shown(), old.unwrap_or_else(|| self.table.clone()));
        self.is_written = Some(false);

        let (sender, mut batches) = mpsc::channel(2);
        let next = move || batches.blocking_recv().ok_or_else(|| Error::new(Class::Other, "the write was abandoned"));
        let writer = spawn_blocking(move || {
            Writing::new(name, table, given)?.write(Box::new(next), &mut output)?;
            output.flush().map_err(|error| output.failed(error))
        });
        let mut count = 0;
        loop {
            let batch = rows.next().await?;
            let (more, first_row) = (batch.as_ref().map(eltra_connector::Batch::count), count);
            count += more.unwrap_or(0);
            if sender.send(batch.map(|batch| (batch, first_row))).await.is_err() || more.is_none() {
                break;
            }
        }
        writer.await??;
        self.is_written = Some(true);
        Ok(count)
    }

    pub(crate) fn commit(self) -> Result<()> {
        let shown = self.shown();
        match (self.is_written, self.draft) {
            (Some(true), Some(draft)) => draft.publish().map_err(|error| unwritable(&shown, error)),
            (None, _) if !self.is_cleared => Ok(()),
            _ => Err(unwritable(&shown, "its new content is not complete")),
        }
    }

    /// The table over the file as it is, not yet surveyed.
    fn old(&self) -> Result<Option<FileTable>> {
        match self.folder.file(self.path.clone()) {
            Err(missing) if missing.class() == Class::NotFound => Ok(None),
            file => Ok(Some(FileTable { files: vec![file?], ..self.table.clone() })),
        }
    }

    fn shown(&self) -> String {
        self.folder.shown(&self.path)
    }
}

/// Stands in for the rows of a file that cannot be read, so that the guards on removing them still hold.
fn lines_in(file: &DataFile) -> u64 {
    let (end, Ok(mut input)) = (Separator::line_feed(), Input::open(file, None)) else { return 1 };
    while let Ok(Some(_)) = input.records(CHUNK_BYTES, &end, |bytes| Some(bytes.len())) {}
    input.line - 1
}

/// The model's, or that of the file which the name finds, or else the name with its format's extension.
fn file_name(folder: &Folder, lookup: &Lookup, options: &Options) -> Result<String> {
    let name = &lookup.name.text;
    if let Some(glob) = &options.glob {
        let plain = ["[[]", "[]]", "[*]", "[?]"]
            .iter()
            .fold(glob.clone(), |glob, escaped| glob.replace(escaped, &escaped[1..2]));
        let is_pattern = glob::Pattern::escape(&plain) != *glob;
        return if is_pattern {
            Err(invalid(format!("a target is one file, and '{glob}' is a glob")))
        } else {
            Ok(plain)
        };
    }
    if name.contains('/') || name.starts_with('.') || name.is_empty() {
        let error = invalid(format!("`{name}` cannot be the name of a file"));
        return Err(error.with_fix("for a file in another folder, set `file` in a model"));
    }
    let extension = extension(name);
    let has_extension =
        (1..=7).contains(&extension.len()) && extension.starts_with(|first: char| first.is_ascii_alphabetic());
    let usual = options.format.unwrap_or(Format::Delimited).extension();
    // `report` must not mean `report.pdf`.
    let is_data = |file: &str| {
        let is_named = Format::named(&crate::format::extension(file)).is_some() || file == name;
        is_named && options.format.is_none_or(|format| Format::of_file(file) == format || format == Format::Fixed)
    };
    match folder.find(&lookup.name) {
        _ if has_extension => Ok(name.clone()),
        Ok(file) if is_data(&file.name) => Ok(file.name),
        Err(error) if error.class() != Class::NotFound => Err(error),
        _ => {
            let unpacked = Packing::of(name).1;
            Ok(format!("{unpacked}.{usual}{}", &name[unpacked.len()..]))
        }
    }
}
