//! Eltra's gRPC contracts, generated from the `.proto` files beside this crate, which are the place to read.

#[expect(clippy::large_enum_variant, reason = "a message lives for one call")]
pub mod connector {
    tonic::include_proto!("eltra.connector.v1");
}
