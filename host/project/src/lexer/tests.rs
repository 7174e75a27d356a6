use eltra_sql::Technology;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::SourceFile;

fn render(text: &str, who: &str) -> Result<String, String> {
    let mut variables = Variables::default();
    variables.declare("WHO", variables::Kind::Text, Some(who.into()));
    variables.declare("N", variables::Kind::Number, variables::Kind::Number.parse("-1").ok());
    variables.declare("TABLE", variables::Kind::Identifier, Some("a\"; b".into()));
    variables.declare("FILTER", variables::Kind::Sql, Some("x > #N -- note".into()));
    variables.declare("UNSET", variables::Kind::Text, None);
    let span = Span::whole(SourceFile::new("t.sql", text).into());
    let tokens = Tokens::of_span(&span, "postgresql", &variables).map_err(|fault| fault.to_string())?;
    let value = |name: &str| variables.get(name)?.value.clone();
    Ok(tokens.sql(0..tokens.list.len()).render_with(&Technology::default(), &value).unwrap())
}

#[test]
fn a_variable_becomes_what_its_type_and_place_allow() {
    for (text, sql) in [
        ("a>=#N-:N", "a>=(-1)- (-1)"),
        ("#WHO || #SALES.WHO", "'O''Neil' || 'O''Neil'"),
        ("'é''s #WHO #1 :WHO #WHOM'", "'é''s O''Neil #1 :WHO #WHOM'"),
        ("x::N, y[1:N], z #> w", "x::N, y[1:N], z #> w"),
        ("from dw.#TABLE", "from dw.\"a\"\"; b\""),
        ("stg_#TABLE", "\"stg_a\"\"; b\""),
        ("(#FILTER)", "( x > (-1)   )"),
        ("\"#WHO\" -- #UNSET\r\n/* #UNSET */ 0x10", "\"#WHO\"  \n  0x10"),
    ] {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(words(&render(text, "O'Neil").unwrap()), words(sql));
    }
}

#[test]
fn a_variable_that_cannot_stay_a_value_is_refused() {
    for (text, message) in [
        ("\nE'#WHO'", "t.sql:2: `#WHO` cannot be a part"),
        ("$$ #WHO $$", "t.sql:1: `#WHO` cannot be a part"),
        ("sales_#N", "t.sql:1: `#N` cannot be a part"),
        ("'#UNSET'", "t.sql:1: the variable `UNSET` has no value"),
        ("1,\n'open", "t.sql:2: this is not valid SQL"),
    ] {
        let fault = render(text, "").unwrap_err();
        assert!(fault.starts_with(message), "{text}: {fault}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_stays_inside_its_literal(who in "([-'\"\\\\;$ \né/*]|#WHO){0,12}") {
        let sql = render("#WHO, '<#WHO>'", &who).unwrap();
        let tokens = Tokenizer::new(&*dialect_from_str("postgresql").unwrap(), &sql).tokenize().unwrap();
        let expected = [Kind::SingleQuotedString(who.clone()), Kind::Comma, Kind::Whitespace(Whitespace::Space), Kind::SingleQuotedString(format!("<{who}>"))];
        prop_assert_eq!(tokens, expected);
    }

    #[test]
    fn no_text_panics_or_grows_a_comment(text in "([-'\"$ \r\né/*:.a1]|#WHO|:N|#FILTER|#TABLE){0,16}") {
        if let Ok(sql) = render(&text, "x") {
            let tokens = Tokenizer::new(&*dialect_from_str("postgresql").unwrap(), &sql).tokenize().unwrap_or_default();
            prop_assert!(!tokens.iter().any(|token| matches!(token, Kind::Whitespace(Whitespace::SingleLineComment { .. }))), "{}", sql);
        }
    }
}
