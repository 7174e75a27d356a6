//! Lays a graph out in ranks, and draws it as SVG.

use std::collections::HashSet;

use askama::Template;
use petgraph::graph::DiGraph;
use petgraph::visit::{DfsEvent, depth_first_search};

/// More cannot be taken in at a glance.
pub(crate) const MOST_NODES: usize = 150;

const BOX: (f64, f64) = (196.0, 52.0);
/// A wider one would be too small to read, and scrolls.
const SHRINKS_UP_TO: f64 = 1500.0;
const MARGIN: f64 = 40.0;
/// That fit a box, of its label and of its detail.
const LETTERS: (usize, usize) = (21, 26);

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) links: Vec<Link>,
}

pub(crate) struct Node {
    pub(crate) label: String,
    pub(crate) detail: String,
    /// Its class in the style sheet.
    pub(crate) kind: &'static str,
    pub(crate) href: Option<String>,
}

pub(crate) struct Link {
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// Its label, and its class in the style sheet.
    pub(crate) kind: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Right,
    Down,
}

#[derive(Template)]
#[template(path = "diagram.html")]
pub(crate) struct Diagram {
    size: (f64, f64),
    boxes: Vec<(Node, (f64, f64))>,
    /// Each with its path, its kind, and its middle.
    lines: Vec<(String, &'static str, (f64, f64))>,
}

impl askama::filters::HtmlSafe for Diagram {}

impl Node {
    fn short(&self) -> (String, String) {
        let cut = |text: &str, most| match text.char_indices().nth(most) {
            Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
            None => text.to_owned(),
        };
        (cut(&self.label, LETTERS.0), cut(&self.detail, LETTERS.1))
    }
}

impl Graph {
    /// Gives its position.
    pub(crate) fn add(&mut self, kind: &'static str, label: &str, detail: &str, href: Option<String>) -> usize {
        self.nodes.push(Node { label: label.into(), detail: detail.into(), kind, href });
        self.nodes.len() - 1
    }

    pub(crate) fn link(&mut self, from: usize, to: usize, kind: &'static str) {
        self.links.push(Link { from, to, kind });
    }

    /// For each node, its rank and its place there. It comes after all that leads to it, but for the way back of a loop.
    fn places(&self) -> Vec<(usize, usize)> {
        let mut graph = DiGraph::<(), (), usize>::default();
        self.nodes.iter().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(self.links.iter().map(|link| (link.from, link.to)));
        let (mut finished, mut loops) = (Vec::new(), HashSet::new());
        depth_first_search(&graph, graph.node_indices(), |event| match event {
            DfsEvent::BackEdge(from, to) => _ = loops.insert((from.index(), to.index())),
            DfsEvent::Finish(node, _) => finished.push(node.index()),
            _ => {}
        });
        let before = |node: usize| self.links.iter().filter(move |link| link.to == node).map(|link| link.from);
        let mut places = vec![(0_usize, 0_usize); self.nodes.len()];
        for &node in finished.iter().rev() {
            places[node].0 = before(node)
                .filter(|from| !loops.contains(&(*from, node)))
                .map(|from| places[from].0 + 1)
                .max()
                .unwrap_or(0);
        }
        // A source stands just before its first use, and each node near what leads to it.
        for &node in finished.iter().filter(|node| before(**node).next().is_none()) {
            places[node].0 =
                graph.neighbors(node.into()).map(|next| places[next.index()].0.saturating_sub(1)).min().unwrap_or(0);
        }
        for rank in 0..self.nodes.len() {
            let mut own: Vec<usize> = (0..self.nodes.len()).filter(|node| places[*node].0 == rank).collect();
            own.sort_by_key(|node| {
                before(*node)
                    .map(|from| places[from].1 * 100)
                    .sum::<usize>()
                    .checked_div(before(*node).count())
                    .unwrap_or(usize::MAX)
            });
            own.into_iter().enumerate().for_each(|(place, node)| places[node].1 = place);
        }
        places
    }

    /// It is worked out along the ranks and across them, and then turned.
    pub(crate) fn draw(self, direction: Direction) -> Diagram {
        let turned =
            |(along, across): (f64, f64)| if direction == Direction::Right { (along, across) } else { (across, along) };
        let ((length, breadth), gap) =
            (turned(BOX), if direction == Direction::Right { (40.0, 18.0) } else { (48.0, 48.0) });
        let places = self.places();
        let corner = |node: usize| {
            (MARGIN + places[node].0 as f64 * (length + gap.0), MARGIN + places[node].1 as f64 * (breadth + gap.1))
        };
        let far = (0..places.len())
            .map(corner)
            .fold((0.0_f64, 0.0_f64), |far, own| (far.0.max(own.0 + length), far.1.max(own.1 + breadth)));
        let (mut lines, mut drawn) = (Vec::new(), HashSet::new());
        for (Link { from, to, kind }, track) in self.links.into_iter().zip([0.0, 4.0, -4.0].into_iter().cycle()) {
            let (source, target) = (corner(from), corner(to));
            let (start, end) = ((source.0 + length, source.1 + breadth / 2.0), (target.0, target.1 + breadth / 2.0));
            let (command, points) =
                if places[to].0 == places[from].0 + 1 && (drawn.insert((from, to)) || kind.is_empty()) {
                    let middle = f64::midpoint(start.0, end.0);
                    ('C', vec![(middle, start.1), (middle, end.1), end])
                } else {
                    // Along the gaps between the boxes, and the way back on their other side.
                    let lane =
                        track + if end.0 > start.0 { source.1 + breadth + gap.1 / 2.0 } else { source.1 - gap.1 / 2.0 };
                    let (out, into) = (start.0 + gap.0 / 4.0, end.0 - gap.0 / 2.5);
                    ('L', vec![(out, start.1), (out, lane), (into, lane), (into, end.1), end])
                };
            let [one, next] = if command == 'C' { [points[0], points[1]] } else { [points[1], points[2]] }.map(turned);
            let spelt = |point| format!("{:.0} {:.0}", turned(point).0, turned(point).1);
            let path =
                format!("M{}{command}{}", spelt(start), points.into_iter().map(spelt).collect::<Vec<_>>().join(" "));
            lines.push((path, kind, (f64::midpoint(one.0, next.0), f64::midpoint(one.1, next.1))));
        }
        let boxes =
            self.nodes.into_iter().enumerate().map(|(position, node)| (node, turned(corner(position)))).collect();
        Diagram { size: turned((far.0 + MARGIN, far.1 + MARGIN)), boxes, lines }
    }
}
