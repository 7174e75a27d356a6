//! Runs the statements of one pass, and gathers what they print.

use std::collections::BTreeMap;

use eltra_plugin::tool::Outcome;

use crate::api::{self, Api};
use crate::methods;
use crate::parser::{Expression, Kind, Statement};
use crate::text::Text;
use crate::value::Value;

/// Rounds of all loops together. A loop that calls the host would never meet the sandbox's deadline.
const MOST_ROUNDS: u32 = 1_000_000;

pub(crate) struct Machine<'a> {
    api: &'a dyn Api,
    /// One scope, as for BeanShell's undeclared variables.
    variables: BTreeMap<String, Value>,
    printed: Text,
    line: usize,
    rounds: u32,
}

#[derive(PartialEq)]
enum Flow {
    On,
    Break,
    Continue,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(api: &'a dyn Api) -> Self {
        Self { api, variables: BTreeMap::new(), printed: Text::default(), line: 1, rounds: 0 }
    }

    pub(crate) fn run(mut self, statements: &[Statement]) -> Outcome<Text> {
        match self.block(statements) {
            Ok(Flow::On) => Ok(self.printed),
            Ok(_) => Err(format!("line {}: `break` and `continue` belong in a loop", self.line)),
            Err(why) => Err(format!("line {}: {why}", self.line)),
        }
    }

    fn block(&mut self, statements: &[Statement]) -> Outcome<Flow> {
        statements
            .iter()
            .map(|statement| self.statement(statement))
            .find(|flow| *flow != Ok(Flow::On))
            .unwrap_or(Ok(Flow::On))
    }

    fn statement(&mut self, Statement { line, kind }: &Statement) -> Outcome<Flow> {
        self.line = *line;
        match kind {
            Kind::Print(expression) => {
                let text = self.value(expression)?.text();
                self.printed.0.extend(text.0);
            }
            Kind::Evaluate(expression) => _ = self.value(expression)?,
            Kind::Block(statements) => return self.block(statements),
            Kind::If(condition, then, otherwise) => {
                let chosen = if self.value(condition)?.truth()? { Some(then) } else { otherwise.as_ref() };
                return chosen.map_or(Ok(Flow::On), |statement| self.statement(statement));
            }
            Kind::While(condition, body, after) => {
                while self.value(condition)?.truth()? && self.round(body)? {
                    self.values(after)?;
                }
            }
            Kind::ForEach(name, items, body) => {
                let Value::Array(items) = self.value(items)? else { return Err("`for` needs an array here".into()) };
                let items = items.borrow().clone();
                for item in items {
                    self.variables.insert(name.clone(), item);
                    if !self.round(body)? {
                        break;
                    }
                }
            }
            Kind::Throw(exception) => return Err(self.value(exception)?.text().to_string()),
            Kind::Break => return Ok(Flow::Break),
            Kind::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::On)
    }

    /// Whether the loop goes on.
    fn round(&mut self, body: &Statement) -> Outcome<bool> {
        self.rounds += 1;
        if self.rounds > MOST_ROUNDS {
            return Err(format!("the loops went past their limit of {MOST_ROUNDS} rounds"));
        }
        Ok(self.statement(body)? != Flow::Break)
    }

    fn values(&mut self, expressions: &[Expression]) -> Outcome<Vec<Value>> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    fn value(&mut self, expression: &Expression) -> Outcome<Value> {
        match expression {
            Expression::Literal(value) => Ok(value.clone()),
            Expression::Name(name) => {
                self.variables.get(name).cloned().ok_or_else(|| format!("`{name}` is not defined, or not supported"))
            }
            Expression::Index(array, index) => self.element(array, index, None),
            Expression::Field(owner, name) => match self.value(owner)? {
                Value::Array(items) if name == "length" => Ok(Value::Integer(items.borrow().len() as i64)),
                _ => Err(format!("the field `{name}` is not supported")),
            },
            Expression::Call(owner, method, arguments) => self.call(owner, method, arguments),
            Expression::New(class, arguments) => methods::construct(class, self.values(arguments)?),
            Expression::Binary(operator, left, right) => match (*operator, self.value(left)?) {
                ("&&", decided @ Value::Boolean(false)) | ("||", decided @ Value::Boolean(true)) => Ok(decided),
                (_, left) => left.apply(operator, &self.value(right)?),
            },
            Expression::Choice(parts) => {
                let chosen = if self.value(&parts[0])?.truth()? { &parts[1] } else { &parts[2] };
                self.value(chosen)
            }
            Expression::Assign(place, value) => match (&**place, self.value(value)?) {
                (Expression::Name(name), value) => {
                    self.variables.insert(name.clone(), value.clone());
                    Ok(value)
                }
                (Expression::Index(array, index), value) => self.element(array, index, Some(value)),
                _ => Err("only a variable or an element can be assigned to".into()),
            },
        }
    }

    fn element(&mut self, array: &Expression, index: &Expression, new: Option<Value>) -> Outcome<Value> {
        let (Value::Array(items), index) = (self.value(array)?, self.value(index)?) else {
            return Err("only an array has elements".into());
        };
        let mut items = items.borrow_mut();
        let index = index.index(items.len())?;
        new.into_iter().for_each(|new| items[index] = new);
        Ok(items[index].clone())
    }

    fn call(&mut self, owner: &Expression, method: &str, arguments: &[Expression]) -> Outcome<Value> {
        let class = match owner {
            Expression::Name(name) if !self.variables.contains_key(name) => name.as_str(),
            _ => return methods::call(&self.value(owner)?, method, &self.values(arguments)?),
        };
        let arguments = self.values(arguments)?;
        match (class, method) {
            ("odiRef" | "snpRef", _) => api::call(self.api, method, &arguments),
            ("out", "print" | "println") => {
                let end = Text::code(if method == "println" { "\n" } else { "" });
                self.printed.0.extend(arguments.iter().map(Value::text).chain([end]).flat_map(|text| text.0));
                Ok(Value::Null)
            }
            _ => methods::call_static(class, method, arguments),
        }
    }
}
