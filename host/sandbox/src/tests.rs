use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use super::*;

const LIMITS: Limits = Limits { time: Duration::from_millis(400), memory_bytes: 8 << 20, answer_bytes: 1 << 20 };

/// A plugin with no modules, whose `plan` is `body`. Zeroed memory reads as an empty answer of either call.
fn plugin(body: &str) -> Vec<u8> {
    let interface = "eltra:plugin/knowledge-modules@0.1.0";
    let mut module = wat::parse_str(format!(
        r#"(module
            (memory (export "memory") 40)
            (memory $second 0)
            (global $calls (mut i32) (i32.const 0))
            (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) i32.const 4096)
            (func (export "{interface}#describe") (result i32) i32.const 0)
            (func (export "{interface}#plan") (param i32) (result i32) {body} i32.const 0))"#
    ))
    .unwrap();
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_path(concat!(env!("CARGO_MANIFEST_DIR"), "/../../sdk/plugin/wit")).unwrap();
    let world = resolve.select_world(&[package], Some("planner")).unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false).unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

async fn failure(body: &str) -> String {
    let plugin = Sandbox::new(None, LIMITS).unwrap().load(&plugin(body)).await.unwrap();
    plugin.plan("any", Mapping::default()).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_plugin_that_misbehaves_is_stopped_with_the_reason() {
    // 80 pages are 5 MiB: within the limit for one memory, and past it for the two together.
    let two_memories = "(drop (memory.grow (i32.const 10))) (drop (memory.grow $second (i32.const 80)))";
    let long_message = "(i32.store (i32.const 0) (i32.const 1)) (i32.store (i32.const 8) (i32.const 2000000))";
    for (body, reason) in [
        ("(loop (br 0))", "deadline"),
        (two_memories, "limit of 8 MiB"),
        ("unreachable", "crashed"),
        (long_message, "limit of 1 MiB"),
    ] {
        let failure = failure(body).await;
        assert!(failure.contains(reason), "{body}: {failure}");
    }
}

#[tokio::test]
async fn no_call_sees_what_an_earlier_one_did() {
    let only_once = "(if (global.get $calls) (then unreachable)) (global.set $calls (i32.const 1))";
    let plugin = Sandbox::new(None, LIMITS).unwrap().load(&plugin(only_once)).await.unwrap();
    for _ in 0..2 {
        assert_eq!(plugin.plan("any", Mapping::default()).await.unwrap(), Ok(Vec::new()));
    }
}

#[tokio::test]
async fn what_is_not_a_plugin_is_refused() {
    let sandbox = Sandbox::new(None, LIMITS).unwrap();
    for wasm in [b"select 1".to_vec(), wat::parse_str("(module)").unwrap(), wat::parse_str("(component)").unwrap()] {
        assert!(matches!(sandbox.load(&wasm).await, Err(Error::Invalid(_))));
    }
}

#[tokio::test]
async fn compiled_code_is_kept_in_the_cache() {
    let cache = tempfile::tempdir().unwrap();
    Sandbox::new(Some(cache.path().into()), LIMITS).unwrap().load(&plugin("")).await.unwrap();
    assert!(cache.path().join("modules").read_dir().unwrap().next().is_some());
}

#[tokio::test]
async fn a_plugin_of_another_version_of_the_contract_is_told_apart() {
    let later =
        wat::parse_str(r#"(component (instance $i) (export "eltra:plugin/tools@0.2.0" (instance $i)))"#).unwrap();
    let refusal = Sandbox::new(None, LIMITS).unwrap().load(&later).await.err().unwrap();
    assert_eq!(refusal.to_string(), "it was built for version 0.2.0 of the plugin contract, and this Eltra has 0.1.x");
}
