use std::io::Read;

use proptest::prelude::*;

use super::Exports;

fn read(bytes: &[u8]) -> Result<Exports, String> {
    let mut exports = Exports::default();
    exports.add("x.xml".into(), &mut bytes.take(u64::MAX)).map(|()| exports).map_err(|fault| fault.to_string())
}

fn export(text: &str) -> String {
    let text = quick_xml::escape::escape(text);
    format!(r#"<SunopsisExport><Object class="a.SnpTxt"><Field name="Txt">{text}</Field></Object></SunopsisExport>"#)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_text_arrives_whole(text in "[a-m<>&'\" é\n]{1,40}") {
        let exports = read(export(&text).as_bytes()).unwrap();
        prop_assert_eq!(exports.rows().next().unwrap().word("Txt"), text);
    }

    #[test]
    fn an_export_that_is_cut_anywhere_gives_no_rows(text in "[a-z<&]{1,40}", cut in 1usize..200) {
        let whole = export(&text);
        match read(&whole.as_bytes()[..whole.len().saturating_sub(cut)]) {
            Ok(exports) => prop_assert_eq!(exports.passed_over, ["x.xml"]),
            Err(fault) => prop_assert!(fault.contains("cut short"), "{}", fault),
        }
    }
}
