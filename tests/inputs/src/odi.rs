//! Exports of ODI.

/// The XML of rows such as `Pop IPop=1 | ITxtPopLib:=a long text`, in Latin-1.
pub fn odi_export(rows: &str) -> Vec<u8> {
    let object = |class: &str, fields: Vec<(&str, String)>| {
        let field = |(name, value)| format!("<Field name=\"{name}\"><![CDATA[{value}]]></Field>\n");
        let fields: String = fields.into_iter().map(field).collect();
        format!(
            "<Object class=\"com.sunopsis.dwg.dbobj.Snp{class}\">\n{fields}<Field name=\"Unset\">null</Field></Object>\n"
        )
    };
    let (mut xml, mut texts) = (String::new(), 0);
    for (class, fields) in rows.lines().filter_map(|line| line.split_once(' ')) {
        let mut own = Vec::new();
        for (name, value) in fields.split(" | ").filter_map(|field| field.split_once('=')) {
            let value = value.replace("\\n", "\n");
            let Some(name) = name.strip_suffix(':') else {
                own.push((name, value));
                continue;
            };
            texts += 1;
            xml += &object(
                if class == "Connect" { "Mtxt" } else { "TxtHeader" },
                vec![("ITxt", texts.to_string()), ("Txt", value)],
            );
            own.push((name, texts.to_string()));
        }
        xml += &object(class, own);
    }
    let xml = format!("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>\n<SunopsisExport>\n{xml}</SunopsisExport>\n");
    xml.chars().map(|letter| u8::try_from(letter).unwrap_or(b'?')).collect()
}
