//! The loads, and a plain model of what each must leave in its target.

use std::collections::BTreeMap;

use fastrand::Rng;

pub(super) struct Load {
    pub(super) name: &'static str,
    header: &'static str,
}

/// Each leaves the same whether it runs once or twice.
pub(super) const LOADS: [Load; 4] = [
    Load { name: "reload", header: "options.truncate = true" },
    Load { name: "watermark", header: "watermark = 'files.watermark.id'" },
    Load {
        name: "merged",
        header: "ikm = 'merge'\noptions = { key = 'id', delete_missing = true, flow_control = true }",
    },
    Load { name: "versioned", header: "ikm = 'scd2'\noptions = { key = 'id', close_missing = true }" },
];
const TEXTS: [&str; 5] = ["plain", "it's", "a, b", "é\\n", " 007"];

/// By id: a text and an amount, as the engine prints them.
#[derive(Clone, Default)]
pub(super) struct Rows {
    current: BTreeMap<u32, (String, String)>,
    /// The versions that have ended.
    closed: Vec<String>,
}

impl Load {
    pub(super) fn mapping(&self) -> String {
        format!("/*\ntarget = 'dw.{0}'\n{1}\n*/\nselect * from files.{0}\n", self.name, self.header)
    }

    pub(super) fn model(&self) -> String {
        format!("create table {} (id integer, note varchar(20), amount decimal(9,2));\n", self.name)
    }

    pub(super) fn query(&self) -> String {
        let is_current = if self.name == "versioned" { "case when is_current then 1 else 0 end" } else { "1" };
        format!("select id, note, amount, {is_current} from {}", self.name)
    }

    pub(super) fn next(&self, rows: &Rows, random: &mut Rng) -> Rows {
        let (mut next, highest) = (rows.clone(), rows.current.keys().last().copied().unwrap_or(0));
        let mut value = || {
            (
                TEXTS[random.usize(..TEXTS.len())].to_owned(),
                format!("{}.{}{}", random.u32(..99_999), random.u8(..10), random.u8(1..10)),
            )
        };
        next.current.extend((1..=if highest == 0 { 500 } else { 40 }).map(|offset| (highest + offset, value())));
        for (position, (id, old)) in
            rows.current.iter().enumerate().filter(|(position, _)| position % 7 == 0 && self.name != "watermark")
        {
            let new = value();
            next.closed
                .extend((self.name == "versioned" && (position % 2 == 0 || new != *old)).then(|| line(id, old, 0)));
            if position % 2 == 0 {
                next.current.remove(id)
            } else {
                next.current.insert(*id, new)
            };
        }
        next
    }
}

fn line(id: &u32, (note, amount): &(String, String), is_current: u8) -> String {
    format!("{id}|{note}|{amount}|{is_current}")
}

impl Rows {
    pub(super) fn csv(&self) -> String {
        let lines: String =
            self.current.iter().map(|(id, (note, amount))| format!("{id},\"{note}\",{amount}\n")).collect();
        format!("id,note,amount\n{lines}")
    }

    /// Sorted.
    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines: Vec<String> =
            self.current.iter().map(|(id, row)| line(id, row, 1)).chain(self.closed.clone()).collect();
        lines.sort();
        lines
    }
}
