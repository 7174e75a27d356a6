//! The rows of ODI's repository that the exports hold, and the references between them.

mod read;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use eltra_project::Diagnostic;

/// Those that are null are left out.
pub(crate) type Fields = BTreeMap<String, String>;

/// The classes that the report lists one by one: each with the field of its name, and what users call it.
pub(crate) const KINDS: [(&str, &str, &str); 16] = [
    ("Connect", "ConName", "data server"),
    ("Context", "ContextCode", "context"),
    ("Lschema", "LschemaName", "logical schema"),
    ("Pschema", "ExtName", "physical schema"),
    ("Model", "CodMod", "model"),
    ("Table", "TableName", "datastore"),
    ("Var", "VarName", "variable"),
    ("Sequence", "SeqName", "sequence"),
    ("Ufunc", "UfuncName", "user function"),
    ("Trt", "TrtName", "procedure"),
    ("Pop", "PopName", "interface"),
    ("Mapping", "Name", "mapping"),
    ("Package", "PackName", "package"),
    ("Scen", "ScenName", "scenario"),
    ("LoadPlan", "LoadPlanName", "load plan"),
    ("PlanAgent", "ScenName", "schedule"),
];
const DEEPEST_FOLDER: usize = 20;

struct Object {
    /// Without its package and `Snp`.
    class: String,
    fields: Fields,
    file: usize,
}

#[derive(Default)]
pub(crate) struct Exports {
    pub(crate) paths: Vec<String>,
    /// The files of folders and zips that are no exports.
    pub(crate) passed_over: Vec<String>,
    objects: Vec<Object>,
    /// By class, field and value, for the fields that are keys.
    index: HashMap<[String; 3], Vec<usize>>,
    /// Of an object that several files have, the newest copy.
    newest: HashMap<usize, usize>,
}

impl Exports {
    pub(crate) fn read(paths: &[PathBuf]) -> Result<Self, Diagnostic> {
        let mut exports = Self::default();
        paths.iter().try_for_each(|path| exports.add_path(path))?;
        for (position, Object { class, fields, .. }) in exports.objects.iter().enumerate() {
            for (field, value) in fields.iter().filter(|(field, _)| is_key(field)) {
                exports.index.entry([class, field, value].map(String::clone)).or_default().push(position);
            }
        }
        let mut copies: HashMap<_, Vec<Row<'_>>> = HashMap::new();
        for row in exports.rows().filter(|row| row.kind().is_some()) {
            let own = (row.get(&key_of(row.class())), row.name());
            copies.entry((row.class(), row.get("GlobalId").ok_or(own))).or_default().push(row);
        }
        let to_newest = |copies: &Vec<Row<'_>>| {
            let newest =
                copies.iter().rev().max_by_key(|row| row.get("LastDate")).expect("a group has a member").position;
            copies.iter().map(|row| (row.position, newest)).collect::<Vec<_>>()
        };
        exports.newest = copies.values().flat_map(to_newest).collect();
        Ok(exports)
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.objects.len()).map(|position| Row { exports: self, position })
    }

    /// Of one of the [`KINDS`], each once.
    pub(crate) fn distinct(&self, class: &str) -> Vec<Row<'_>> {
        self.rows().filter(|row| row.class() == class && row.newest() == *row).collect()
    }

    /// In any file.
    pub(crate) fn with(&self, class: &str, field: &str, value: &str) -> impl Iterator<Item = Row<'_>> + use<'_> {
        let found = self.index.get(&[class, field, value].map(String::from));
        found.into_iter().flatten().map(|&position| Row { exports: self, position })
    }
}

fn is_key(field: &str) -> bool {
    matches!(field.as_bytes(), [b'I', b'A'..=b'Z', ..])
        || ["ParILpStep", "ScenNo", "SeqId", "GlobalId", "RefKey", "TableName"].contains(&field)
}

/// The field that tells the rows of a class apart, within one repository.
fn key_of(class: &str) -> String {
    match class {
        "Model" => "IMod".into(),
        "Scen" => "ScenNo".into(),
        "Sequence" => "SeqId".into(),
        _ => format!("I{class}"),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'e> {
    pub(crate) exports: &'e Exports,
    position: usize,
}

impl PartialEq for Row<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.position == other.position
    }
}

impl Eq for Row<'_> {}

impl std::hash::Hash for Row<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.position.hash(state);
    }
}

impl<'e> Row<'e> {
    fn object(self) -> &'e Object {
        &self.exports.objects[self.position]
    }

    pub(crate) fn class(self) -> &'e str {
        &self.object().class
    }

    pub(crate) fn fields(self) -> &'e Fields {
        &self.object().fields
    }

    pub(crate) fn file(self) -> &'e str {
        &self.exports.paths[self.object().file]
    }

    pub(crate) fn kind(self) -> Option<&'static (&'static str, &'static str, &'static str)> {
        KINDS.iter().find(|(class, ..)| *class == self.class())
    }

    pub(crate) fn name(self) -> &'e str {
        self.word(self.kind().map_or("Name", |(_, name, _)| name))
    }

    fn newest(self) -> Self {
        Self { position: self.exports.newest.get(&self.position).copied().unwrap_or(self.position), ..self }
    }

    pub(crate) fn get(self, field: &str) -> Option<&'e str> {
        self.fields().get(field).map(String::as_str)
    }

    /// Empty for null.
    pub(crate) fn word(self, field: &str) -> &'e str {
        self.get(field).unwrap_or_default()
    }

    pub(crate) fn is(self, field: &str) -> bool {
        self.word(field) == "1"
    }

    pub(crate) fn number(self, field: &str) -> Option<i64> {
        self.get(field)?.trim().parse().ok()
    }

    /// The rows of this file whose `field` has the value of this row's `own`.
    fn beside(self, class: &str, field: &str, own: &str) -> Vec<Self> {
        let all = self.get(own).into_iter().flat_map(|value| self.exports.with(class, field, value));
        all.filter(|other| other.object().file == self.object().file).collect()
    }

    /// Those whose `field` points here.
    pub(crate) fn owning(self, class: &str, field: &str) -> Vec<Self> {
        self.beside(class, field, &key_of(self.class()))
    }

    pub(crate) fn children(self, class: &str) -> Vec<Self> {
        self.owning(class, &key_of(self.class()))
    }

    pub(crate) fn children_by(self, class: &str, order: &str) -> Vec<Self> {
        let mut children = self.children(class);
        children.sort_by_key(|child| child.number(order));
        children
    }

    pub(crate) fn parent(self, class: &str) -> Option<Self> {
        self.follow(&key_of(class), class)
    }

    /// A key is unique only in its repository. So this file comes first, then the GUID that it gives, and last the nearest file.
    pub(crate) fn follow(self, field: &str, class: &str) -> Option<Self> {
        let (value, key) = (self.get(field)?, key_of(class));
        let mut listed = self.exports.with("FKXRef", "RefKey", &format!("SNP_{}.{value}", class.to_uppercase()));
        let guid = listed
            .find(|entry| entry.object().file == self.object().file)
            .and_then(|entry| entry.get("RefObjGlobalId"));
        let found = match (self.beside(class, &key, field).first(), guid) {
            (Some(own), _) => Some(*own),
            (None, Some(guid)) => self.exports.with(class, "GlobalId", guid).next(),
            (None, None) => self.nearest(self.exports.with(class, &key, value)),
        };
        found.map(Self::newest)
    }

    /// The one whose file's path starts most like this one's.
    pub(crate) fn nearest(self, rows: impl Iterator<Item = Self>) -> Option<Self> {
        let shared = |other: &Self| {
            Path::new(self.file()).iter().zip(Path::new(other.file())).take_while(|(own, other)| own == other).count()
        };
        rows.min_by_key(|row| std::cmp::Reverse(shared(row))).map(Self::newest)
    }

    /// The long text that a field points to, unless it is blank.
    pub(crate) fn text(self, field: &str) -> Option<String> {
        let mut parts = [self.beside("TxtHeader", "ITxt", field), self.beside("Txt", "ITxt", field)].concat();
        parts.sort_by_key(|part| part.number("TxtOrd"));
        let text: String = parts.iter().map(|part| part.word("Txt")).collect();
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub(crate) fn is_encrypted(self, field: &str) -> bool {
        self.beside("TxtHeader", "ITxt", field).iter().any(|text| text.is("Enc"))
    }

    /// The same for the topology, which numbers its texts by itself.
    pub(crate) fn topology_text(self, field: &str) -> Option<&'e str> {
        self.beside("Mtxt", "ITxt", field).first().and_then(|text| text.get("FullTxt").or(text.get("Txt")))
    }

    /// From the innermost.
    pub(crate) fn folders(self) -> Vec<Self> {
        std::iter::successors(self.parent("Folder"), |folder| folder.follow("ParIFolder", "Folder"))
            .take(DEEPEST_FOLDER)
            .collect()
    }

    /// The code of its project.
    pub(crate) fn project(self) -> Option<&'e str> {
        self.parent("Folder").unwrap_or(self).parent("Project")?.get("ProjectCode")
    }

    /// The options of its module or procedure that were set for it, by their names in capitals.
    pub(crate) fn options_set(self) -> BTreeMap<String, String> {
        let table = format!("SNP_{}", self.class().to_uppercase());
        let is_own =
            |used: &Self| used.get("FkType").or_else(|| used.parent("UeOrig")?.get("SnpsTable")) == Some(&table);
        let named = |used: Self| {
            let name = used
                .parent("UserExit")
                .map_or(format!("#{}", used.word("IUserExit")), |option| option.word("UeName").to_uppercase());
            Some((name, used.text("ITxtValue").or(used.get("ShortValue").map(Into::into))?))
        };
        self.owning("UeUsed", "IInstance").into_iter().filter(is_own).filter_map(named).collect()
    }
}
