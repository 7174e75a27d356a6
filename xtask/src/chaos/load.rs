//! The loads, and a plain model of what each must leave in its target.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

const TEXTS: [Option<&str>; 7] =
    [Some("plain"), Some("it's"), Some("a, b"), Some("é\\n"), Some(" 007"), Some(""), None];
/// Two rows with one key, which flow control rejects.
const TWINS: &str = "0,a,1.01\n0,b,1.01\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Load {
    Reloaded,
    /// The only one that would double its rows if it ran again.
    Appended,
    /// Its target is dropped each time, and it is large enough for PostgreSQL to fill a twin.
    Created,
    Watermarked,
    Merged,
    Versioned,
}

pub(super) type Row = Vec<Option<String>>;

#[derive(Clone, Default)]
pub(super) struct Rows {
    /// By id: a text and an amount, as the engine prints them.
    current: BTreeMap<u32, (Option<String>, String)>,
    /// The lowest id that the source has.
    first: u32,
    /// The versions that have ended.
    closed: Vec<Row>,
}

impl fmt::Display for Load {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Load {
    pub(super) const ALL: [Self; 6] =
        [Self::Reloaded, Self::Appended, Self::Created, Self::Watermarked, Self::Merged, Self::Versioned];

    pub(super) fn mapping(self) -> String {
        let header = match self {
            Self::Reloaded | Self::Created => "options.truncate = true",
            Self::Appended => "",
            Self::Watermarked => "watermark = 'files.watermarked.id'",
            Self::Merged => "ikm = 'merge'\noptions = { key = 'id', delete_missing = true, flow_control = true }",
            Self::Versioned => "ikm = 'scd2'\noptions = { key = 'id', close_missing = true }",
        };
        format!("/*\ntarget = 'dw.{self}'\n{header}\n*/\nselect * from files.{self}\n")
    }

    pub(super) fn model(self) -> String {
        format!("create table {self} (id integer, note varchar(3000), amount decimal(9,2));\n")
    }

    pub(super) fn query(self) -> String {
        let is_current = if self == Self::Versioned { "case when is_current then 1 else 0 end" } else { "1" };
        format!("select id, note, amount, {is_current} from {self}")
    }

    /// A query that gives no row if all is well beyond the target's values.
    pub(super) fn flaws(self) -> Option<&'static str> {
        match self {
            Self::Merged => Some("select n from (select count(*) as n from e$_merged) rejects where n <> 2"),
            Self::Versioned => Some(
                "select a.id from versioned a join versioned b on a.id = b.id and a.valid_from < b.valid_from \
                 group by a.id, a.valid_from, a.valid_to having min(b.valid_from) <> a.valid_to",
            ),
            _ => None,
        }
    }

    /// Of a run that meets no fault.
    pub(super) fn status(self) -> &'static str {
        if self == Self::Merged { "warning" } else { "done" }
    }

    pub(super) fn next(self, rows: &Rows, random: &mut Rng) -> Rows {
        let (mut next, highest) = (rows.clone(), rows.current.keys().last().copied().unwrap_or(0));
        let (count, width) = match self {
            Self::Created => (3000, 600),
            _ => (if highest == 0 { 500 } else { 40 }, 1),
        };
        let mut value = || {
            let text = TEXTS[random.usize(..TEXTS.len())].map(|text| text.repeat(width));
            (text, format!("{}.{}{}", random.u32(..99_999), random.u8(..10), random.u8(1..10)))
        };
        next.current.extend((1..=count).map(|offset| (highest + offset, value())));
        match self {
            Self::Appended => next.first = highest + 1,
            Self::Watermarked => {}
            _ => {
                for (position, (id, old)) in rows.current.iter().enumerate().step_by(7) {
                    let new = (position % 2 == 1).then(&mut value);
                    next.closed.extend((self == Self::Versioned && new.as_ref() != Some(old)).then(|| row(id, old, 0)));
                    next.current.remove(id);
                    next.current.extend(new.map(|new| (*id, new)));
                }
            }
        }
        next
    }

    pub(super) fn csv(self, rows: &Rows) -> String {
        let lines = rows.current.range(rows.first..).map(|(id, (note, amount))| {
            format!("{id},{},{amount}\n", note.as_ref().map(|note| format!("\"{note}\"")).unwrap_or_default())
        });
        format!("id,note,amount\n{}{}", lines.collect::<String>(), if self == Self::Merged { TWINS } else { "" })
    }
}

fn row(id: &u32, (note, amount): &(Option<String>, String), is_current: u8) -> Row {
    vec![Some(id.to_string()), note.clone(), Some(amount.clone()), Some(is_current.to_string())]
}

impl Rows {
    pub(super) fn sorted(&self) -> Vec<Row> {
        let mut rows: Vec<Row> =
            self.current.iter().map(|(id, own)| row(id, own, 1)).chain(self.closed.clone()).collect();
        rows.sort();
        rows
    }
}
