//! Both ends of the connector contract, and all checked conversion of values.
//!
//! To write a connector, implement [`Connector`] and [`Connection`], hand it to [`serve`], and prove it with
//! [`conformance`]. To use one, open a [`Client`] on an [`Endpoint`]; it speaks gRPC even within one process.
//!
//! Rows travel as a [`Batch`] of [`Cell`]s. Every cell passes [`convert`] on its way in and on its way out, so a
//! connector refuses only what is particular to its engine.

pub mod arrow;
mod batch;
pub mod conformance;
mod connection;
mod cores;
mod error;
mod grpc;
mod value;

pub use async_trait::async_trait;
pub use batch::{Batch, BatchBuilder, ColumnBuilder, Rows};
pub use connection::{
    Arrival, Connection, Connector, Journal, Log, Lookup, Opened, Purpose, RowSink, RowSource, Server, Source, Tally,
    written_columns,
};
pub use cores::{CORES_VARIABLE, cores, cores_allowed};
pub use error::{Class, Error, Result};
pub use grpc::{Client, Credentials, Endpoint, Reading, Writing, listen, serve, serve_remote};
pub use value::{Cell, Misfit, convert, number, temporal};
