//! Eltra's gRPC contracts, generated from the `.proto` files beside this crate, which are the place to read.

pub mod connector {
    tonic::include_proto!("eltra.connector.v1");
}
