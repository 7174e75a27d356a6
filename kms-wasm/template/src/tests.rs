use super::*;

/// Its one option and its one variable, `V`, have this value.
struct Valued<'a>(&'a str);

impl Host for Valued<'_> {
    fn call(&self, capability: &str, arguments: Attributes) -> Outcome {
        let is_known = capability == "template.call" || arguments.text("text") == Some("V");
        Ok(attributes!["data" => Some(self.0), "length" => is_known.then_some(1)])
    }
}

/// With data in brackets.
fn expanded(text: &str, value: &str) -> String {
    let shown =
        |(position, piece): (usize, &String)| if position % 2 == 1 { format!("«{piece}»") } else { piece.clone() };
    let answer = expand_for_host(&Valued(value), &attributes!["text" => Some(text)]);
    answer.map_or_else(|why| why, |answer| answer.names("pieces").iter().enumerate().map(shown).collect())
}

/// Each text, and what it prints.
const JAVA: &[(&str, &str)] = &[
    (r#"<% for (int i = 0; i < 4; i++) { if (i == 1) continue; %><%=i * 2%>,<% } %>"#, "0,4,6,"),
    (r#"<% if (1 > 2) { %>a<% } %> <% else if ("A ".trim().equalsIgnoreCase("a")) { %>b<% } else { %>c<% } %>"#, "b"),
    (r#"<% String[] all = "a,b,,".split(","); for (String s : all) out.print(s + all.length) %>"#, "a2b2"),
    (r#"<% b = new StringBuffer(); n = new Integer("3").intValue(); while (n-- > 0) b.append(n); %><%=b%>"#, "210"),
    (r#"<%="x1".replaceAll("(\\d)", "$1a\\$") + 7 / 2 + (true ? '!' : "")%>"#, "x1a$3!"),
    (r#"<%="<?=\u0022a\u0022.length()?>"%>"#, "1"),
    ("<?xml version='1.0'?> a <@ b and c @> d", "<?xml version='1.0'?> a <@ b and c @> d"),
    ("\n<% try { } %>", "line 2: `try` is not supported"),
    ("<% m = new java.util.HashMap(); %>", "line 1: `new HashMap` is not supported"),
    (r#"<% throw new Exception("no"); %>"#, "line 1: no"),
    ("<% while (true) { } %>", "line 1: the loops went past their limit of 1000000 rounds"),
];

#[test]
fn the_subset_of_java_runs() {
    for &(text, printed) in JAVA {
        assert_eq!(expanded(text, ""), printed, "{text}");
    }
}

#[test]
fn data_stays_data_through_every_pass() {
    for value in ["\"); out.print(\"x", "<@=1@>", "@> ?> $>", "a\\", "#V", "'\n'", "", "007", "-5"] {
        for text in [
            r#"<%=odiRef.getOption("V")%>"#,
            r#"<?="<%=odiRef.getOption("V")%>".concat("")?>"#,
            r#"<@=<%=odiRef.getOption("V")%>@>"#,
            r##"<$="#V".substring(0)$>"##,
        ] {
            assert_eq!(expanded(text, value), format!("«{value}»"), "{text}");
        }
    }
}

#[test]
fn fuzzed_tags_are_expanded_or_refused() {
    let samples: Vec<&str> = JAVA.iter().map(|(text, _)| *text).filter(|text| !text.contains("while (true)")).collect();
    eltra_test_inputs::fuzz(&samples, 100, |_, damaged, _| {
        let text = String::from_utf8_lossy(damaged);
        expand_for_host(&Valued("1"), &attributes!["text" => Some(&*text)]).is_ok()
    });
}
