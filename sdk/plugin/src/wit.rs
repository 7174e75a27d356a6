//! Converts between the WIT's shared types and Eltra's own.
//!
//! The host and the guest each generate their own bindings, of one shape. A macro lets both use this one conversion.

/// Declares the trait `Wit` for the bindings of the interface `types` at the given path.
#[doc(hidden)]
#[macro_export]
macro_rules! wit_conversions {
    ($($types:ident)::+) => {
        mod conversions {
            use $crate::sql::{self, Fragment, Rule, Sql, TextPart, Value};
            use $crate::{Attribute, Attributes};

            use super::$($types)::+ as wit;

            /// A type and its form in the contract.
            pub(super) trait Wit: Sized {
                type Form;
                fn lower(self) -> Self::Form;
                fn lift(form: Self::Form) -> Self;
            }

            impl<T: Wit> Wit for Vec<T> {
                type Form = Vec<T::Form>;

                fn lower(self) -> Self::Form {
                    self.into_iter().map(T::lower).collect()
                }

                fn lift(form: Self::Form) -> Self {
                    form.into_iter().map(T::lift).collect()
                }
            }

            impl Wit for Value {
                type Form = wit::Value;

                fn lower(self) -> wit::Value {
                    match self {
                        Self::Null => wit::Value::Null,
                        Self::Boolean(truth) => wit::Value::Boolean(truth),
                        Self::Number(number) => wit::Value::Number(number.as_str().into()),
                        Self::Text(text) => wit::Value::Text(text),
                        Self::Date(text) => wit::Value::Date(text),
                        Self::Timestamp(text) => wit::Value::Timestamp(text),
                    }
                }

                fn lift(form: wit::Value) -> Self {
                    match form {
                        wit::Value::Null => Self::Null,
                        wit::Value::Boolean(truth) => Self::Boolean(truth),
                        // A number that is not one stays a value, as text.
                        wit::Value::Number(text) => sql::Number::parse(&text).map_or(Self::Text(text), Self::Number),
                        wit::Value::Text(text) => Self::Text(text),
                        wit::Value::Date(text) => Self::Date(text),
                        wit::Value::Timestamp(text) => Self::Timestamp(text),
                    }
                }
            }

            impl Wit for Sql {
                type Form = Vec<wit::Fragment>;

                fn lower(self) -> Self::Form {
                    let part = |part| match part {
                        TextPart::Literal(text) => wit::TextPart::Literal(text),
                        TextPart::Variable(name) => wit::TextPart::Variable(name),
                    };
                    let fragment = |fragment| match fragment {
                        Fragment::Code(code) => wit::Fragment::Code(code),
                        Fragment::Name(name) => wit::Fragment::Name(name),
                        Fragment::Value(value) => wit::Fragment::Value(value.lower()),
                        Fragment::Variable(name) => wit::Fragment::Variable(name),
                        Fragment::Text(parts) => wit::Fragment::Text(parts.into_iter().map(part).collect()),
                    };
                    self.into_iter().map(fragment).collect()
                }

                fn lift(form: Self::Form) -> Self {
                    let part = |part| match part {
                        wit::TextPart::Literal(text) => TextPart::Literal(text),
                        wit::TextPart::Variable(name) => TextPart::Variable(name),
                    };
                    let fragment = |fragment| match fragment {
                        wit::Fragment::Code(code) => Fragment::Code(code),
                        wit::Fragment::Name(name) => Fragment::Name(name),
                        wit::Fragment::Value(value) => Fragment::Value(Value::lift(value)),
                        wit::Fragment::Variable(name) => Fragment::Variable(name),
                        wit::Fragment::Text(parts) => Fragment::Text(parts.into_iter().map(part).collect()),
                    };
                    form.into_iter().map(fragment).collect()
                }
            }

            impl Wit for sql::Column {
                type Form = wit::Column;

                fn lower(self) -> wit::Column {
                    let Self { name, ty, nullable, default, facts } = self;
                    let (default, facts) = (default.map(Sql::lower), facts.into_iter().collect());
                    wit::Column { name, data_type: ty.to_string(), nullable, default, facts }
                }

                fn lift(form: wit::Column) -> Self {
                    let wit::Column { name, data_type, nullable, default, facts } = form;
                    let ty = data_type.parse().unwrap_or(sql::Type::Other);
                    Self { name, ty, nullable, default: default.map(Sql::lift), facts: facts.into_iter().collect() }
                }
            }

            impl Wit for sql::Reference {
                type Form = wit::Reference;

                fn lower(self) -> wit::Reference {
                    let Self { columns, other_table: sql::TableName { schema, name }, other_columns, cascades } = self;
                    wit::Reference { columns, other_table: wit::TableName { schema, name }, other_columns, cascades }
                }

                fn lift(form: wit::Reference) -> Self {
                    let wit::Reference { columns, other_table, other_columns, cascades } = form;
                    let other_table = sql::TableName { schema: other_table.schema, name: other_table.name };
                    Self { columns, other_table, other_columns, cascades }
                }
            }

            impl Wit for sql::Constraint {
                type Form = wit::Constraint;

                fn lower(self) -> wit::Constraint {
                    let rule = match self.rule {
                        Rule::PrimaryKey(columns) => wit::Rule::PrimaryKey(columns),
                        Rule::Unique(columns) => wit::Rule::Unique(columns),
                        Rule::References(reference) => wit::Rule::References(reference.lower()),
                        Rule::Check(condition) => wit::Rule::Check(condition.lower()),
                    };
                    wit::Constraint { name: self.name, rule }
                }

                fn lift(form: wit::Constraint) -> Self {
                    let rule = match form.rule {
                        wit::Rule::PrimaryKey(columns) => Rule::PrimaryKey(columns),
                        wit::Rule::Unique(columns) => Rule::Unique(columns),
                        wit::Rule::References(reference) => Rule::References(Wit::lift(reference)),
                        wit::Rule::Check(condition) => Rule::Check(Sql::lift(condition)),
                    };
                    Self { name: form.name, rule }
                }
            }

            impl Wit for sql::Table {
                type Form = wit::Table;

                fn lower(self) -> wit::Table {
                    wit::Table {
                        name: wit::TableName { schema: self.name.schema, name: self.name.name },
                        columns: self.columns.lower(),
                        constraints: self.constraints.lower(),
                        referenced_by: self.referenced_by.lower(),
                        facts: self.facts.into_iter().collect(),
                    }
                }

                fn lift(form: wit::Table) -> Self {
                    Self {
                        name: sql::TableName { schema: form.name.schema, name: form.name.name },
                        columns: Wit::lift(form.columns),
                        constraints: Wit::lift(form.constraints),
                        referenced_by: Wit::lift(form.referenced_by),
                        facts: form.facts.into_iter().collect(),
                    }
                }
            }

            impl Wit for Attribute {
                type Form = wit::Attribute;

                fn lower(self) -> wit::Attribute {
                    match self {
                        Self::Value(value) => wit::Attribute::Value(value.lower()),
                        Self::Names(names) => wit::Attribute::Names(names),
                        Self::Sql(sql) => wit::Attribute::Sql(sql.lower()),
                        Self::Table(table) => wit::Attribute::Table(table.lower()),
                    }
                }

                fn lift(form: wit::Attribute) -> Self {
                    match form {
                        wit::Attribute::Value(value) => Self::Value(Value::lift(value)),
                        wit::Attribute::Names(names) => Self::Names(names),
                        wit::Attribute::Sql(sql) => Self::Sql(Sql::lift(sql)),
                        wit::Attribute::Table(table) => sql::Table::lift(table).into(),
                    }
                }
            }

            impl Wit for Attributes {
                type Form = Vec<(String, wit::Attribute)>;

                fn lower(self) -> Self::Form {
                    self.0.into_iter().map(|(key, attribute)| (key, attribute.lower())).collect()
                }

                fn lift(form: Self::Form) -> Self {
                    Self(form.into_iter().map(|(key, attribute)| (key, Attribute::lift(attribute))).collect())
                }
            }
        }
        use conversions::Wit;
    };
}
