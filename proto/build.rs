fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=eltra");
    let contracts = protox::compile(["eltra/connector/v1/connector.proto"], ["."])?;
    tonic_prost_build::configure().bytes(".").btree_map(".").build_transport(false).compile_fds(contracts)?;
    Ok(())
}
