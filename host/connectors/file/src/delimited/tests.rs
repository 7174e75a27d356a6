use eltra_connector::{Lookup, Result};
use eltra_sql::{Name, Table};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::open_in_chunks;
use crate::folder::Folder;
use crate::table::FileTable;

type Row = Vec<Option<String>>;
type Line = (u64, Row);

/// The names, then the rows, each with its line.
fn read(bytes: &[u8], options: &[(&str, &str)], chunk_bytes: usize) -> Result<(Vec<String>, Vec<Line>)> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("t.csv"), bytes).unwrap();
    let folder = Folder { root: directory.path().into(), project: directory.path().into(), label: String::new() };
    let facts = options.iter().map(|(name, value)| (format!("option.{name}"), *value)).collect();
    let lookup = Lookup { model: Some(Table { facts, ..Table::default() }), ..Lookup::new(None, Name::unquoted("t")) };
    let table = FileTable::open(&folder, &lookup)?;
    let (mut next, mut rows) = (open_in_chunks(&table, &table.files[0], chunk_bytes)?, Vec::new());
    while let Some(parse) = next()? {
        let records = parse()?;
        if let Some(first) = records.rejects.first() {
            return Err(first.error.clone().at(table.files[0].place(first.line)));
        }
        let row = |row| (0..records.width).map(|field| records.get(row, field).map(String::from)).collect();
        rows.extend(records.origins.iter().zip(0..).map(|(origin, number)| (origin.line, row(number))));
    }
    Ok((table.columns.iter().map(|column| column.name.clone()).collect(), rows))
}

fn sniffed(text: &str) -> String {
    match read(text.as_bytes(), &[], 1 << 16) {
        Ok((names, rows)) => {
            let rows =
                rows.into_iter().map(|(_, row)| row.into_iter().map(|cell| cell.unwrap_or("~".into())).collect());
            [names].into_iter().chain(rows).map(|row: Vec<String>| row.join("|")).collect::<Vec<_>>().join(" / ")
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn the_same_table_is_found_however_it_was_saved() {
    for text in [
        "id,name\n1,Ann\n2,\n",
        "\u{feff}id;name\r\n1;Ann\r\n;\r\n2;\r\n\r\n",
        "id\tname\r1\tAnn\r2\t",
        "sep=|\nid|name\n1|Ann\n2|\n",
        "Staff, by number\n\n id ; name\n1;Ann\n2;\n",
        "Staff,\nid,name\n1,Ann\n2,\n",
        "\"id\", \"name\"\n1, \"Ann\"\n2,\n",
        "id,name,,\n1,Ann,,\n2,,,\n,,,\n",
        "id,name\n1,Ann,\n2,,\n",
        "id,name\n1,Ann\n2,\n\x1a",
    ] {
        assert_eq!(sniffed(text), "id|name / 1|Ann / 2|~", "{text:?}");
    }
}

#[test]
fn no_row_is_taken_for_a_header_or_a_title() {
    for (text, table) in [
        ("1,Ann\n2,Bo\n", "c1|c2 / 1|Ann / 2|Bo"),
        ("Ann,1999\nBo,2001\n", "c1|c2 / Ann|1999 / Bo|2001"),
        ("region,2023\nEU,5\n", "region|2023 / EU|5"),
        (",a\nr1,x\nr2,y\n", "c1|a / r1|x / r2|y"),
        ("name\n\nAnn\nBo\n", "name / Ann / Bo"),
        ("amount\n1,5\n2\n", "amount / 1,5 / 2"),
        ("Who,,What\nid,name,n\n1,Ann,2\n", "id|name|n / 1|Ann|2"),
        ("Customer:,ACME\nid,n\n1,2\n", "id|n / 1|2"),
        ("code\n\nA1\n17\nB2\n", "code / A1 / 17 / B2"),
        ("size,note\n5\" pipe,a|b\n", "size|note / 5\" pipe|a|b"),
    ] {
        assert_eq!(sniffed(text), table, "{text:?}");
    }
}

#[test]
fn a_broken_record_is_refused_with_its_line() {
    for (text, message) in [
        ("sku,qty\nK1,3,5\n", "t.csv:2: the record has 3 fields, where 2 were expected"),
        ("a,b\n\"x\ny\",1\n2\n", "t.csv:4: the record has 1 field, where 2 were expected"),
        ("name\nSmith, John\n", "t.csv:2: the record has 2 fields, where 1 were expected"),
        ("a,b\n1,\"x\n", "t.csv:2: a quoted field is never closed"),
        ("a,b\n1,\"x\"y\n", "t.csv:2: a quoted field goes on after its closing quote"),
        ("name\nDoe, Jo\nLi, Al\n", "t.csv: the first line could be a title, or the name of the only column"),
        ("tags\na|b\nc|d\n", "t.csv: the first line could be a title, or the name of the only column"),
        ("a,a\n1,2\n", "t.csv: the header has two columns named `a`"),
    ] {
        assert_eq!(sniffed(text), message, "{text:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn rows_read_back_whatever_the_size_of_a_chunk(
        rows in prop::collection::vec(prop::collection::vec(prop::option::of("[a é,;:\"\r\n]{0,40}"), 2), 0..30),
        delimiter in prop::sample::select(vec![",", "::", "é"]),
        line_end in prop::sample::select(vec!["\n", "\r\n"]),
        chunk_bytes in 16..300usize,
    ) {
        let write = |cell: &Option<String>| match cell.as_deref() {
            None => String::new(),
            Some(text) if text.starts_with('a') && !text.contains([',', ':', 'é', '\r', '\n']) => text.into(),
            Some(text) => format!("\"{}\"", text.replace('"', "\"\"")),
        };
        let (mut text, mut expected) = (format!("k{delimiter}x{delimiter}y{line_end}"), Vec::new());
        for row in rows {
            let row: Row = [Some("a".into())].into_iter().chain(row).collect();
            expected.push((text.matches('\n').count() as u64 + 1, row.clone()));
            text += &(row.iter().map(write).collect::<Vec<_>>().join(delimiter) + line_end);
        }
        prop_assert_eq!(read(text.as_bytes(), &[("delimiter", delimiter), ("header", "1")], chunk_bytes).unwrap().1, expected);
    }

    #[test]
    fn no_bytes_panic(bytes in prop::collection::vec(prop::sample::select(b"a1 ,;\"\r\n\xff\xfe".to_vec()), 0..80)) {
        if let Ok((names, rows)) = read(&bytes, &[], 16) {
            prop_assert!(rows.iter().all(|(_, row)| row.len() == names.len()));
        }
    }
}
