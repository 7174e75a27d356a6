//! The jobs that a mapping's file stands for: one, or under `for_each` one for each table that matches.

use std::collections::HashMap;

use eltra_project::{Diagnostic, Faults, Kind, Located, Model, Schema, Variables};
use eltra_sql::Name;
use glob::{MatchOptions, Pattern};

use crate::job::Job;
use crate::runner::{Mode, Runner};
use crate::servers::Access;
use crate::{Engine, Result, kept};

pub(crate) const TABLE: &str = "TABLE";
pub(crate) const FILE_OPTION: &str = "option.file";
pub(crate) const ANY_CASE: MatchOptions =
    MatchOptions { case_sensitive: false, require_literal_separator: false, require_literal_leading_dot: false };

/// The object that a job is of.
pub(crate) fn file_of(job: &str) -> &str {
    job.split('/').next().unwrap_or(job)
}

impl<'a> Engine<'a> {
    /// `name` may also be that of one job. Not `online`, a made-up table stands for those of `for_each`.
    pub(crate) async fn jobs(&self, name: &str, variables: &Variables, online: bool) -> Result<Vec<Job<'a>>, Faults> {
        let (file, only) = name.split_once('/').map_or((name, None), |(file, table)| (file, Some(table)));
        let mapping = self.project.mapping(file)?;
        let Some(for_each) = &mapping.for_each else {
            let mapping = if only.is_some() { self.project.mapping(name)? } else { mapping };
            return Ok(vec![Job::new(self, name.into(), mapping, variables.clone()).await?]);
        };
        let job = async |table: &str| {
            let mut variables = variables.clone();
            variables.declare(TABLE, Kind::Identifier, Some(table.into()));
            Job::new(self, format!("{file}/{table}"), self.project.mapping(file)?, variables).await
        };
        let ((schema, pattern), sample) = (self.parse_pattern(for_each)?, job("table").await?);
        if !online {
            return Ok(vec![sample]);
        }
        let all = self.tables_of(schema).await?;
        let matching: Vec<&String> = all.iter().filter(|table| pattern.matches_with(table, ANY_CASE)).collect();
        let chosen: Vec<_> = matching.iter().filter(|table| only.is_none_or(|only| only == **table)).collect();
        if chosen.is_empty() {
            let wanted = only.unwrap_or(pattern.as_str());
            let fault =
                Diagnostic::failed("unknown-table", format!("no table of `{}` matches `{wanted}`", schema.name));
            return Err(fault.at(&for_each.span).suggesting(wanted, &all).into());
        }
        let mut spellings = HashMap::new();
        for table in &matching {
            if let Some(twin) = spellings.insert(table.to_lowercase(), table) {
                let message =
                    format!("`{twin}` and `{table}` differ only in case, and would be loaded into one target");
                let fault = Diagnostic::failed("duplicate-name", message).at(&for_each.span);
                return Err(fault.with_fix("leave them out of the pattern, and give each a mapping of its own").into());
            }
        }
        let mut jobs = Vec::new();
        for table in chosen {
            jobs.push(job(table).await?);
        }
        Ok(jobs)
    }

    pub(crate) fn parse_pattern(&self, text: &Located<String>) -> Result<(&'a Schema, Pattern)> {
        let parts = text.split_once('.').and_then(|(schema, pattern)| Some((schema, Pattern::new(pattern).ok()?)));
        let malformed =
            || Diagnostic::invalid("invalid-name", "this must be a logical schema and a pattern, such as \"shop.*\"");
        let (schema, pattern) = parts.ok_or_else(|| malformed().at(&text.span))?;
        Ok((self.context.schema(&Name::unquoted(schema)).map_err(|unknown| unknown.at(&text.span))?, pattern))
    }

    /// Its tables, with each model that names files in place of those.
    pub(crate) async fn datastores_of(&self, schema: &Schema, models: &[Model]) -> Result<Vec<Name>> {
        let globs: Vec<(&Name, &str)> =
            models.iter().filter_map(|model| Some((&model.name, model.table.facts.get(FILE_OPTION)?))).collect();
        let is_covered = |table: &str| {
            globs.iter().any(|(name, glob)| {
                // A file is listed by its stem, which is what the glob has before one of its dots.
                let stems = glob.match_indices('.').map(|(dot, _)| &glob[..dot]).chain([*glob]);
                Name::unquoted(table).matches(&name.text)
                    || stems.filter_map(|stem| Pattern::new(stem).ok()).any(|stem| stem.matches(table))
            })
        };
        let others = self.tables_of(schema).await?.into_iter().filter(|table| !is_covered(table)).map(Name::quoted);
        Ok(others.chain(globs.iter().map(|(name, _)| (*name).clone())).collect())
    }

    /// In order of name, and without those that Eltra keeps there itself.
    pub(crate) async fn tables_of(&self, schema: &Schema) -> Result<Vec<String>> {
        let list = async |runner: &mut Runner<'_, '_>| {
            let link = runner.servers.of(schema, Access::Read).await?;
            Ok((link.call(async |client| client.list(schema.physical.clone()).await).await?, link))
        };
        let (mut tables, link) = Runner::new(self, self.variables.clone(), Mode::Query).supervise(list).await?;
        let patterns = self.plugins.kept_tables().await?;
        tables.retain(|table| !kept::is_kept(link.technology(), &patterns, table));
        tables.sort();
        tables.dedup();
        Ok(tables)
    }
}
