//! Has the template interpreter expand a text's tags, and answers its calls of `odiRef`.

use eltra_plugin::{Attributes, attributes};
use eltra_project::{Diagnostic, Kind, Located, Schema, Span};
use eltra_repository::Step;
use eltra_sql::{Name, Number, Sql, Technology, Value};

use crate::Result;
use crate::runner::{Runner, unrenderable};

/// Before a logical schema's name, this stands for its server's password.
pub(super) const HANDLE: &str = "password-of:";

const STEP_KEYS: &str =
    "STEP_NAME STATUS RC MESSAGE BEGIN END DURATION INSERT_COUNT UPDATE_COUNT DELETE_COUNT ERROR_COUNT";
const METHODS: &str =
    "getOption getUserExit getInfo getObjectName getSchemaName getSession getStep getPrevStepLog getContext getSysDate";

/// What `odiRef` speaks of.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scope<'s> {
    pub(crate) on: Option<&'s Located<String>>,
    pub(crate) source: Option<&'s Located<String>>,
    /// Whether the text is SQL that goes straight to a server, where a table needs its physical name even inside a string.
    pub(crate) is_sql: bool,
}

enum Answer {
    Code(String),
    /// It stays a value, wherever it is printed.
    Data(String),
}

fn has_tag(text: &str, sign: &char) -> bool {
    text.split_once(&format!("<{sign}")).is_some_and(|(_, after)| after.contains(&format!("{sign}>")))
}

pub(super) fn has_tags(text: &str) -> bool {
    ['%', '?'].iter().any(|sign| has_tag(text, sign)) || has_late_tags(text)
}

/// Those that can see a row's values.
pub(crate) fn has_late_tags(text: &str) -> bool {
    ['$', '@'].iter().any(|sign| has_tag(text, sign)) || (text.contains("getOption") && text.contains('<'))
}

impl Runner<'_, '_> {
    /// Data that the tags print becomes variables, which the text refers to until the next is expanded.
    pub(crate) async fn expand(&mut self, text: &Located<String>, scope: Scope<'_>) -> Result<Located<String>> {
        if !has_tags(text) {
            return Ok(text.clone());
        }
        let (interpreter, span) = (self.engine.plugins.interpreter().await?, &text.span);
        let serve = async |capability: &str, arguments: &Attributes| {
            let (answer, length) =
                match (capability, self.variables.reference(arguments.text("text").unwrap_or_default())) {
                    ("template.variable", Some((name, length))) => (self.of_variable(name, span)?, Some(length as u64)),
                    ("template.variable", None) => return Ok(Attributes::default()),
                    _ => (self.odi_ref(arguments, scope, span)?, None),
                };
            Ok(match answer {
                Answer::Code(code) => attributes!["code" => Some(code), "length" => length],
                Answer::Data(data) => attributes!["data" => Some(data), "length" => length],
            })
        };
        let answer = super::call((interpreter, "template"), attributes!["text" => Some(text.as_str())], serve);
        let answer = answer.await.map_err(|fault| fault.or_at(span))?;
        Ok(Located { value: self.with_printed(answer.names("pieces"))?, span: span.clone() })
    }

    /// Joins code and data, which come by turns. The data becomes variables.
    pub(super) fn with_printed(&mut self, pieces: &[String]) -> Result<String> {
        let mut pieces = pieces.iter();
        let (mut value, mut count) = (pieces.next().cloned().unwrap_or_default(), 0);
        while let Some(data) = pieces.next() {
            // A word that follows would run into the variable's name.
            let code = pieces.next().map_or("", String::as_str);
            let rest = code.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
            count += 1;
            let (name, data) = (format!("ELTRA_PRINTED_{count}"), [data, &code[..code.len() - rest.len()]].concat());
            // The interpreter hands a negative number over as data.
            let negative = Number::parse(&data)
                .filter(|_| data.parse::<f64>().is_ok_and(|number| number < 0.0 && number.to_string() == data));
            self.variables.take_from_row(&name, negative.map_or(Value::Text(data), Value::Number))?;
            value += &format!("#{name}{rest}");
        }
        Ok(value)
    }

    fn of_variable(&self, name: &str, span: &Span) -> Result<Answer> {
        self.variables.refuse_secret(name, "a template would see it", span)?;
        Ok(match self.variables.value(name, span)? {
            (_, Value::Boolean(truth)) => Answer::Code(u8::from(truth).to_string()),
            (_, Value::Number(number)) if !number.as_str().starts_with('-') => Answer::Code(number.as_str().into()),
            (Kind::Identifier, Value::Text(name)) if Name::is_plain(&name) => Answer::Code(name),
            (Kind::Sql, code) => Answer::Code(code.to_string()),
            (_, value) => Answer::Data(value.to_string()),
        })
    }

    fn odi_ref(&mut self, request: &Attributes, scope: Scope<'_>, span: &Span) -> Result<Answer> {
        let (method, context) = (request.text("method").unwrap_or_default(), self.engine.context);
        let arguments: Vec<&str> = request.names("arguments").iter().map(String::as_str).collect();
        let unknown = |known: &str| {
            Diagnostic::invalid(
                "template",
                format!("odiRef.{method}({}) is not supported here; there are: {known}", arguments.join(", ")),
            )
        };
        let schema = |named: Option<&&str>, default: Option<&Located<String>>| {
            let name = named.copied().or(default.map(|on| on.as_str()));
            context.schema(&Name::unquoted(name.ok_or_else(|| {
                Diagnostic::invalid("template", format!("odiRef.{method} needs a logical schema here"))
            })?))
        };
        let home = |schema: &Schema, is_work: bool| schema.work.clone().filter(|_| is_work).or(schema.physical.clone());
        let (is_work, session) = (arguments.last() == Some(&"W"), self.session());
        let unplaced = arguments.strip_suffix(&["D"]).or(arguments.strip_suffix(&["W"])).unwrap_or(&arguments);
        Ok(match (method, arguments.as_slice()) {
            ("getOption" | "getUserExit", [name]) => {
                self.variables.declared(name).and_then(|_| self.of_variable(name, span))?
            }
            ("getContext", ["CTX_CODE" | "CTX_NAME"]) | ("getSession", ["CONTEXT_NAME"]) => {
                Answer::Data(context.name.clone())
            }
            ("getSession" | "getPrevStepLog", ["SESS_NO"]) => self.of_variable("SESSION_ID", span)?,
            ("getSession", ["SESS_BEG"]) => self.of_variable("SESSION_START", span)?,
            ("getSession", ["SESS_NAME"]) => {
                Answer::Data(session.map(|session| session.name.clone()).unwrap_or_default())
            }
            ("getSession", _) => return Err(unknown("SESS_NO SESS_NAME SESS_BEG CONTEXT_NAME")),
            ("getStep", ["STEP_NAME"]) => {
                Answer::Data(session.and_then(|session| Some(session.steps.last()?.name.clone())).unwrap_or_default())
            }
            ("getSysDate", [] | [_]) => {
                Answer::Code(format!("{:.23}", format!("{}.000", chrono::Utc::now().naive_utc())))
            }
            ("getPrevStepLog", [key]) => {
                let step = self
                    .engine
                    .within
                    .previous
                    .as_ref()
                    .ok_or_else(|| Diagnostic::invalid("template", "no step came before this one"))?;
                of_step(step, key).ok_or_else(|| unknown(STEP_KEYS))?
            }
            ("getSchemaName", _) if unplaced.len() < 2 => Answer::Code(plain(
                home(schema(unplaced.first(), scope.on.or(scope.source))?, is_work).unwrap_or_default(),
            )?),
            ("getObjectName", _) => {
                let ([name, named @ ..], true) =
                    (unplaced.strip_prefix(&["L"]).unwrap_or(unplaced), unplaced.len() < 4)
                else {
                    return Err(unknown("([\"L\",] table [, logical schema] [, \"D\" or \"W\"])"));
                };
                let schema = schema(named.first(), scope.on.or(scope.source))?;
                let name = if request.is_on("has-data") { plain((*name).into())? } else { (*name).into() };
                Answer::Code(match home(schema, is_work) {
                    _ if !scope.is_sql && !is_work => format!("{}.{name}", schema.name),
                    Some(home) => {
                        format!("{}.{name}", Sql::name(home).render(&Technology::default()).map_err(unrenderable)?)
                    }
                    None => name,
                })
            }
            ("getInfo", [key]) => {
                let (side, key) = key.split_once('_').unwrap_or_default();
                let schema = schema(None, if side == "SRC" { scope.source } else { scope.on })?;
                let address = schema.server.address(&self.engine.environment)?;
                match key {
                    "LSCHEMA_NAME" => Answer::Code(schema.name.clone()),
                    "SCHEMA" | "WORK_SCHEMA" => Answer::Code(plain(home(schema, key != "SCHEMA").unwrap_or_default())?),
                    "CON_NAME" | "DSERV_NAME" => Answer::Data(schema.server.name.clone()),
                    "JAVA_DRIVER" | "TECHNO_NAME" => Answer::Data(address.scheme),
                    "JAVA_URL" => Answer::Data(address.place()),
                    "USER_NAME" => Answer::Data(address.user()),
                    "ENCODED_PASS" => Answer::Code([HANDLE, &schema.name].concat()),
                    "PASS" => {
                        self.variables
                            .declare_secret(&format!("ELTRA_{side}_PASS"), &address.password.unwrap_or_default());
                        Answer::Code(format!("#ELTRA_{side}_PASS"))
                    }
                    _ => {
                        return Err(unknown(
                            "SRC_ or DEST_, then LSCHEMA_NAME SCHEMA WORK_SCHEMA CON_NAME JAVA_URL USER_NAME PASS",
                        ));
                    }
                }
            }
            _ => return Err(unknown(METHODS)),
        })
    }
}

/// A name that may be from a variable, and is to be code.
fn plain(name: String) -> Result<String> {
    let refusal = || Diagnostic::failed("template", "a name that a template makes must be letters, digits and `_`");
    Some(name).filter(|name| name.is_empty() || Name::is_plain(name)).ok_or_else(refusal)
}

fn of_step(Step { name, outcome, times, .. }: &Step, key: &str) -> Option<Answer> {
    let (counts, ended, has_failed) = (outcome.counts, times.ended?, outcome.status == eltra_repository::Status::Error);
    let time = |time: chrono::DateTime<chrono::Utc>| Answer::Code(format!("{:.19}", time.naive_utc().to_string()));
    let number = match key {
        "STEP_NAME" => return Some(Answer::Data(name.clone())),
        "MESSAGE" => return Some(Answer::Data(outcome.message.clone().unwrap_or_default())),
        "STATUS" => {
            return Some(Answer::Code(
                if has_failed {
                    "E"
                } else if outcome.message.is_some() {
                    "M"
                } else {
                    "D"
                }
                .into(),
            ));
        }
        "BEGIN" => return Some(time(times.started)),
        "END" => return Some(time(ended)),
        "RC" => has_failed.into(),
        "DURATION" => (ended - times.started).num_seconds().unsigned_abs(),
        "INSERT_COUNT" => counts.inserts,
        "UPDATE_COUNT" => counts.updates,
        "DELETE_COUNT" => counts.deletes,
        "ERROR_COUNT" => counts.errors,
        _ => return None,
    };
    Some(Answer::Code(number.to_string()))
}
