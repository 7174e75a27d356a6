//! `eltra plugin info`

use eltra_plugin::tool::Tool;
use eltra_plugin::{Attribute, Module, OptionSpec};
use eltra_plugins::{Description, Entry, Library};
use eltra_project::{Faults, Grant, Project};
use serde_json::{Value, json};

use super::listed;
use crate::arguments::Global;
use crate::output::{self, Table, visible};

/// It needs no project, but for a plugin that is installed in one.
pub(super) async fn show(global: &Global, standard: &Library, source: &str) -> Result<(), Faults> {
    if let Some(module) =
        standard.standard_modules().await?.manifest.modules.iter().find(|module| module.name == source)
    {
        return Ok(if global.json {
            output::print_json(&module_object(module))
        } else {
            output::print(module_text(module))
        }?);
    }
    let project = Project::find(global.project.as_deref()).ok().map(Project::open).transpose()?;
    let own = project.as_ref().map(|project| standard.of_project(project));
    let library = own.as_ref().unwrap_or(standard);
    let Description { label, plugin, entry } = library.describe(&library.fetch(source).await?).await?;
    let is_installed = library.entries()?.any(|own| own.digest == entry.digest);
    let grants = project.as_ref().filter(|_| is_installed).map(|project| project.settings.grants_of(&entry.name));
    if global.json {
        let mut all = object(&entry, grants.unwrap_or_default());
        all["modules"] = plugin.manifest.modules.iter().map(module_object).collect();
        all["tools"] = plugin.tools.iter().map(|tool| json!({ "name": tool.name, "usage": usage(tool) })).collect();
        (all["description"], all["documentation"], all["signer"]) =
            (json!(label.description), json!(label.documentation), json!(entry.signer));
        return Ok(output::print_json(&all)?);
    }
    let or_nothing = |grants: &[Grant]| {
        if grants.is_empty() { "nothing beyond the SQL of its mappings".into() } else { listed(grants) }
    };
    let lines = [
        Some(format!("{} {}", entry.name, entry.version)),
        Some(label.description).filter(|text| !text.is_empty()),
        Some(format!("digest:   {}", entry.digest)),
        Some(format!("signed:   {}", entry.signer.as_deref().unwrap_or("no"))),
        Some(format!("asks for: {}", or_nothing(&entry.asks))),
        grants.map(|grants| format!("allowed:  {}", or_nothing(grants))),
    ];
    let mut parts = vec![paragraph(lines.into_iter().flatten())];
    parts.extend(plugin.manifest.modules.iter().map(module_text));
    parts.extend(plugin.tools.iter().map(|tool| paragraph([format!("tool {}", usage(tool))])));
    parts.extend(
        (!label.documentation.is_empty())
            .then(|| paragraph(label.documentation.lines().map(|line| line.replace('\t', "    ")))),
    );
    Ok(output::print(parts.join("\n"))?)
}

/// A page of the manual.
pub(in crate::commands) async fn reference(standard: &Library) -> Result<String, Faults> {
    let mut page =
        "# Modules and tools\n\n`eltra generate reference` writes this page from the plugins' own descriptions.\n"
            .to_owned();
    for module in &standard.standard_modules().await?.manifest.modules {
        page += &format!("\n## {} `{}`\n\n{}\n", module.kind.word().to_uppercase(), module.name, module.description);
        if !module.options.is_empty() {
            page += "\n| Option | Type | Default | Meaning |\n|---|---|---|---|\n";
        }
        page.extend(module.options.iter().map(|option| format!("| {} |\n", option_cells(option).join(" | "))));
    }
    let usages: String = standard.standard_tools().await?.tools.iter().map(|tool| usage(tool) + "\n").collect();
    Ok(format!("{page}\n## Tools\n\n[Tools](tools.md) says what each does.\n\n```\n{usages}```\n"))
}

fn option_cells(option: &OptionSpec) -> Vec<String> {
    vec![
        option.name.clone(),
        option.kind.word().into(),
        default_of(option).unwrap_or_default(),
        option.description.clone(),
    ]
}

pub(super) fn object(entry: &Entry, grants: &[Grant]) -> Value {
    let Entry { name, version, digest, source, modules, tools, asks, .. } = entry;
    json!({ "name": name, "version": version, "digest": digest, "source": source, "modules": modules, "tools": tools, "asks": asks, "grants": grants })
}

/// A stranger wrote it, so no line may act on the terminal.
fn paragraph(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| visible(&line) + "\n").collect()
}

fn default_of(option: &OptionSpec) -> Option<String> {
    Some(match option.default.as_ref()? {
        Attribute::Value(value) => value.to_string(),
        Attribute::Names(names) => names.join(", "),
        Attribute::Sql(sql) => sql.render(&Default::default()).ok()?,
        Attribute::Table(table) => table.name.to_string(),
    })
}

fn module_text(module: &Module) -> String {
    let heading = paragraph([format!("{} {}: {}", module.kind.word(), module.name, module.description)]);
    if module.options.is_empty() {
        heading
    } else {
        heading + &Table::new(["option", "type", "default", "meaning"]).lines(module.options.iter().map(option_cells))
    }
}

fn module_object(module: &Module) -> Value {
    let option = |option: &OptionSpec| json!({ "name": option.name, "type": option.kind.word(), "default": default_of(option), "description": option.description });
    json!({ "name": module.name, "kind": module.kind.word(), "description": module.description, "options": module.options.iter().map(option).collect::<Value>() })
}

fn usage(tool: &Tool) -> String {
    let parameters = tool.parameters.iter().map(|parameter| {
        let written = format!("-{}={}", parameter.name, parameter.kind.word());
        if parameter.required { written } else { format!("[{written}]") }
    });
    [tool.name.clone()].into_iter().chain(parameters).collect::<Vec<_>>().join(" ")
}
