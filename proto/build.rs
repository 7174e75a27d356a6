fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=eltra");
    let contracts = protox::compile(["eltra/connector/v1/connector.proto", "eltra/agent/v1/agent.proto"], ["."])?;
    // The agent's messages are those of its JSON API too.
    let as_json = "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default, deny_unknown_fields)]";
    let builder = tonic_prost_build::configure().bytes(".").btree_map(".").build_transport(false);
    builder.message_attribute(".eltra.agent", as_json).compile_fds(contracts)?;
    Ok(())
}
