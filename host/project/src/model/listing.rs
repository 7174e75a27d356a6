//! A model's statement as text that can be edited item by item, with its author's spacing and comments kept.

use sqlparser::tokenizer::Token as Kind;

use super::parser::CONSTRAINT_WORDS;
use crate::{Diagnostic, Span, Token, Tokens, Variables};

/// A column, a constraint or an option.
#[derive(Clone)]
pub(super) struct Item {
    /// Equal for two versions of it.
    pub(super) key: String,
    pub(super) text: String,
    /// The text without regard to case and spacing.
    pub(super) essence: String,
    pub(super) is_constraint: bool,
    /// What stands on the lines above it, and after it on its own line, less its comma.
    lead: String,
    trail: String,
}

#[derive(Default)]
pub(super) struct List {
    pub(super) items: Vec<Item>,
    /// What stands before the closing bracket.
    rest: String,
}

pub(super) struct Listing {
    /// Up to the name, with any comment after it.
    head: String,
    /// Any comment before `with`.
    middle: String,
    pub(super) elements: List,
    pub(super) options: List,
}

impl Listing {
    /// Of a statement that is known to be a table's model.
    pub(super) fn of(statement: &Span, variables: &Variables) -> Result<Self, Diagnostic> {
        let tokens = Tokens::of_span(statement, "generic", variables)?.list;
        let start =
            tokens.iter().position(|token| token.kind == Kind::LParen || token.is_word("with")).unwrap_or(tokens.len());
        let mut listing = Self {
            head: statement.part(0..0).to(&tokens[start - 1].span).text().into(),
            middle: String::new(),
            elements: List::default(),
            options: List::default(),
        };
        let comment_before = |index: usize| {
            tokens.get(index).map(|next| between(&tokens[index - 1], next)).filter(|gap| has_comment(gap))
        };
        listing.head += &comment_before(start).unwrap_or_default();
        let (mut depth, mut open) = (0, start);
        for (index, token) in tokens.iter().enumerate() {
            depth += i32::from(token.kind == Kind::LParen) - i32::from(token.kind == Kind::RParen);
            match (&token.kind, depth) {
                (Kind::LParen, 1) => open = index,
                (Kind::RParen, 0) if tokens[open - 1].is_word("with") => {
                    listing.options = List::of(&tokens[open..=index])
                }
                (Kind::RParen, 0) => {
                    (listing.elements, listing.middle) =
                        (List::of(&tokens[open..=index]), comment_before(index + 1).unwrap_or_default())
                }
                _ => {}
            }
        }
        Ok(listing)
    }

    pub(super) fn text(&self) -> String {
        let options = self.options.text().map(|options| format!(" with {options}"));
        let elements = self.elements.text().map(|elements| format!(" {elements}"));
        format!("{}{}{}{}", self.head, elements.unwrap_or_default(), self.middle, options.unwrap_or_default())
    }
}

impl List {
    /// The tokens have the brackets.
    fn of(tokens: &[Token]) -> Self {
        let (mut list, mut depth, mut start) = (Self::default(), 0, 1);
        for (index, token) in tokens.iter().enumerate().skip(1) {
            depth += i32::from(token.kind == Kind::LParen) - i32::from(token.kind == Kind::RParen);
            if depth < 0 || (depth == 0 && token.kind == Kind::Comma) {
                list.rest += &between(&tokens[start - 1], &tokens[start]);
                list.end_line();
                if start < index {
                    list.items.push(Item::of(&tokens[start..index], std::mem::take(&mut list.rest)));
                    list.rest = between(&tokens[index - 1], token);
                }
                start = index + 1;
            }
        }
        list.end_line();
        // `"a"` and `"A"` are two columns.
        let keys: Vec<String> = list.items.iter().map(|item| item.key.clone()).collect();
        for item in list
            .items
            .iter_mut()
            .filter(|item| !item.is_constraint && keys.iter().filter(|key| **key == item.key).count() > 1)
        {
            item.key = item.text.split('"').nth(1).unwrap_or(&item.key).into();
        }
        list
    }

    /// Gives the last item what follows it on its line.
    fn end_line(&mut self) {
        if let (Some(last), Some(end)) = (self.items.last_mut(), self.rest.find(['\r', '\n'])) {
            last.trail.extend(self.rest.drain(..end));
        }
    }

    pub(super) fn find(&self, key: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.key == key)
    }

    pub(super) fn insert(&mut self, position: usize, item: &Item) {
        let beside = self.items.get(position).or(self.items.last()).map_or(&item.lead, |beside| &beside.lead);
        let lead = match beside.rfind('\n') {
            Some(end) => beside[beside[..end].trim_end_matches('\r').len()..].into(),
            None if position == 0 => {
                self.items.first_mut().map(|first| std::mem::replace(&mut first.lead, " ".into())).unwrap_or_default()
            }
            None => " ".into(),
        };
        if self.items.is_empty() && lead.contains('\n') && !self.rest.contains('\n') {
            self.rest += "\n";
        }
        self.items.insert(position, Item { lead, trail: String::new(), ..item.clone() });
    }

    /// The comments on the lines above it stay.
    pub(super) fn remove(&mut self, key: &str) {
        let Some(position) = self.items.iter().position(|item| item.key == key) else { return };
        let Item { lead, trail, .. } = self.items.remove(position);
        let comments = [lead.trim_end(), &trail].into_iter().filter(|text| has_comment(text)).collect::<String>();
        let after = self.items.get_mut(position).map_or(&mut self.rest, |next| &mut next.lead);
        if !comments.is_empty() {
            *after = [comments.as_str(), if after.contains('\n') { "" } else { "\n" }, after].concat();
        }
    }

    pub(super) fn replace(&mut self, item: &Item) {
        self.items.iter_mut().filter(|own| own.key == item.key).for_each(|own| own.text.clone_from(&item.text));
    }

    fn text(&self) -> Option<String> {
        let mut text = String::from("(");
        for (item, left) in self.items.iter().zip((0..self.items.len()).rev()) {
            let has_open_comment = text.lines().last().is_some_and(|line| line.contains("--"))
                && !item.lead.contains('\n')
                && !text.ends_with(',');
            text += &[
                if has_open_comment { "\n" } else { "" },
                &item.lead,
                &item.text,
                if left > 0 { "," } else { "" },
                &item.trail,
            ]
            .concat();
        }
        let has_open_comment = self.items.last()?.trail.contains("--") && !self.rest.contains('\n');
        Some([text.as_str(), &self.rest, if has_open_comment { "\n)" } else { ")" }].concat())
    }
}

impl Item {
    fn of(tokens: &[Token], lead: String) -> Self {
        let word =
            |token: &Token| token.name().map_or_else(|| token.span.text().to_owned(), |name| name.text.to_lowercase());
        // With a comment in it, it is the author's.
        let comments = tokens.windows(2).map(|pair| between(&pair[0], &pair[1])).filter(|gap| has_comment(gap));
        let essence = tokens.iter().map(word).chain(comments).collect::<Vec<_>>().join(" ");
        let is_constraint = CONSTRAINT_WORDS.iter().any(|start| tokens[0].is_word(start));
        let key = match tokens {
            [first, name, ..] if first.is_word("constraint") => format!("constraint {}", word(name)),
            [first, ..] if first.is_word("primary") => "primary key".into(),
            [first, ..] if !is_constraint => word(first),
            _ => essence.clone(),
        };
        let text = tokens[0].span.to(&tokens[tokens.len() - 1].span).text().into();
        Self { key, text, essence, is_constraint, lead, trail: String::new() }
    }
}

fn between(one: &Token, next: &Token) -> String {
    one.span.file.text[one.span.bytes.end..next.span.bytes.start.max(one.span.bytes.end)].into()
}

fn has_comment(gap: &str) -> bool {
    !gap.trim().is_empty()
}
