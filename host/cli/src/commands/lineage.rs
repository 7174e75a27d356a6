//! `eltra lineage`

use std::collections::BTreeMap;
use std::process::ExitCode;

use eltra_engine::{Edge, Lineage};

use super::{Outcome, with_engine};
use crate::arguments::{self, Format, Global};
use crate::output::{self, Table, visible};

pub(super) async fn show(global: &Global, wanted: arguments::Lineage) -> Outcome {
    let subject = wanted.subject.as_deref();
    let mut lineage =
        with_engine(global, &wanted.assignments, async |engine, _| engine.lineage(subject, !wanted.offline).await)
            .await?;
    lineage.upstream.retain(|_| wanted.upstream || !wanted.downstream);
    lineage.downstream.retain(|_| wanted.downstream || !wanted.upstream);
    match wanted.format {
        _ if wanted.mermaid => output::print(mermaid(&lineage)),
        Format::Mermaid => output::print(mermaid(&lineage)),
        Format::Text if !global.json => output::print(text(&lineage)),
        Format::Text | Format::Json => output::print_json(&lineage),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn text(Lineage { subject, upstream, downstream }: &Lineage) -> String {
    let Some(subject) = subject else {
        return Table::new(["from", "to", "via"])
            .lines(upstream.iter().cloned().map(|Edge { from, to, via }| vec![from, to, via]));
    };
    let mut lines = vec![subject.clone()];
    for (edges, is_upstream) in [(upstream, true), (downstream, false)] {
        lines.extend(Lineage::walk(edges, subject, is_upstream).into_iter().map(|(depth, Edge { from, to, via })| {
            let (arrow, place) = if is_upstream { ("<-", from) } else { ("->", to) };
            format!("{}{arrow} {place} ({via})", "  ".repeat(depth))
        }));
    }
    lines.iter().map(|line| visible(line) + "\n").collect()
}

fn mermaid(lineage: &Lineage) -> String {
    // As codes, no letters of a name can end its label or be taken for markup.
    let label = |text: &str| -> String {
        let is_plain = |letter: char| letter.is_alphanumeric() || "_. -/".contains(letter);
        text.chars()
            .map(|letter| if is_plain(letter) { letter.to_string() } else { format!("#{};", u32::from(letter)) })
            .collect()
    };
    let edges: std::collections::BTreeSet<&Edge> = lineage.upstream.iter().chain(&lineage.downstream).collect();
    let mut numbers: BTreeMap<&String, usize> =
        edges.iter().flat_map(|edge| [&edge.from, &edge.to]).chain(&lineage.subject).map(|place| (place, 0)).collect();
    numbers.values_mut().zip(1..).for_each(|(number, next)| *number = next);
    let places = numbers.iter().map(|(place, number)| format!("  n{number}[\"{}\"]\n", label(place)));
    let links = edges
        .iter()
        .map(|edge| format!("  n{} -->|\"{}\"| n{}\n", numbers[&edge.from], label(&edge.via), numbers[&edge.to]));
    ["flowchart LR\n".into()].into_iter().chain(places).chain(links).collect()
}
