//! Finds the tables that a copy is of, and where each goes.

use std::collections::HashMap;

use eltra_connector::Purpose;
use eltra_project::{Diagnostic, Schema, model_text};
use eltra_sql::{Facts, Name, Rule, Sql, Table, TableName, fact};
use glob::Pattern;

use super::{Copying, End, Existing, SOURCE, TARGET};
use crate::for_each::{ANY_CASE, FILE_OPTION};
use crate::parts::Part;
use crate::runner::Runner;
use crate::servers::{Access, Link, MISSING_TABLE};
use crate::{Result, kept};

pub(super) struct Pair {
    pub(super) source: Name,
    pub(super) target: Name,
    /// The files of their models, each with its text.
    pub(super) models: Vec<(String, String)>,
    pub(super) key: Vec<String>,
    /// The copy's other targets that this one refers to, and how long the longest such chain is.
    pub(super) parents: Vec<String>,
    pub(super) depth: usize,
    /// Keeps the source as the snapshot has it.
    pub(super) hold: Option<Sql>,
}

/// One end's server.
struct Side<'a> {
    end: &'a End,
    schema: &'a Schema,
    link: Link,
}

/// In order of depth. Also says whether both ends are one place.
pub(super) async fn find(runner: &mut Runner<'_, '_>, request: &Copying) -> Result<(Vec<Pair>, bool)> {
    let (from, to) = (Side::open(runner, SOURCE, &request.from).await?, Side::open(runner, TARGET, &request.to).await?);
    let mut sources = match &request.from.file {
        Some(file) => from.tables_in(file, request).await?,
        None => {
            let mut all = from.list().await?;
            let patterns = runner.engine.plugins.kept_tables().await?;
            all.retain(|table| !kept::is_kept(from.link.technology(), &patterns, table));
            choose(all, request.tables.as_deref())?.into_iter().map(|table| (table, from.options())).collect()
        }
    };
    sources.retain(|(table, _)| !request.excluded.iter().any(|pattern| matches(pattern, table)));
    let (merges, mut described) = (request.existing == Existing::Merge, HashMap::new());
    for (table, _) in sources.iter().filter(|_| from.link.runs_sql() && (merges || sources.len() > 1)) {
        described.insert(table.clone(), from.catalog(table, &Facts::default()).await?);
    }
    let whole = |table: &str| described.get(table).and_then(|table| table.facts.get(fact::table::WITHIN));
    sources.retain(|(table, _)| !whole(table).is_some_and(|whole| described.contains_key(whole)));
    check_files(request, from.link == to.link)?;
    if sources.len() > 1 && (request.new_name.is_some() || request.to.file.is_some()) {
        let fault = misuse(format!("there are {} tables to copy, and one target", sources.len()));
        return Err(
            fault.with_fix("choose one with `--table`, or copy to a database, or to a folder, which ends in `/`")
        );
    }
    let existing = if to.link.runs_sql() { to.list().await? } else { Vec::new() };
    let (mut pairs, mut taken) = (Vec::new(), HashMap::new());
    for (source, options) in &sources {
        let wanted = request.new_name.as_ref().or(request.to.file.as_ref()).unwrap_or(source);
        let there = Name::unquoted(wanted).find(&existing, |table| table).one();
        let target = there.map_or_else(|| new_name(wanted, &from, &to), Name::quoted);
        // In a folder, `s` and `s.csv` are one file.
        let stem = target
            .text
            .rsplit_once('.')
            .filter(|_| !to.link.runs_sql() && from.link.runs_sql())
            .and_then(|(stem, _)| taken.get(&stem.to_lowercase()).copied());
        if let Some(other) = taken.insert(target.text.to_lowercase(), source).or(stem) {
            let fault = misuse(format!("`{other}` and `{source}` would be copied to one target"));
            return Err(fault.with_fix("leave one out with `--exclude`, and copy it on its own, with `--as`"));
        }
        let mut written = to.options();
        request.to.file.iter().for_each(|file| written.set(FILE_OPTION, Pattern::escape(file)));
        let models = [(SOURCE, source, options), (TARGET, &target.text, &written)].into_iter().filter_map(
            |(schema, name, facts)| {
                let model = Table {
                    name: TableName { schema: None, name: name.clone() },
                    facts: facts.clone(),
                    ..Table::default()
                };
                (*facts != Facts::default()).then(|| (format!("models/{schema}.sql"), model_text(&model)))
            },
        );
        let held = match there {
            Some(table) if merges || sources.len() > 1 => to.catalog(table, &Facts::default()).await?,
            _ => Table::default(),
        };
        let own = described.get(source);
        let own_key =
            own.and_then(Table::primary_key).filter(|_| request.key.is_empty() && held.primary_key().is_none());
        let (models, key) = (models.collect(), own_key.unwrap_or(&request.key).into());
        let hold = own.and_then(|table| table.facts.sql(fact::table::HOLD, &[("table", table)]));
        pairs.push(Pair {
            source: Name::quoted(source),
            target,
            models,
            key,
            parents: parents_of(&held),
            depth: 0,
            hold,
        });
    }
    set_depths(&mut pairs);
    pairs.sort_by_key(|pair| pair.depth);
    Ok((pairs, from.link == to.link))
}

impl<'a> Side<'a> {
    async fn open<'r: 'a>(runner: &mut Runner<'r, '_>, name: &str, end: &'a End) -> Result<Self> {
        let (engine, schema) = (runner.engine, runner.engine.end(name)?);
        engine.connectors.check(&schema.server.address(&engine.environment)?)?;
        let link = runner.servers.of(schema, Access::Read).await?;
        if link.runs_sql() && !end.options.is_empty() {
            return Err(misuse(format!("options are for files, and the {name} is a database")));
        }
        Ok(Self { end, schema, link })
    }

    fn options(&self) -> Facts {
        self.end.options.iter().map(|(name, value)| ([fact::OPTION, &name.to_lowercase()].concat(), value)).collect()
    }

    async fn list(&self) -> Result<Vec<String>> {
        self.link.call(async |client| client.list(self.schema.physical.clone()).await).await
    }

    async fn catalog(&self, name: &str, options: &Facts) -> Result<Table> {
        self.link.sniffed(self.schema, Name::quoted(name), options, Purpose::Look).await
    }

    /// Each with its options. A workbook or a document may hold several.
    async fn tables_in(&self, file: &str, request: &Copying) -> Result<Vec<(String, Facts)>> {
        let mut options = self.options();
        options.set(FILE_OPTION, file);
        let stem = file.replace("[[]", "[").replace("[]]", "]");
        let stem = stem.trim_end_matches(".gz").trim_end_matches(".zst");
        let stem = stem.rsplit_once('.').map_or(stem, |(stem, _)| stem);
        let name = request.tables.as_deref().unwrap_or(stem);
        if name.contains(['*', '?'])
            && request.tables.is_none()
            && request.new_name.is_none()
            && request.to.file.is_none()
        {
            return Err(
                misuse(format!("the files `{file}` have no one name")).with_fix("name their table with `--table`")
            );
        }
        // To look costs a pass over a document, so only what can have parts is looked at.
        let may_have_parts =
            options.has("option.format") || [".xml", ".xls"].iter().any(|kind| file.to_lowercase().contains(kind));
        let table = if may_have_parts { self.catalog(name, &options).await? } else { Table::default() };
        let parts = if table.columns.is_empty() { Part::all_of(&table) } else { Vec::new() };
        if parts.is_empty() {
            return Ok(vec![(if name.contains(['*', '?']) { stem } else { name }.into(), options)]);
        }
        let chosen =
            choose(parts.iter().map(|part| part.name.into()).collect(), request.tables.as_deref().or(Some("*")))?;
        options.set("option.keys", "true");
        let parts = parts.iter().filter(|part| chosen.iter().any(|chosen| chosen == part.name));
        Ok(parts.map(|part| (part.name.into(), part.among(&options))).collect())
    }
}

/// A second copy would read what the first has written.
fn check_files(request: &Copying, is_one_folder: bool) -> Result<()> {
    match request.from.file.as_ref().zip(request.to.file.as_ref()).filter(|_| is_one_folder) {
        Some((glob, file))
            if *glob != Pattern::escape(file) && Pattern::new(glob).is_ok_and(|glob| glob.matches(file)) =>
        {
            Err(misuse(format!("the target `{file}` would be one of the files `{glob}`"))
                .with_fix("give it another name or folder"))
        }
        _ => Ok(()),
    }
}

/// A pattern with no wildcard is the very name.
fn matches(pattern: &str, table: &str) -> bool {
    pattern == table
        || (pattern.contains(['*', '?', '['])
            && Pattern::new(pattern).is_ok_and(|pattern| pattern.matches_with(table, ANY_CASE)))
}

fn choose(mut all: Vec<String>, wanted: Option<&str>) -> Result<Vec<String>> {
    all.sort();
    let unsaid = || {
        misuse("the source has tables, and none is chosen".into())
            .with_fix("pass `--table NAME`, or `--table '*'` for all")
    };
    let wanted = wanted.ok_or_else(unsaid)?;
    let named = Name::unquoted(wanted).find(&all, |table| table).one();
    let chosen: Vec<String> = all
        .iter()
        .filter(|table| named.map_or_else(|| matches(wanted, table), |named| named == *table))
        .cloned()
        .collect();
    let unknown =
        || Diagnostic::failed(MISSING_TABLE, format!("the source has no table `{wanted}`")).suggesting(wanted, &all);
    if chosen.is_empty() { Err(unknown()) } else { Ok(chosen) }
}

/// `EMP` means what `emp` does, and so does the name of the file `Emp.csv`. A table `shipDate` keeps its case.
fn new_name(name: &str, from: &Side<'_>, to: &Side<'_>) -> Name {
    let has_case = from.link.runs_sql() && name.contains(char::is_lowercase);
    let folded = to.link.technology().fold(&Name { text: name.into(), quoted: has_case });
    Name::quoted(folded)
}

fn parents_of(table: &Table) -> Vec<String> {
    let references = table
        .constraints
        .iter()
        .filter_map(|constraint| if let Rule::References(own) = &constraint.rule { Some(own) } else { None });
    references.map(|reference| reference.other_table.name.clone()).filter(|parent| *parent != table.name.name).collect()
}

/// In a circle of references no order is right, and the engine has the last word.
fn set_depths(pairs: &mut [Pair]) {
    let position = |name: &String| pairs.iter().position(|pair| Name::unquoted(name).matches(&pair.target.text));
    let parents: Vec<Vec<usize>> =
        pairs.iter().map(|pair| pair.parents.iter().filter_map(position).collect()).collect();
    for depth in 0..pairs.len() {
        let waiting: Vec<usize> =
            (0..pairs.len()).filter(|pair| parents[*pair].iter().any(|parent| pairs[*parent].depth == depth)).collect();
        if waiting.is_empty() {
            return;
        }
        waiting.into_iter().for_each(|pair| pairs[pair].depth = depth + 1);
    }
}

fn misuse(message: String) -> Diagnostic {
    Diagnostic::invalid("usage", message)
}
