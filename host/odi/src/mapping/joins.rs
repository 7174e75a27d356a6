//! Puts in order the joins that an interface or a data set draws between its sources.

use super::select::Flow;
use crate::text::qualified;

/// A join or a filter.
pub(super) struct Link {
    pub(super) condition: Option<String>,
    /// The positions of the sources that it names.
    pub(super) sources: Vec<usize>,
    /// Those of them that may have no matching row.
    pub(super) optional: Vec<usize>,
}

impl Link {
    pub(super) fn inner(condition: String, sources: &[Flow]) -> Self {
        let mut named = Vec::new();
        qualified(&condition, |alias, _| {
            named.extend(sources.iter().position(|source| source.scope.contains_key(&alias.to_uppercase())));
            None
        });
        Self { condition: Some(condition), sources: named, optional: Vec::new() }
    }

    fn is_outer(&self) -> bool {
        !self.optional.is_empty()
    }
}

/// Each source comes as soon as a link ties it to those before, and an optional one after those that it depends on.
pub(super) fn joined(sources: Vec<Flow>, mut links: Vec<Link>) -> Flow {
    let (mut waiting, mut placed, mut flow) =
        (sources.into_iter().enumerate().collect::<Vec<_>>(), Vec::new(), Flow::default());
    while !waiting.is_empty() {
        let ties = |link: &Link, next: usize| {
            let others = || link.sources.iter().filter(move |source| **source != next);
            link.sources.contains(&next)
                && others().all(|other| placed.contains(other))
                && (others().count() > 0 || link.is_outer())
        };
        let rank = |(next, _): &(usize, Flow)| {
            let must_wait = links.iter().any(|link| link.optional == [*next] && !ties(link, *next));
            (must_wait, !links.iter().any(|link| ties(link, *next)))
        };
        let position = (0..waiting.len()).min_by_key(|position| rank(&waiting[*position])).unwrap_or(0);
        let (next, source) = waiting.remove(position);
        if placed.is_empty() {
            flow = source;
        } else {
            let has_outer = links.iter().any(|link| link.is_outer() && ties(link, next));
            // Beside an outer join, an inner one is a condition on the result.
            let own: Vec<Link> =
                links.extract_if(.., |link| link.is_outer() == has_outer && ties(link, next)).collect();
            let optional = || own.iter().flat_map(|link| &link.optional);
            let kind = match (optional().any(|source| *source == next), optional().any(|source| *source != next)) {
                (true, true) => "full join",
                (true, false) => "left join",
                (false, true) => "right join",
                _ if own.iter().all(|link| link.condition.is_none()) => "cross join",
                _ => "join",
            };
            flow.join(kind, source, &own.into_iter().filter_map(|link| link.condition).collect::<Vec<_>>());
        }
        placed.push(next);
    }
    let rest: Vec<String> =
        links.iter().filter_map(|link| link.condition.as_deref()).map(|condition| flow.resolve(condition)).collect();
    flow.filters.extend(rest);
    flow
}
