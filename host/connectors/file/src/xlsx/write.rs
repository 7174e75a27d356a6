//! Writes a workbook of one sheet. Text is always a string, and never a formula.
//!
//! The few parts are written here, since the usual library drops empty text and uses one core.

use std::io::Write;

use eltra_connector::temporal::DAY;
use eltra_connector::{Cell, Class, Error, Misfit, Result, number};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::Layout;
use super::book::{Book, EPOCH, FIRST_TRUE_DAY, LAST_DAY};
use crate::folder::stem;
use crate::format::{MOST_COLUMNS, malformed};
use crate::options::invalid;
use crate::read::{Next, Scan, threads};
use crate::table::FileTable;
use crate::write::{Numbered, Output, Writing};
use crate::xml;

const MOST_ROWS: u64 = 1 << 20;
const LONGEST_TEXT: usize = 32_767;
const LONGEST_SHEET_NAME: usize = 31;
const NOT_IN_SHEET_NAMES: [char; 7] = ['[', ']', ':', '*', '?', '/', '\\'];

const FORMATS: &str = "http://schemas.openxmlformats.org";
const SHEET: &str = "xl/worksheets/sheet1.xml";
/// The number formats of the styles 1, 2 and 3.
const DATE_FORMATS: [&str; 3] = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss"];

/// They would be lost.
pub(crate) fn refuse_other_sheets(table: &FileTable) -> Result<()> {
    let (file, wanted) = (&table.files[0], table.options.sheet.as_deref());
    let sheets = Book::open(file).map(|book| book.sheets()).unwrap_or_default();
    if sheets.len() <= 1 && sheets.iter().zip(wanted).all(|(own, wanted)| own.eq_ignore_ascii_case(wanted)) {
        return Ok(());
    }
    let error = malformed(format!("a target is a workbook of one sheet, and this has: {}", sheets.join(", ")));
    Err(error.at(&file.shown).with_fix("write to a file of its own"))
}

pub(crate) fn write(writing: Writing, batches: Next<Numbered>, output: &mut Output) -> Result<()> {
    let (Writing { name, table, slots, given, .. }, failed) = (writing, output.failure());
    let mut old =
        table.files.first().map(|file| refuse_other_sheets(&table).and_then(|()| Book::open(file))).transpose()?;
    let sheet = old.as_ref().and_then(|old| old.sheets().pop()).map_or_else(|| sheet_name(&table, &name), Ok)?;
    let mut zip = ZipWriter::new(output);
    for (part, text) in parts(&sheet, slots.len()) {
        let options = SimpleFileOptions::default().compression_level(Some(2));
        zip.start_file(part, options).map_err(|error| failed(&error))?;
        write!(zip, "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n{text}")
            .map_err(|error| failed(&error))?;
    }
    let mut put = |xml: &[u8]| zip.write_all(xml).map_err(|error| failed(&error));

    let (mut columns, mut above) = ((0..slots.len()).collect::<Vec<_>>(), table.options.header.unwrap_or(1) as u64);
    if let Some(old) = &mut old {
        let layout = Layout::sniff(old, &sheet, &table)?;
        columns = table
            .fields_in(&layout.names, layout.header > 0)?
            .iter()
            .map(|field| layout.first_column + field)
            .collect();
        above = carry_over(old, &sheet, &mut put).map_err(|error| error.at(&name))?;
    } else if above > 0 {
        let mut xml = format!("<row r=\"{above}\">").into_bytes();
        for (slot, column) in slots.iter().zip(&columns) {
            let written = cell(&letters(*column), above, Cell::Text(&slot.column.name), &mut xml);
            written.map_err(|why| invalid(why).in_column(&slot.column.name))?;
        }
        put(&xml).and_then(|()| put(b"</row>"))?;
    }
    let mut slots: Vec<_> = columns.into_iter().zip(slots).collect();
    slots.sort_by_key(|(column, _)| *column);
    let slots: Vec<_> = slots.into_iter().map(|(column, slot)| (letters(column), slot)).collect();

    let mut pieces = Scan::start(threads(), batches, move |batch: Numbered| {
        let (rows, mut xml) = (crate::write::rows(&batch, &given)?, Vec::new());
        if above + batch.1 + batch.0.count() > MOST_ROWS || slots.len() > MOST_COLUMNS {
            return Err(Error::new(
                Class::Resource,
                format!("a sheet has at most {MOST_ROWS} rows and {MOST_COLUMNS} columns"),
            ));
        }
        for (row, line) in (0..rows.len()).zip(above + batch.1 + 1..) {
            _ = write!(xml, "<row r=\"{line}\">");
            for (letters, slot) in &slots {
                let written = slot.cell(&rows, row).and_then(|value| {
                    if let Cell::Text(text) = value {
                        slot.check_text(text)?;
                    }
                    cell(letters, line, value, &mut xml)
                });
                written.map_err(|why| slot.refuse(&rows, row, why).in_row(batch.1 + row as u64))?;
            }
            xml.extend_from_slice(b"</row>");
        }
        Ok(xml)
    });
    while let Some(xml) = pieces.wait()? {
        put(&xml)?;
    }
    put(b"</sheetData></worksheet>")?;
    zip.finish().map(drop).map_err(|error| failed(&error))
}

/// Writes the old values again, and gives their last row.
fn carry_over(old: &mut Book, sheet: &str, put: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<u64> {
    let (mut last, mut xml) = (0, Vec::new());
    old.each_cell(sheet, |line, column, content| {
        if content.is_formula || content.is_error {
            return Err(malformed(format!(
                "rows cannot be added, since the formula in {}{line} would be lost",
                letters(column)
            )));
        }
        if line != last {
            put(&std::mem::take(&mut xml))?;
            _ = write!(xml, "{}<row r=\"{line}\">", if last > 0 { "</row>" } else { "" });
            last = line;
        }
        cell(&letters(column), line, content.value, &mut xml).map(|()| true).map_err(malformed)
    })?;
    put(&xml).and_then(|()| put(if last > 0 { b"</row>" } else { b"" })).map(|()| last)
}

/// What a cell's number or date would change is written as text.
fn cell(letters: &str, line: u64, value: Cell<'_>, xml: &mut Vec<u8>) -> Result<(), Misfit> {
    let serial = |micros: i64| {
        let is_kept = micros % 1000 == 0 && (FIRST_TRUE_DAY..=LAST_DAY).contains(&(micros.div_euclid(DAY) + EPOCH));
        is_kept.then(|| Cell::Double((micros / 1000 + EPOCH * (DAY / 1000)) as f64 / (DAY / 1000) as f64))
    };
    let (attribute, number) = match value {
        Cell::Null => return Ok(()),
        Cell::Boolean(truth) => (" t=\"b\"", Some(Cell::Integer(truth.into()))),
        Cell::Integer(unscaled) | Cell::Decimal { unscaled, .. } => {
            ("", number::short_as_double(unscaled, 0).map(|_| value))
        }
        Cell::Real(real) => ("", real.is_finite().then_some(value)),
        Cell::Double(double) => ("", double.is_finite().then_some(value)),
        Cell::Date(day) => (
            " s=\"1\"",
            (FIRST_TRUE_DAY..=LAST_DAY)
                .contains(&(i64::from(day) + EPOCH))
                .then_some(Cell::Integer(i64::from(day) + EPOCH)),
        ),
        Cell::Timestamp(micros) => (" s=\"2\"", serial(micros)),
        Cell::Time(micros) => {
            (" s=\"3\"", (micros % 1000 == 0 && micros < DAY).then_some(Cell::Double(micros as f64 / DAY as f64)))
        }
        _ => ("", None),
    };
    ["<c r=\"", letters].iter().for_each(|part| xml.extend_from_slice(part.as_bytes()));
    Cell::Integer(line as i64).spell(xml);
    if let Some(number) = number {
        ["\"", attribute, "><v>"].iter().for_each(|part| xml.extend_from_slice(part.as_bytes()));
        number.spell(xml);
        xml.extend_from_slice(b"</v></c>");
        return Ok(());
    }
    let spelt = if let Cell::Text(text) = value { text.into() } else { std::borrow::Cow::from(value.to_string()) };
    if spelt.len() > LONGEST_TEXT && spelt.encode_utf16().count() > LONGEST_TEXT {
        return Err("a cell holds at most 32,767 characters");
    }
    let is_padded = spelt.trim_ascii().len() < spelt.len();
    xml.extend_from_slice(if is_padded {
        b"\" t=\"inlineStr\"><is><t xml:space=\"preserve\">"
    } else {
        b"\" t=\"inlineStr\"><is><t>"
    });
    xml::escape(&without_controls(&spelt), xml)?;
    xml.extend_from_slice(b"</t></is></c>");
    Ok(())
}

/// Excel spells those as `_x001F_`, and so the `_` of any text that looks like that too.
fn without_controls(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.contains("_x") && !text.bytes().any(|byte| byte < b' ') {
        return text.into();
    }
    let letter = |(at, letter): (usize, char)| match letter {
        '\t' | '\n' => letter.into(),
        _ if letter < ' ' || text[at..].starts_with("_x") => format!("_x{:04X}_", u32::from(letter)),
        _ => String::from(letter),
    };
    text.char_indices().map(letter).collect::<String>().into()
}

/// `A` for the first column.
pub(super) fn letters(column: usize) -> String {
    let before = (column / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

fn sheet_name(table: &FileTable, file: &str) -> Result<String> {
    let fit = |name: &str| -> String {
        name.trim_matches('\'')
            .chars()
            .filter(|letter| !NOT_IN_SHEET_NAMES.contains(letter) && !letter.is_control())
            .take(LONGEST_SHEET_NAME)
            .collect()
    };
    match &table.options.sheet {
        Some(name) if name.is_empty() || fit(name) != *name => {
            Err(invalid(format!("Excel does not allow a sheet the name '{name}'")))
        }
        Some(name) => Ok(name.clone()),
        None => Ok(Some(fit(stem(file.rsplit('/').next().unwrap_or(file))))
            .filter(|name| !name.is_empty())
            .unwrap_or("Sheet1".into())),
    }
}

/// The last is the start of the sheet.
fn parts(sheet: &str, columns: usize) -> [(&'static str, String); 6] {
    let (main, document) =
        (format!("{FORMATS}/spreadsheetml/2006/main"), format!("{FORMATS}/officeDocument/2006/relationships"));
    let relationships = |each: &[(&str, &str)]| {
        let each = each
            .iter()
            .map(|(kind, target)| format!(r#"<Relationship Id="{kind}" Type="{document}/{kind}" Target="{target}"/>"#));
        format!(
            r#"<Relationships xmlns="{FORMATS}/package/2006/relationships">{}</Relationships>"#,
            each.collect::<String>()
        )
    };
    let types = [("xl/workbook.xml", "sheet.main"), (SHEET, "worksheet"), ("xl/styles.xml", "styles")].map(|(part, kind)| {
        format!(r#"<Override PartName="/{part}" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"/>"#)
    });
    let usual = r#"<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>"#;
    let sheet = format!(r#"<sheet name="{}" sheetId="1" r:id="worksheet"/>"#, quick_xml::escape::escape(sheet));
    // In a column of the usual width, a timestamp shows as `####`.
    let widths =
        format!(r#"<cols><col min="1" max="{}" width="19" customWidth="1"/></cols>"#, columns.clamp(1, MOST_COLUMNS));
    [
        (
            "[Content_Types].xml",
            format!(r#"<Types xmlns="{FORMATS}/package/2006/content-types">{usual}{}</Types>"#, types.concat()),
        ),
        ("_rels/.rels", relationships(&[("officeDocument", "xl/workbook.xml")])),
        (
            "xl/_rels/workbook.xml.rels",
            relationships(&[("worksheet", "worksheets/sheet1.xml"), ("styles", "styles.xml")]),
        ),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns="{main}" xmlns:r="{document}"><sheets>{sheet}</sheets></workbook>"#),
        ),
        ("xl/styles.xml", format!(r#"<styleSheet xmlns="{main}">{}</styleSheet>"#, styles())),
        (SHEET, format!(r#"<worksheet xmlns="{main}">{widths}<sheetData>"#)),
    ]
}

fn styles() -> String {
    // The numbers below 164 are those of Excel's own formats.
    let each = || DATE_FORMATS.iter().zip(164..);
    let formats: String =
        each().map(|(code, id)| format!(r#"<numFmt numFmtId="{id}" formatCode="{code}"/>"#)).collect();
    let styles: String =
        each().map(|(_, id)| format!(r#"<xf numFmtId="{id}" xfId="0" applyNumberFormat="1"/>"#)).collect();
    format!(
        r#"<numFmts>{formats}</numFmts><fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>
<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf numFmtId="0" xfId="0"/>{styles}</cellXfs>
<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>"#
    )
}
