//! Checks a mapping's options against those that its modules declare.

use eltra_plugin::{Attribute, Attributes, OptionKind, OptionSpec};
use eltra_project::{Diagnostic, Faults, Kind, Literal, Located, Setting, Tokens, Variables};
use eltra_sql::Value;

use super::KnowledgeModule;
use crate::Result;

/// Gives each module its options, with the defaults filled in. `syntax` is that of the target's server.
pub(crate) fn resolve(
    modules: &mut [&mut KnowledgeModule<'_>],
    settings: &[Setting],
    variables: &Variables,
    syntax: &str,
) -> Result<(), Faults> {
    let mut faults = Faults::default();
    let declared = || modules.iter().flat_map(|module| &module.module.options).map(|option| &option.name);
    for Setting { name, .. } in settings.iter().filter(|setting| !declared().any(|name| *name == setting.name.value)) {
        let message = format!("IKM `{}` has no option `{}`", modules[0].module.name, name.value);
        let unknown = Diagnostic::invalid("unknown-key", message).at(&name.span);
        let unknown = unknown.with_note("the header's `ikm`, which stands above `[options]`, chooses the module");
        faults.push(unknown.suggesting(name, declared()));
    }
    for module in modules {
        let options = module.module.options.iter().filter_map(|option| {
            let value = match settings.iter().rfind(|setting| setting.name.value == option.name) {
                Some(setting) => faults.keep(convert(option, &setting.value, variables, syntax)),
                None => option.default.clone(),
            };
            Some((option.name.clone(), value?))
        });
        module.options = Attributes(options.collect());
    }
    faults.or(())
}

fn convert(option: &OptionSpec, written: &Located<Literal>, variables: &Variables, syntax: &str) -> Result<Attribute> {
    let name = &option.name;
    let value = || match &written.value {
        Literal::Value(value) => Ok(variable(value, written, variables)?.unwrap_or_else(|| value.clone())),
        _ => Err(written.mistyped(name, "one value")),
    };
    let typed = |kind: Kind| kind.parse(&value()?.to_string()).map_err(|expected| written.mistyped(name, expected));
    Ok(match option.kind {
        OptionKind::Boolean => Attribute::Value(typed(Kind::Boolean)?),
        OptionKind::Number => Attribute::Value(typed(Kind::Number)?),
        OptionKind::Text => Attribute::Value(value()?),
        OptionKind::Columns => {
            let mut names = Vec::new();
            for text in written.texts(name)? {
                match variable(&text.as_str().into(), written, variables)? {
                    Some(list) => names.extend(list.to_string().split(',').map(|name| name.trim().to_owned())),
                    None => names.push(text.value),
                }
            }
            Attribute::Names(names)
        }
        OptionKind::Sql => Tokens::of_text(&written.text(name)?, syntax, variables)?.enclosed_sql()?.into(),
    })
}

/// The value of the variable, if `value` is no more than a reference to one.
fn variable(value: &Value, written: &Located<Literal>, variables: &Variables) -> Result<Option<Value>> {
    let text = value.to_string();
    let Some(name) = variables.sole_reference(&text) else { return Ok(None) };
    if variables.get(name).is_some_and(|variable| variable.secret) {
        let message = format!("`{name}` is secret, and a plugin would see an option's value");
        return Err(Diagnostic::invalid("secret-option", message).at(&written.span));
    }
    Ok(Some(variables.value(name, &written.span)?.1))
}
