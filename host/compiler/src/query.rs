//! One SELECT, and the tables that it names.

use std::ops::{ControlFlow, Range};

use eltra_project::{Context, Datastore, Diagnostic, Token, Tokens};
use eltra_sql::{Fragment, Name, Sql, Technology, sql};
use sqlparser::ast::{self, Visit, Visitor};
use sqlparser::keywords::{Keyword, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::tokenizer::Token as Kind;

use crate::binding::Edit;
use crate::{Binding, Origin, Relation, Use, binder};

/// Each makes the syntax tree one deeper, and a tree is dropped by recursion.
pub(crate) const MOST_TOKENS: usize = 200_000;

const USUAL_SYNTAXES: [&str; 4] = ["generic", "postgresql", "mysql", "sqlite"];

pub struct Query {
    pub(crate) tokens: Tokens,
    /// A query that sqlparser cannot read may still be right for its engine.
    tree: Result<Box<ast::Query>, Diagnostic>,
    /// Each table once, however often it is named.
    pub sources: Vec<Datastore>,
    pub(crate) mentions: Vec<Mention>,
}

/// One place where a source is named.
pub(crate) struct Mention {
    pub(crate) tokens: Range<usize>,
    pub(crate) source: usize,
}

impl Query {
    /// A table with no schema is in `default_schema`, if there is one.
    pub fn parse(tokens: Tokens, context: &Context, default_schema: Option<&Name>) -> Result<Self, Diagnostic> {
        let mut tokens = tokens.without_semicolon();
        check_one_select(&tokens)?;
        spell_minus_as_except(&mut tokens.list);
        let tree = parse_tree(&tokens);
        let named = match &tree {
            Ok(tree) => named_in_tree(tree, &tokens),
            Err(_) => named_by_schema(&tokens.list, context),
        };
        let mut query = Self { tokens, tree, sources: Vec::new(), mentions: Vec::new() };
        for tokens in named {
            let datastore = query.datastore(tokens.clone(), context, default_schema)?;
            let same = |other: &Datastore| other.schema == datastore.schema && other.name == datastore.name;
            let source = query.sources.iter().position(same).unwrap_or(query.sources.len());
            query.sources.extend((source == query.sources.len()).then_some(datastore));
            query.mentions.push(Mention { tokens, source });
        }
        Ok(query)
    }

    /// Parses a SELECT whose engine has not been asked for its grammar, by the first of the usual ones that reads it.
    pub fn in_any_syntax(parse: impl Fn(&str) -> Result<Self, Diagnostic>) -> Result<Self, Diagnostic> {
        let is_read = |parsed: &Result<Self, Diagnostic>| parsed.as_ref().is_ok_and(|query| query.tree.is_ok());
        USUAL_SYNTAXES.into_iter().map(&parse).find(is_read).unwrap_or_else(|| parse(USUAL_SYNTAXES[0]))
    }

    /// The sources that the outermost SELECT reads directly, each with the word that qualifies its columns there.
    pub fn outermost_sources(&self) -> Vec<(usize, Token)> {
        let from = self.outermost().map(|select| select.from.as_slice()).unwrap_or_default();
        let factors = from
            .iter()
            .flat_map(|tables| [&tables.relation].into_iter().chain(tables.joins.iter().map(|join| &join.relation)));
        let named = factors.filter_map(|factor| {
            let ast::TableFactor::Table { name, alias, .. } = factor else { return None };
            let mention = self.mentions.iter().find(|mention| Some(&mention.tokens) == tokens_of(name).as_ref())?;
            let alias = alias.as_ref().and_then(|alias| Tokens::index(alias.name.span));
            Some((mention.source, self.tokens.list[alias.unwrap_or(mention.tokens.end - 1)].clone()))
        });
        named.collect()
    }

    /// Whether the outermost SELECT makes one row of several.
    pub fn is_grouped(&self) -> bool {
        self.outermost().is_some_and(
            |select| !matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty()),
        )
    }

    /// Whether any SELECT within it has a GROUP BY.
    pub fn has_groups(&self) -> bool {
        self.tokens.list.windows(2).any(|pair| pair[0].is_word("group") && pair[1].is_word("by"))
    }

    /// The query with more result columns, each an expression and its name. `None` if it is not one plain SELECT. The
    /// expressions must name no further table.
    pub fn with_results(
        &self,
        results: &[(Vec<Token>, String)],
        context: &Context,
    ) -> Option<Result<Self, Diagnostic>> {
        let (tokens, mut depth) = (&self.tokens.list, 0);
        let from = self.outermost().and(tokens.iter().enumerate().position(|(index, token)| {
            depth += i32::from(token.kind == Kind::LParen) - i32::from(token.kind == Kind::RParen);
            depth == 0 && token.is_word("from") && !tokens[index - 1].is_word("distinct")
        }))?;
        let added = results.iter().flat_map(|(expression, name)| {
            let add = |kind| Token::added(kind, &tokens[from].span);
            [add(Kind::Comma)]
                .into_iter()
                .chain(expression.clone())
                .chain([Kind::make_keyword("as"), Kind::make_word(name, None)].map(add))
        });
        let rest = [Token { space: "\n".into(), ..tokens[from].clone() }]
            .into_iter()
            .chain(tokens[from + 1..].iter().cloned());
        let all = tokens[..from].iter().cloned().chain(added).chain(rest).collect();
        let same_sources =
            |query: &Result<Self, Diagnostic>| query.iter().all(|query| query.mentions.len() == self.mentions.len());
        Some(Self::parse(self.tokens.with(all), context, None)).filter(same_sources)
    }

    pub(crate) fn outermost(&self) -> Option<&ast::Select> {
        self.tree.as_ref().ok()?.body.as_select()
    }

    /// Up to its first FROM, and from there on, without its layout, its comments and the case of its words.
    pub fn essence(&self) -> [Sql; 2] {
        let tokens = &self.tokens.list;
        let plain = |token: &Token| match (&token.kind, &token.fragment) {
            (Kind::Word(word), Fragment::Code(code)) if word.quote_style.is_none() => Sql::code(code.to_lowercase()),
            (_, fragment) => Sql::from_iter([fragment.clone()]),
        };
        let (results, rest) = tokens.split_at(tokens.iter().position(|token| token.is_word("from")).unwrap_or(0));
        [results, rest].map(|part| Sql::join(" ", part.iter().map(plain)))
    }

    /// The variables that stand alone in it.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.tokens
            .list
            .iter()
            .filter_map(|token| if let Fragment::Variable(name) = &token.fragment { Some(name.as_str()) } else { None })
    }

    /// Why sqlparser could not read the query.
    pub fn syntax_error(&self) -> Option<&Diagnostic> {
        self.tree.as_ref().err()
    }

    /// `catalog` has the columns of each of [`Query::sources`]. `technology` is the staging engine's.
    pub fn bind(&self, catalog: &[Relation], technology: &Technology) -> Binding {
        let understood = self.tree.as_ref().ok().and_then(|tree| binder::bind(self, tree, catalog, technology));
        Binding {
            tokens: self.tokens.list.clone(),
            ..understood.unwrap_or_else(|| self.bind_blindly(catalog, technology))
        }
    }

    /// Asks for every column, and changes only the names of the tables.
    fn bind_blindly(&self, catalog: &[Relation], technology: &Technology) -> Binding {
        let mut binding = Binding { calls_unknown_function: true, ..Binding::default() };
        for (source, columns) in catalog.iter().enumerate() {
            let is_named = |name: &str| self.tokens.list.iter().any(|token| token.is_word(name));
            let needed = columns.iter().enumerate().filter(|(_, column)| !column.hidden || is_named(&column.name));
            binding.note_use(&needed.map(|(column, _)| Origin { source, column }).collect::<Vec<_>>(), Use::Computed);
        }
        for Mention { tokens, source } in &self.mentions {
            let alias = technology.shorten(technology.fold(&self.sources[*source].name));
            let edit = match self.tokens.list.get(tokens.end).map(|token| &token.kind) {
                Some(Kind::Word(word)) if is_alias(word) => Edit::Source(*source, None),
                _ => Edit::Source(*source, Some(alias)),
            };
            binding.edit(tokens.clone(), edit);
        }
        for (index, pair) in self.tokens.list.windows(2).enumerate() {
            if pair[0].is_word("from") && pair[1].is_word("dual") {
                binding.edit(index + 1..index + 2, Edit::Text(aliased_dual(technology)));
            }
        }
        binding
    }

    fn datastore(
        &self,
        tokens: Range<usize>,
        context: &Context,
        default_schema: Option<&Name>,
    ) -> Result<Datastore, Diagnostic> {
        let written = &self.tokens.list[tokens];
        let span = written[0].span.to(&written[written.len() - 1].span);
        let (schema, name) =
            match (written.iter().filter_map(Token::name).collect::<Vec<_>>().as_slice(), default_schema) {
                ([schema, name], _) | ([name], Some(schema)) => (schema.clone(), name.clone()),
                (parts, _) => {
                    let name = parts.last().map(Name::to_string).unwrap_or_default();
                    let ways: Vec<String> =
                        context.schemas.iter().map(|schema| format!("{}.{name}", schema.name)).collect();
                    let fault =
                        Diagnostic::invalid("unknown-schema", "a table is named by its logical schema and its name");
                    return Err(fault.at(&span).with_fix(format!("write one of: {}", ways.join(", "))));
                }
            };
        let schema = context.schema(&schema).map_err(|unknown| unknown.at(&written[0].span))?;
        Ok(Datastore { schema: Name::unquoted(&schema.name), name, span })
    }
}

/// Oracle's table of one row.
pub(crate) const DUAL: &str = "(select 'X' as dummy)";

/// Some engines reserve the word, so it is quoted.
pub(crate) fn aliased_dual(technology: &Technology) -> Sql {
    sql!("{row} as {name}", row = Sql::code(DUAL), name = Sql::name(technology.fold(&Name::unquoted("dual"))))
}

pub(crate) fn is_alias(word: &sqlparser::tokenizer::Word) -> bool {
    word.quote_style.is_some() || word.keyword == Keyword::AS || !RESERVED_FOR_TABLE_ALIAS.contains(&word.keyword)
}

fn check_one_select(tokens: &Tokens) -> Result<(), Diagnostic> {
    let fault = |index: usize, message: &str| Err(Diagnostic::invalid("syntax", message).at(tokens.span_at(index)));
    let first = tokens.list.iter().position(|token| token.kind != Kind::LParen).unwrap_or(0);
    if !tokens.list.get(first).is_some_and(|token| ["select", "with", "values"].iter().any(|word| token.is_word(word)))
    {
        return fault(first, "a SELECT is expected here");
    }
    if tokens.list.len() > MOST_TOKENS {
        return fault(0, &format!("the SELECT has more than {MOST_TOKENS} words and signs"));
    }
    tokens.check_enclosed()
}

fn spell_minus_as_except(tokens: &mut [Token]) {
    for index in 1..tokens.len() {
        let starts_query = || {
            let next = tokens[index..].iter().find(|token| token.kind != Kind::LParen);
            next.is_some_and(|next| next.is_word("select") || next.is_word("all"))
        };
        if tokens[index - 1].is_word("minus") && starts_query() {
            tokens[index - 1].kind = Kind::make_keyword("except");
            tokens[index - 1].fragment = Fragment::Code("except".into());
        }
    }
}

fn parse_tree(tokens: &Tokens) -> Result<Box<ast::Query>, Diagnostic> {
    let mut parser = tokens.parser(0..tokens.list.len());
    let parsed = parser.parse_query().and_then(|tree| match parser.peek_token() {
        end if end.token == Kind::EOF => Ok(tree),
        more => parser.expected("the end of the SELECT", more),
    });
    parsed.map_err(|error| tokens.syntax_error(&error))
}

/// The tokens of a dotted name.
pub(crate) fn tokens_of(name: &ast::ObjectName) -> Option<Range<usize>> {
    let index = |part: &ast::ObjectNamePart| Tokens::index(part.as_ident()?.span);
    Some(index(name.0.first()?)?..index(name.0.last()?)? + 1)
}

fn named_in_tree(tree: &ast::Query, tokens: &Tokens) -> Vec<Range<usize>> {
    #[derive(Default)]
    struct Names {
        tables: Vec<Range<usize>>,
        common_tables: Vec<String>,
    }

    impl Visitor for Names {
        type Break = ();

        fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
            self.common_tables
                .extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| cte.alias.name.value.clone()));
            ControlFlow::Continue(())
        }

        fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<()> {
            if let ast::TableFactor::Table { name, args: None, .. } = factor {
                self.tables.extend(tokens_of(name));
            }
            ControlFlow::Continue(())
        }
    }

    let mut names = Names::default();
    let _ = tree.visit(&mut names);
    let is_own = |token: &Token| {
        token.is_word("dual")
            || token
                .name()
                .is_some_and(|name| names.common_tables.iter().any(|common| Name::unquoted(&name.text).matches(common)))
    };
    names.tables.iter().filter(|table| table.len() > 1 || !is_own(&tokens.list[table.start])).cloned().collect()
}

/// Without a tree: each `schema.name` of a logical schema that stands where a table can.
fn named_by_schema(tokens: &[Token], context: &Context) -> Vec<Range<usize>> {
    let is_table = |(index, window): &(usize, &[Token])| {
        let [before, schema, period, name] = window else { return false };
        (before.is_word("from") || before.is_word("join") || matches!(before.kind, Kind::Comma | Kind::LParen))
            && schema.name().is_some_and(|schema| context.schema(&schema).is_ok())
            && period.kind == Kind::Period
            && name.name().is_some()
            && !tokens.get(index + 4).is_some_and(|after| matches!(after.kind, Kind::Period | Kind::LParen))
    };
    tokens.windows(4).enumerate().filter(is_table).map(|(index, _)| index + 1..index + 4).collect()
}
