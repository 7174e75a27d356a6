//! The components that bring several flows together: joins, lookups and data sets.

use super::component::Part;
use super::walk::Walk;
use crate::export::Row;
use crate::mapping::joins::{Link, joined};
use crate::mapping::select::{Flow, has_column, is_atom};

impl<'e> Walk<'_, 'e> {
    pub(super) fn data_set(&mut self, set: Row<'e>) -> Flow {
        let (clauses, members): (Vec<_>, Vec<_>) = set
            .owning("MapComp", "IOwnerMapComp")
            .into_iter()
            .partition(|member| matches!(member.word("TypeName"), "JOIN" | "FILTER" | "LOOKUP"));
        let sources: Vec<Flow> = members
            .iter()
            .map(|member| self.output(*member, member.ports("O").first().copied().unwrap_or(*member)))
            .collect();
        let mut links = Vec::new();
        for clause in clauses {
            self.check_properties(clause);
            let ends = sides(clause)
                .into_iter()
                .map(|port| members.iter().position(|member| port.feeder().and_then(Part::owner) == Some(*member)));
            let (kind, ends) = (self.join_kind(clause), ends.collect::<Vec<_>>());
            let optional: Vec<_> = ends
                .iter()
                .enumerate()
                .filter(|(side, _)| is_optional(kind, *side))
                .filter_map(|(_, end)| *end)
                .collect();
            if optional.is_empty() && !["join", "cross join"].contains(&kind) {
                self.importer.refuse(format!("the sides of its outer join {} are not known", clause.name()));
            }
            links.extend(condition(clause).map(|condition| Link { optional, ..Link::inner(condition, &sources) }));
        }
        joined(sources, links)
    }

    fn join_kind(&mut self, join: Row<'e>) -> &'static str {
        let written = join.property("JOIN_TYPE").unwrap_or_default().to_uppercase();
        match written.split(['_', ' ']).next().unwrap_or_default() {
            _ if join.word("TypeName") == "LOOKUP" => self.lookup(join),
            "LEFT" => "left join",
            "RIGHT" => "right join",
            "FULL" => "full join",
            "CROSS" => "cross join",
            "" | "INNER" => {
                if condition(join).is_some() {
                    "join"
                } else {
                    "cross join"
                }
            }
            _ => {
                self.importer
                    .refuse(format!("its join {} is of the kind {written}: write out its condition", join.name()));
                "join"
            }
        }
    }

    pub(super) fn join(&mut self, join: Row<'e>) -> Flow {
        let (kind, mut flows) = (self.join_kind(join), Vec::<Flow>::new());
        for (side, port) in sides(join).into_iter().enumerate() {
            let flow = self.input(Some(port));
            let flow = self.settled(flow);
            // Its filters must not remove, nor its constants fill, the rows that an outer join adds.
            let is_exposed = is_optional(kind, side)
                && (!flow.filters.is_empty() || flow.expressions().any(|own| !is_atom(own) || !has_column(own)));
            let is_repeated =
                flows.iter().any(|earlier| earlier.scope.keys().any(|alias| flow.scope.contains_key(alias)));
            if is_repeated {
                self.importer.refuse(format!("one source reaches its join {} by two ways", join.name()));
            }
            flows.push(if is_exposed { self.seal(flow, "optional") } else { flow });
        }
        let last = flows.len().saturating_sub(1);
        let all = flows.into_iter().enumerate().reduce(|(_, mut flow), (side, next)| {
            let conditions = Vec::from_iter(condition(join).filter(|_| side == last && kind != "cross join"));
            flow.join(if side == last { kind } else { "cross join" }, next, &conditions);
            (side, flow)
        });
        all.map(|(_, flow)| flow).unwrap_or_default()
    }

    /// Gives the kind of its join.
    fn lookup(&mut self, lookup: Row<'e>) -> &'static str {
        let attributes = [lookup.attributes("I"), lookup.attributes("O")].concat();
        let mut defaults =
            attributes.iter().flat_map(|own| own.owning("MapExpr", "IOwnerMapAttr")).filter_map(Part::written);
        let has_defaults = defaults.any(|value| !value.eq_ignore_ascii_case("null"));
        match lookup.property("MULTIPLE_MATCH_ROWS") {
            Some(rule) if !rule.starts_with("ALL") && !rule.starts_with("ERROR") => {
                self.importer.refuse(format!("its lookup {} picks a row by {rule}", lookup.name()))
            }
            _ if has_defaults => {
                self.importer.refuse(format!("its lookup {} has values for rows that match none", lookup.name()))
            }
            _ => {
                self.importer.note(format!("its lookup {} is a join, which gives a row for each match", lookup.name()))
            }
        }
        if lookup.property("NO_MATCH_ROWS").as_deref() == Some("NO_ROW") { "join" } else { "left join" }
    }
}

fn condition(component: Row<'_>) -> Option<String> {
    ["JOIN_CONDITION", "LOOKUP_CONDITION", "FILTER_CONDITION"].into_iter().find_map(|name| component.property(name))
}

/// The inputs of a join, from the left.
fn sides(join: Row<'_>) -> Vec<Row<'_>> {
    let mut ports = join.ports("I");
    ports.retain(|port| port.feeder().is_some());
    ports.sort_by_key(|port| {
        port.property("JOIN_INPUT_ROLE").as_deref() == Some("RIGHT") || port.name().starts_with("LOOKUP")
    });
    ports
}

fn is_optional(kind: &str, side: usize) -> bool {
    kind == "full join" || kind == if side == 0 { "right join" } else { "left join" }
}
