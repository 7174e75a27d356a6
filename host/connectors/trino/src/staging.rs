//! Brings rows into the cluster: as Parquet files, which a Hive table shows to one INSERT.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::DataType;
use eltra_connector::{Batch, Cell, Class, Error, Result, RowSource, written_columns};
use eltra_sql::{Column, Sql, Table, TableName, Type, Value, fact, sql};
use eltra_store::Store;
use futures_util::{StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::catalog;
use crate::claims::{self, PREFIX};
use crate::session::Session;
use crate::settings::Settings;

/// One file is held in memory, and is one worker's share.
const FILE_BYTES: usize = 16 << 20;

/// The files of one write, and the table over them.
pub(crate) struct Staged {
    store: Store,
    /// Of both the folder and the table.
    name: String,
}

impl Session {
    pub(crate) async fn load(&mut self, name: TableName, given: &[Column], rows: &mut dyn RowSource) -> Result<u64> {
        let mut table = Table { columns: catalog::columns(&self.cluster, &name).await?, name, ..Table::default() };
        for column in table.columns.iter_mut().filter(|column| column.name == fact::ROW_NUMBER) {
            column
                .facts
                .set(fact::column::NUMBERED_BY, self.technology.facts.get(fact::ROW_NUMBER_VALUE).unwrap_or_default());
        }
        let columns = written_columns(&table.name, &table.columns, given)?;
        let Some(first) = rows.next().await? else { return Ok(0) };
        let (store, home) = (store(&self.cluster.settings)?, self.claims.home().await?);
        // With its schema, so that a sweeper can ask whether its owner lives.
        let name = format!("{PREFIX}{}_{:08x}_{}", self.claims.id, fastrand::u32(..), self.place(&home));
        self.sweep_staging(&store, &home).await?;
        let staged = self.staged.insert(Staged { store, name });
        let count = staged.put(first, rows, &columns).await?;
        let location = Value::Text(format!("{}/{}", staged.store.shown, staged.name));
        let name = staged.name.clone();

        let (schema, source) = (self.staging_schema(), self.staging_table(&name));
        let staged = |(column, number): (&Column, usize)| Column::new(format!("c{number}"), column.ty);
        let staged: Vec<Column> = columns.iter().zip(0..).map(staged).collect();
        let definition =
            Sql::join(", ", staged.iter().map(|column| sql!("{column} {ty}", column, ty = hive_type(column.ty))));
        let create = sql!(
            "create table {source} ({definition}) with (format = 'PARQUET', external_location = {location})",
            source,
            definition,
            location
        );
        if self.cluster.ask(&create).await.is_err() {
            self.cluster.ask(&sql!("create schema if not exists {schema}", schema)).await.map_err(unstaged)?;
            self.cluster.ask(&create).await.map_err(unstaged)?;
        }
        let value = |(column, staged): (&Column, &Column)| match column.facts.has(fact::column::NATIVE_TYPE) {
            // The cast rounds, and drops fields. Parsing puts those in order.
            true => sql!(
                "if({staged} is null or json_parse(json_format(cast({nested} as json))) = json_parse({staged}), {nested}, \
                 fail('eltra refuses ' || {name} || ': ' || {staged}))",
                staged,
                nested = sql!("cast(json_parse({staged}) as {ty})", staged, ty = self.technology.type_of(column)),
                name = Value::from(column.name.as_str()),
            ),
            false => sql!("cast({staged} as {ty})", staged, ty = self.technology.type_of(column)),
        };
        // A cluster that sees other files than were written must load none.
        let select = sql!(
            "select {values} from {source} where if((select count(*) from {source}) = {count}, true, \
             fail('the cluster does not see the files in `staging`'))",
            values = Sql::join(", ", columns.iter().zip(&staged).map(value)),
            source,
            count = Value::from(count),
        );
        let insert = table.insert(&columns, &select).render(&self.technology)?;
        let precision = format!("{}.timestamp_precision=MICROSECONDS", self.cluster.settings.staging_catalog);
        self.claims.check_lease().await?;
        let written = self.cluster.execute(insert, &[precision], &mut self.running).await?;
        if written != count {
            let message = format!("{count} rows were put in {location}, but the cluster loaded {written}");
            return Err(
                Error::new(Class::Resource, message).with_fix("set `staging` to a place that every worker can read")
            );
        }
        Ok(written)
    }

    /// What cannot be removed now is swept later.
    pub(crate) async fn clear_staging(&mut self) {
        if let Some(Staged { store, name }) = &self.staged {
            self.remove(store, name).await.ok();
        }
        self.staged = None;
    }

    /// Removes what dead connections with the same home have left.
    async fn sweep_staging(&self, store: &Store, home: &str) -> Result<()> {
        let listed = store.objects.list_with_delimiter(Some(&store.root)).await.map_err(|error| store.fault(error))?;
        let end = format!("_{}", self.place(home));
        let folders =
            listed.common_prefixes.iter().filter_map(|folder| folder.filename()).filter(|name| name.ends_with(&end));
        let mut old: Vec<(&str, &str)> = folders.filter_map(|name| Some((claims::owner(name)?, name))).collect();
        old.retain(|(id, _)| *id != self.claims.id && !self.claims.clock.is_fresh(id));
        if !old.is_empty() {
            let living = self.claims.sweep(home).await?;
            for (_, name) in old.into_iter().filter(|(id, _)| !living.contains_key(*id)) {
                self.remove(store, name).await.ok();
            }
        }
        Ok(())
    }

    async fn remove(&self, store: &Store, name: &str) -> Result<()> {
        self.cluster.ask(&sql!("drop table if exists {table}", table = self.staging_table(name))).await.ok();
        let files = store.objects.list(Some(&store.key(name)?)).map_ok(|file| file.location).boxed();
        store.objects.delete_stream(files).try_collect::<Vec<_>>().await.map(drop).map_err(|error| store.fault(error))
    }

    fn place(&self, home: &str) -> String {
        let Settings { address, catalog, .. } = &*self.cluster.settings;
        claims::digest(&format!("{address} {catalog} {home}"))
    }

    fn staging_schema(&self) -> Sql {
        let Settings { staging_catalog, staging_schema, .. } = &*self.cluster.settings;
        Sql::join(".", [staging_catalog, staging_schema].map(Sql::name))
    }

    fn staging_table(&self, name: &str) -> Sql {
        Sql::join(".", [self.staging_schema(), Sql::name(name)])
    }
}

impl Staged {
    /// Gives how many rows there are.
    async fn put(&self, first: Batch, rows: &mut dyn RowSource, columns: &[Column]) -> Result<u64> {
        let failed = |error| Error::new(Class::Other, format!("cannot write Parquet: {error}"));
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let (mut count, mut batch) = (0, Some(arrays(&first, columns, 0)?));
        while let Some(schema) = batch.as_ref().map(RecordBatch::schema) {
            let key = self.store.key(&format!("{}/{count}.parquet", self.name))?;
            let mut file = ArrowWriter::try_new(Vec::new(), schema, Some(properties.clone())).map_err(failed)?;
            while let Some(taken) = batch.take_if(|_| file.bytes_written() + file.in_progress_size() < FILE_BYTES) {
                file.write(&taken).map_err(failed)?;
                count += taken.num_rows() as u64;
                batch = rows.next().await?.map(|batch| arrays(&batch, columns, count)).transpose()?;
            }
            let bytes = file.into_inner().map_err(failed)?;
            self.store.objects.put(&key, bytes.into()).await.map_err(|error| self.store.fault(error))?;
        }
        Ok(count)
    }
}

fn store(settings: &Settings) -> Result<Store> {
    match settings.staging.as_deref() {
        Some(url) if url.starts_with("s3:") => Store::s3(url, None),
        Some(folder) => Store::folder(&settings.directory.join(folder.trim_start_matches("file:"))),
        None => Err(Error::new(
            Class::Unsupported,
            "rows from elsewhere reach Trino as files, and there is no place for them",
        )
        .with_fix("end the URL with `?staging=s3://BUCKET/PREFIX`, or with a folder that every worker can read")),
    }
}

fn unstaged(error: Error) -> Error {
    error.with_fix(
        "the cluster reads staged files through a Hive catalog: name it in the URL, as `staging_catalog=NAME`",
    )
}

/// That of the [`arrays`] of a column.
fn hive_type(ty: Type) -> Sql {
    Sql::code(match ty {
        _ if ty.is_integer() => "bigint".into(),
        Type::Decimal { precision: ..=18, .. } | Type::Boolean | Type::Real | Type::Double | Type::Date => {
            ty.to_string()
        }
        Type::Binary => "varbinary".into(),
        Type::Timestamp { .. } | Type::TimestampTz { .. } => "timestamp".into(),
        _ => "varchar".into(),
    })
}

fn arrays(batch: &Batch, columns: &[Column], first_row: u64) -> Result<RecordBatch> {
    let refuses = |cell: Cell<'_>, ty: Type| {
        let is_endless = matches!(cell, Cell::Endless { .. }) || ty.is_decimal() && matches!(cell, Cell::Double(_));
        is_endless.then_some("in Trino, such a value is finite")
    };
    let for_hive = |array: ArrayRef| -> ArrayRef {
        match array.data_type() {
            // Hive would move an instant into the zone of the server.
            DataType::Timestamp(..) => {
                Arc::new(array.as_primitive::<TimestampMicrosecondType>().clone().with_timezone_opt(None::<String>))
            }
            DataType::Time64(_) => {
                let times = array.as_primitive::<arrow_array::types::Time64MicrosecondType>().iter();
                Arc::new(times.map(|time| time.map(|time| Cell::Time(time).to_string())).collect::<StringArray>())
            }
            _ => array,
        }
    };
    let arrays = batch.decode()?.into_arrays(columns, first_row, refuses)?.into_iter().map(for_hive);
    Ok(RecordBatch::try_from_iter_with_nullable(
        arrays.zip(0..).map(|(array, number)| (format!("c{number}"), array, true)),
    )?)
}
