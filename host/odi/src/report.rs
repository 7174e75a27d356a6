//! What became of each object.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use crate::export::{Exports, Row};
use crate::keys::one_line;

/// The starts of the classes whose rows are parts of the objects that are listed.
const PARTS: &str = "Col Cond DataSet DeploySpec DwgExportSummary ExecUnit ExpTxt FKXRef Folder Join Key LineTrt Lp Map ModFolder MorigTxt Mtxt \
    OrigTxt Phy Pop Project PschemaCont ReferencedObject Scen SeqScen SourceTab SrcSet Step SubModel Txt Ue Ufunc UserExit VarScen";

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Converted,
    Noted,
    NeedsPerson,
}

#[derive(Default, Serialize)]
pub struct Entry {
    pub kind: &'static str,
    pub name: String,
    pub export: String,
    pub status: Status,
    /// Of the project.
    pub files: Vec<String>,
    /// Why it needs a person.
    pub reasons: Vec<String>,
    pub notes: Vec<String>,
}

impl Entry {
    pub(crate) fn of(row: Row<'_>) -> Self {
        let (kind, version) = match row.class() {
            "Trt" if row.word("TrtType") != "U" => ("knowledge module", None),
            "Mapping" if row.word("IsReusable") == "Y" => ("reusable mapping", None),
            "SeqScen" => ("sequence", row.get("SeqName")),
            "VarScen" => ("variable", row.get("VarName")),
            _ => (row.kind().map_or("", |(.., kind)| kind), row.get("ScenVersion")),
        };
        let name = one_line(&format!("{} {}", row.name(), version.unwrap_or_default()));
        Self { kind, name, export: row.file().into(), ..Self::default() }
    }

    pub(crate) fn wrote(&mut self, path: String) {
        add(&mut self.files, path);
    }

    pub(crate) fn note(&mut self, note: String) {
        add(&mut self.notes, one_line(&note));
        if self.status == Status::Converted {
            self.status = Status::Noted;
        }
    }

    pub fn refuse(&mut self, reason: String) {
        add(&mut self.reasons, one_line(&reason));
        self.status = Status::NeedsPerson;
    }
}

fn add(list: &mut Vec<String>, new: String) {
    if !list.contains(&new) {
        list.push(new);
    }
}

#[derive(Serialize)]
pub struct Report {
    pub objects: Vec<Entry>,
    /// The rows of other classes, such as users, technologies and diagrams, counted.
    pub left_out: BTreeMap<String, usize>,
    /// Files that are no exports.
    pub passed_over: Vec<String>,
    /// What `eltra check --offline` finds that is no single object's.
    pub faults: Vec<String>,
}

impl Report {
    pub(crate) fn new(objects: Vec<Entry>, exports: &Exports) -> Self {
        let mut left_out = BTreeMap::new();
        for row in exports
            .rows()
            .filter(|row| row.kind().is_none() && !PARTS.split(' ').any(|part| row.class().starts_with(part)))
        {
            *left_out.entry(format!("Snp{}", row.class())).or_default() += 1;
        }
        Self { objects, left_out, passed_over: exports.passed_over.clone(), faults: Vec::new() }
    }

    pub fn count(&self, status: Status) -> usize {
        self.objects.iter().filter(|entry| entry.status == status).count()
    }

    pub fn markdown(&self) -> String {
        let mut text =
            "# Import from ODI\n\n| Kind | Converted | With a note | Needs a person |\n|---|--:|--:|--:|\n".to_owned();
        let mut counts: BTreeMap<&str, [usize; 3]> = BTreeMap::new();
        self.objects.iter().for_each(|entry| counts.entry(entry.kind).or_default()[entry.status as usize] += 1);
        counts.iter().for_each(|(kind, [plain, noted, refused])| {
            _ = writeln!(text, "| {kind} | {plain} | {noted} | {refused} |")
        });

        let listed =
            |status| self.objects.iter().filter(move |entry| entry.status == status).map(Entry::markdown).collect();
        let lines = |lines: Vec<String>| lines.iter().map(|line| format!("- {}\n", escaped(line))).collect::<String>();
        let sections: [(&str, String); 6] = [
            ("Faults of the project", lines(self.faults.clone())),
            ("Needs a person", listed(Status::NeedsPerson)),
            ("Converted with a note", listed(Status::Noted)),
            ("Converted", listed(Status::Converted)),
            (
                "Rows that Eltra has no use for",
                lines(self.left_out.iter().map(|(class, count)| format!("{class}: {count}")).collect()),
            ),
            ("Files that are no exports", lines(self.passed_over.clone())),
        ];
        sections
            .iter()
            .filter(|(_, body)| !body.is_empty())
            .for_each(|(title, body)| _ = write!(text, "\n## {title}\n\n{body}"));
        text
    }
}

impl Entry {
    fn markdown(&self) -> String {
        let files: String = self.files.iter().map(|file| format!(", [{}]({file})", escaped(file))).collect();
        let remarks: String =
            self.reasons.iter().chain(&self.notes).map(|remark| format!("  - {}\n", escaped(remark))).collect();
        format!("- {} **{}**{files}\n{remarks}", self.kind, escaped(&self.name))
    }
}

/// What is not within backticks could be taken for a link or for HTML.
fn escaped(text: &str) -> String {
    let escape = |found: &regex_lite::Captures<'_>| {
        if found[0].len() == 1 { format!("\\{}", &found[0]) } else { found[0].into() }
    };
    pattern!(r"`[^`]+`|[\\`*\[\]<>&]").replace_all(&one_line(text), escape).into()
}
