//! A query's rows to a file, as an ordinary mapping that is made in memory. So they never pass through the tool.

use eltra_plugin::{Attributes, attributes};
use eltra_project::{Diagnostic, Kind, Schema, Server, SourceFile, Span, model_text};
use eltra_sql::{Name, Table, TableName, fact};

use super::host::{Host, refused};
use super::template::HANDLE;
use crate::job::{Job, first};
use crate::load::load;
use crate::runner::{Mode, Runner};
use crate::{Engine, Result, query};

/// Of the mapping, and of the logical schema of its target.
const NAME: &str = "eltra_unload";

impl Host<'_> {
    /// The one that is named, or whose handle stands for the password. A URL must be that schema's.
    fn source(&self, arguments: &Attributes) -> Result<&Schema> {
        let (engine, handle) = (self.engine, arguments.text("password").and_then(|text| text.strip_prefix(HANDLE)));
        let fault =
            |message: &str| Diagnostic::invalid("tool", message).with_fix("name a logical schema, as in -SCHEMA=dw");
        let name =
            arguments.text("schema").or(handle).ok_or_else(|| fault("a connection comes only from eltra.toml"))?;
        let schema = self.context.schema(&Name::unquoted(name))?;
        match arguments.text("url") {
            Some(url) if url != schema.server.address(&engine.environment)?.place() => {
                Err(fault("the URL is not that of the password's server"))
            }
            _ => Ok(schema),
        }
    }

    pub(super) async fn describe(&self, arguments: &Attributes) -> Result<Attributes> {
        let home = Name::unquoted(&self.source(arguments)?.name);
        let span = Span::whole(SourceFile::new("query", arguments.text("query").unwrap_or_default()).into());
        let columns = self
            .read(async |runner| query::describe(runner, &home, &span).await)
            .await
            .map_err(Diagnostic::unplaced)?;
        Ok(attributes!["table" => Some(Table { columns, ..Table::default() })])
    }

    /// Gives how many rows.
    pub(super) async fn unload(&self, arguments: &Attributes) -> Result<u64> {
        self.refuse_if_pending()?;
        let (engine, source, mut variables) = (self.engine, self.source(arguments)?, self.variables.clone());
        let path = self.access()?.resolve(arguments.text("path").unwrap_or_default()).map_err(refused)?;
        let [folder, file] = [path.parent(), path.file_name().map(AsRef::as_ref)]
            .map(|part| part.map(|part| part.display().to_string()));

        let mut model = arguments.table("table").cloned().unwrap_or_default();
        model.name = TableName { schema: None, name: "file".into() };
        model.facts.set(&[fact::OPTION, "file"].concat(), glob::Pattern::escape(&file.unwrap_or_default()));
        // As variables, since a model's text is searched for those.
        let mut count = 0;
        for facts in model.columns.iter_mut().map(|column| &mut column.facts).chain([&mut model.facts]) {
            for (key, value) in facts.clone().into_iter().filter(|(_, value)| value.contains('#')) {
                count += 1;
                variables.declare(&format!("ELTRA_OPTION_{count}"), Kind::Text, Some(value.as_str().into()));
                facts.set(&key, format!("#ELTRA_OPTION_{count}"));
            }
        }
        let (staging, query) = (serde_json::json!(source.name), arguments.text("query").unwrap_or_default());
        let header =
            format!("target = '{NAME}.file'\nstaging = {staging}\noptions = {{ truncate = true, allow_empty = true }}");
        let files = [
            (format!("mappings/{NAME}.sql"), format!("/*\n{header}\n*/\n{query}")),
            (format!("models/{NAME}.sql"), model_text(&model)),
        ];
        let project = engine.project.with_files(files).map_err(first)?;
        let mut context = self.context.clone();
        context.schemas.push(Schema {
            name: NAME.into(),
            server: Server::of_url("file:.", None).into(),
            physical: folder,
            work: None,
        });
        let engine = Engine { project: &project, ..engine.within(&context, variables.clone()) };

        let run = async {
            let mut mapping = project.mapping(NAME).map_err(first)?;
            mapping.home = Some(Name::unquoted(&source.name));
            let mut job = Job::new(&engine, NAME.into(), mapping, variables.clone()).await.map_err(first)?;
            let mut runner = Runner::new(&engine, variables, Mode::Amend);
            runner.supervise(async |runner| load(runner, &mut job).await).await?.map_or(Ok(()), Err)?;
            match runner.counts.errors {
                0 => Ok(runner.counts.inserts),
                _ => Err(Diagnostic::failed("value", runner.findings()).with_note("the file has the other rows")),
            }
        };
        run.await.map_err(Diagnostic::unplaced)
    }
}
