//! Converts between the contract's messages and the types that the rest of Eltra uses.

use bytes::Bytes;
use eltra_proto::connector as wire;
use eltra_proto::connector::constraint::Rule as WireRule;
use eltra_sql::{Column, Constraint, Fragment, Name, Reference, Rule, Sql, Table, TableName, Type};

use crate::{Batch, Class, Error, Lookup, Result};

/// Below gRPC's usual cap of 4 MiB on a message.
const MESSAGE_BYTES: usize = 3 << 20;
/// Arrow's 32-bit offsets allow no more.
const BATCH_BYTES: usize = 2 << 30;

/// A type and its message.
pub(super) trait Wire: Sized {
    type Message;
    fn encode(self) -> Self::Message;
    fn decode(message: Self::Message) -> Self;
}

impl<T: Wire> Wire for Vec<T> {
    type Message = Vec<T::Message>;

    fn encode(self) -> Self::Message {
        self.into_iter().map(T::encode).collect()
    }

    fn decode(messages: Self::Message) -> Self {
        messages.into_iter().map(T::decode).collect()
    }
}

impl Wire for TableName {
    type Message = wire::TableName;

    fn encode(self) -> Self::Message {
        wire::TableName { schema: self.schema, name: self.name }
    }

    fn decode(message: Self::Message) -> Self {
        Self { schema: message.schema, name: message.name }
    }
}

impl Wire for Column {
    type Message = wire::Column;

    fn encode(self) -> Self::Message {
        let Self { name, ty, nullable, facts, .. } = self;
        wire::Column { name, r#type: ty.to_string(), nullable, facts: facts.into_iter().collect() }
    }

    fn decode(message: Self::Message) -> Self {
        let column = Self::new(message.name, message.r#type.parse().unwrap_or(Type::Other));
        Self { nullable: message.nullable, facts: message.facts.into_iter().collect(), ..column }
    }
}

impl Wire for Reference {
    type Message = wire::Reference;

    fn encode(self) -> Self::Message {
        let Self { columns, other_table, other_columns, cascades } = self;
        wire::Reference { columns, other_table: Some(other_table.encode()), other_columns, cascades }
    }

    fn decode(message: Self::Message) -> Self {
        let wire::Reference { columns, other_table, other_columns, cascades } = message;
        Self { columns, other_table: TableName::decode(other_table.unwrap_or_default()), other_columns, cascades }
    }
}

impl Wire for Table {
    type Message = wire::Table;

    fn encode(self) -> Self::Message {
        let constraints = self.constraints.into_iter().map(|Constraint { name, rule }| {
            let rule = match rule {
                Rule::PrimaryKey(names) => Some(WireRule::PrimaryKey(wire::Names { names })),
                Rule::Unique(names) => Some(WireRule::Unique(wire::Names { names })),
                Rule::References(reference) => Some(WireRule::References(reference.encode())),
                // A catalog's condition is plain code. A model's may hold variables, which are not a connector's concern.
                Rule::Check(condition) => match condition.fragments() {
                    [Fragment::Code(code)] => Some(WireRule::Check(code.clone())),
                    _ => None,
                },
            };
            wire::Constraint { name, rule }
        });
        wire::Table {
            name: Some(self.name.encode()),
            columns: self.columns.encode(),
            constraints: constraints.collect(),
            referenced_by: self.referenced_by.encode(),
            facts: self.facts.into_iter().collect(),
        }
    }

    fn decode(message: Self::Message) -> Self {
        let constraints = message.constraints.into_iter().filter_map(|wire::Constraint { name, rule }| {
            let rule = match rule? {
                WireRule::PrimaryKey(key) => Rule::PrimaryKey(key.names),
                WireRule::Unique(key) => Rule::Unique(key.names),
                WireRule::References(reference) => Rule::References(Reference::decode(reference)),
                WireRule::Check(code) => Rule::Check(Sql::code(code)),
            };
            Some(Constraint { name, rule })
        });
        Self {
            name: TableName::decode(message.name.unwrap_or_default()),
            columns: Vec::decode(message.columns),
            constraints: constraints.collect(),
            referenced_by: Vec::decode(message.referenced_by),
            facts: message.facts.into_iter().collect(),
        }
    }
}

impl Wire for Lookup {
    type Message = wire::Catalog;

    fn encode(self) -> Self::Message {
        let name = Some(wire::TableName { schema: self.schema, name: self.name.text });
        let (model, only) = (self.model.map(Table::encode), self.only.map(|files| wire::Arrivals { files }));
        wire::Catalog { name, quoted: self.name.quoted, model, sniff: self.sniff, purpose: self.purpose.into(), only }
    }

    fn decode(message: Self::Message) -> Self {
        let (purpose, only) = (message.purpose(), message.only.map(|only| only.files));
        let wire::TableName { schema, name } = message.name.unwrap_or_default();
        let name = Name { text: name, quoted: message.quoted };
        Self { schema, name, model: message.model.map(Table::decode), sniff: message.sniff, purpose, only }
    }
}

/// The messages that carry one batch.
pub(super) fn cut(batch: Batch) -> impl Iterator<Item = wire::Rows> {
    let Batch { ipc, count, native, progress } = batch;
    (0..ipc.len()).step_by(MESSAGE_BYTES).map(move |start| {
        let end = ipc.len().min(start + MESSAGE_BYTES);
        wire::Rows { ipc: ipc.slice(start..end), continues: end < ipc.len(), count, native, progress }
    })
}

/// Puts a batch together from its messages.
#[derive(Default)]
pub(super) struct Joiner(Vec<u8>);

impl Joiner {
    /// Gives the batch that `rows` completes.
    pub(super) fn push(&mut self, rows: wire::Rows) -> Result<Option<Batch>> {
        let wire::Rows { mut ipc, continues, count, native, progress } = rows;
        if continues || !self.0.is_empty() {
            if self.0.len() + ipc.len() > BATCH_BYTES {
                return Err(Error::new(Class::Resource, "a batch of rows is larger than 2 GiB"));
            }
            self.0.extend_from_slice(&ipc);
            if continues {
                return Ok(None);
            }
            ipc = Bytes::from(std::mem::take(&mut self.0));
        }
        Ok(Some(Batch { ipc, count, native, progress }))
    }

    /// Checks that the rows did not end inside a batch.
    pub(super) fn end(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::new(Class::Other, "the rows ended inside a batch")) }
    }
}
