//! Eltra's gRPC contracts, generated from the `.proto` files beside this crate, which are the place to read.

#[expect(clippy::large_enum_variant, reason = "a message lives for one call")]
pub mod connector {
    tonic::include_proto!("eltra.connector.v1");
}

pub mod agent {
    tonic::include_proto!("eltra.agent.v1");

    /// The metadata of a refusal that holds its code.
    pub const CODE: &str = "eltra-code";
}
