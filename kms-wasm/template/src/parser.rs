//! Reads the tokens of one pass as statements.

use eltra_plugin::tool::Outcome;

use crate::lexer::Token;
use crate::value::Value;

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 8] =
    [&["||"], &["&&"], &["|"], &["&"], &["==", "!="], &["<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];
const UNSUPPORTED: &str =
    "try catch finally switch case do return class void public private static instanceof synchronized";
const DEEPEST: usize = 100;

pub(crate) struct Statement {
    pub(crate) line: usize,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Print(Expression),
    Evaluate(Expression),
    Block(Vec<Statement>),
    If(Expression, Box<Statement>, Option<Box<Statement>>),
    /// The condition, the body, and what follows each round.
    While(Expression, Box<Statement>, Vec<Expression>),
    ForEach(String, Expression, Box<Statement>),
    Throw(Expression),
    Break,
    Continue,
}

#[derive(Clone)]
pub(crate) enum Expression {
    Literal(Value),
    Name(String),
    Index(Box<Self>, Box<Self>),
    Field(Box<Self>, String),
    Call(Box<Self>, String, Vec<Self>),
    /// A class, or `int[]` for an array of so many, or `{}` for one of these.
    New(String, Vec<Self>),
    Binary(&'static str, Box<Self>, Box<Self>),
    Choice(Box<[Self; 3]>),
    Assign(Box<Self>, Box<Self>),
}

struct Parser {
    tokens: Vec<(Token, usize)>,
    at: usize,
    depth: usize,
}

pub(crate) fn parse(tokens: Vec<(Token, usize)>) -> Outcome<Vec<Statement>> {
    let (mut parser, mut statements) = (Parser { tokens, at: 0, depth: 0 }, Vec::new());
    while parser.at < parser.tokens.len() {
        statements.push(parser.statement().map_err(|why| format!("line {}: {why}", parser.line()))?);
    }
    Ok(statements)
}

fn binary(operator: &'static str, left: Expression, right: Expression) -> Expression {
    Expression::Binary(operator, left.into(), right.into())
}

fn integer(number: i64) -> Expression {
    Expression::Literal(Value::Integer(number))
}

fn update(place: Expression, operator: &'static str, by: Expression) -> Expression {
    Expression::Assign(place.clone().into(), binary(operator, place, by).into())
}

impl Parser {
    fn line(&self) -> usize {
        self.tokens.get(self.at).or(self.tokens.last()).map_or(1, |(_, line)| *line)
    }

    fn peek(&self, ahead: usize) -> Option<&Token> {
        self.tokens.get(self.at + ahead).map(|(token, _)| token)
    }

    fn is(&self, ahead: usize, wanted: &str) -> bool {
        matches!(self.peek(ahead), Some(Token::Sign(sign)) if *sign == wanted)
            || matches!(self.peek(ahead), Some(Token::Word(word)) if word == wanted)
    }

    fn accept(&mut self, wanted: &str) -> bool {
        let is_there = self.is(0, wanted);
        self.at += usize::from(is_there);
        is_there
    }

    fn accept_any(&mut self, signs: &[&'static str]) -> Option<&'static str> {
        signs.iter().copied().find(|sign| self.accept(sign))
    }

    fn expect(&mut self, wanted: &str) -> Outcome<()> {
        if self.accept(wanted) { Ok(()) } else { Err(self.unexpected(&format!("`{wanted}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.peek(0) {
            Some(Token::Word(word)) if UNSUPPORTED.split(' ').any(|known| known == word) => {
                format!("`{word}` is not supported")
            }
            Some(Token::Word(found)) => format!("{wanted} is expected, not `{found}`"),
            Some(Token::Sign(found)) => format!("{wanted} is expected, not `{found}`"),
            _ => format!("{wanted} is expected"),
        }
    }

    fn word(&mut self) -> Outcome<String> {
        match self.peek(0).cloned() {
            Some(Token::Word(word)) if !UNSUPPORTED.split(' ').any(|known| known == word) => {
                self.at += 1;
                Ok(word)
            }
            _ => Err(self.unexpected("a name or a value")),
        }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == DEEPEST {
            return Err(format!("it is nested more than {DEEPEST} deep"));
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    fn statement(&mut self) -> Outcome<Statement> {
        Ok(Statement { line: self.line(), kind: self.nested(Self::kind)? })
    }

    fn kind(&mut self) -> Outcome<Kind> {
        if let Some(Token::Verbatim(text)) = self.peek(0).cloned() {
            self.at += 1;
            return Ok(Kind::Print(Expression::Literal(Value::Text(text))));
        }
        let kind = match self.accept_any(&["{", "if", "while", "for", "throw", "break", "continue", "import", ";"]) {
            Some("{") => {
                let mut statements = Vec::new();
                while !self.accept("}") {
                    self.peek(0).ok_or("a `{` is not closed")?;
                    statements.push(self.statement()?);
                }
                return Ok(Kind::Block(statements));
            }
            Some("if") => {
                let (condition, then) = (self.enclosed()?, self.statement()?.into());
                return Ok(Kind::If(
                    condition,
                    then,
                    self.accept("else").then(|| self.statement()).transpose()?.map(Box::new),
                ));
            }
            Some("while") => return Ok(Kind::While(self.enclosed()?, self.statement()?.into(), Vec::new())),
            Some("for") => return self.for_loop(),
            Some("throw") => Kind::Throw(self.expression()?),
            Some("break") => Kind::Break,
            Some("continue") => Kind::Continue,
            Some("import") => {
                while self.accept_any(&[".", "*"]).is_some() || self.word().is_ok() {}
                Kind::Block(Vec::new())
            }
            Some(_) => return Ok(Kind::Block(Vec::new())),
            None if matches!(self.peek(0), Some(Token::Print)) => {
                self.at += 1;
                Kind::Print(self.expression()?)
            }
            None => self.simple()?,
        };
        // The last statement of a tag needs no semicolon.
        if !self.is(0, "}") && !matches!(self.peek(0), None | Some(Token::Verbatim(_) | Token::Print)) {
            self.expect(";")?;
        }
        Ok(kind)
    }

    /// Skips a declaration's type, if one stands here. Types are not checked.
    fn declares(&mut self) -> bool {
        self.accept("final");
        let is_word = |ahead| matches!(self.peek(ahead), Some(Token::Word(word)) if word != "new" && !UNSUPPORTED.split(' ').any(|known| known == word));
        let mut length = 1;
        while (self.is(length, ".") && is_word(length + 1)) || (self.is(length, "[") && self.is(length + 1, "]")) {
            length += 2;
        }
        let declares = is_word(0) && is_word(length);
        self.at += if declares { length } else { 0 };
        declares
    }

    /// Declarations or expressions, with commas between.
    fn simple(&mut self) -> Outcome<Kind> {
        let is_real = self.is(0, "double") || self.is(0, "float");
        let (is_declaration, mut statements) = (self.declares(), Vec::new());
        loop {
            let expression = if is_declaration { self.declared(is_real)? } else { self.expression()? };
            statements.push(Statement { line: self.line(), kind: Kind::Evaluate(expression) });
            if !self.accept(",") {
                return Ok(Kind::Block(statements));
            }
        }
    }

    fn declared(&mut self, is_real: bool) -> Outcome<Expression> {
        let name = self.word()?;
        if self.is(0, "(") {
            return Err(format!("a function of your own, `{name}`, is not supported"));
        }
        _ = self.accept("[") && self.accept("]");
        let value = match self.accept("=") {
            true if is_real && !self.is(0, "{") && !self.is(0, "new") => {
                binary("*", self.expression()?, Expression::Literal(Value::Double(1.0)))
            }
            true => self.expression()?,
            false => Expression::Literal(Value::Null),
        };
        Ok(Expression::Assign(Expression::Name(name).into(), value.into()))
    }

    fn for_loop(&mut self) -> Outcome<Kind> {
        self.expect("(")?;
        let (line, start) = (self.line(), self.at);
        self.declares();
        if self.is(1, ":") {
            let (name, _, items) = (self.word()?, self.accept(":"), self.expression()?);
            return self.expect(")").and_then(|()| Ok(Kind::ForEach(name, items, self.statement()?.into())));
        }
        self.at = start;
        let first = self.statement()?;
        let condition = self.list(";")?.pop().unwrap_or(Expression::Literal(Value::Boolean(true)));
        let (after, body) = (self.list(")")?, self.statement()?);
        Ok(Kind::Block(vec![first, Statement { line, kind: Kind::While(condition, body.into(), after) }]))
    }

    fn enclosed(&mut self) -> Outcome<Expression> {
        let expression = self.expect("(").and_then(|()| self.expression())?;
        self.expect(")").map(|()| expression)
    }

    fn list(&mut self, end: &str) -> Outcome<Vec<Expression>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            items.push(self.expression()?);
            if !self.accept(",") {
                return self.expect(end).map(|()| items);
            }
        }
        Ok(items)
    }

    fn expression(&mut self) -> Outcome<Expression> {
        self.nested(|parser| {
            let left = parser.operation(0)?;
            Ok(match parser.accept_any(&["?", "=", "+=", "-=", "*="]) {
                Some("?") => {
                    let (then, otherwise) =
                        (parser.expression()?, parser.expect(":").and_then(|()| parser.expression())?);
                    Expression::Choice([left, then, otherwise].into())
                }
                Some("=") => Expression::Assign(left.into(), parser.expression()?.into()),
                Some(sign) => update(left, &sign[..1], parser.expression()?),
                None => left,
            })
        })
    }

    fn operation(&mut self, level: usize) -> Outcome<Expression> {
        let Some(operators) = OPERATORS.get(level) else { return self.nested(Self::unary) };
        let mut left = self.operation(level + 1)?;
        while let Some(operator) = self.accept_any(operators) {
            left = binary(operator, left, self.operation(level + 1)?);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Outcome<Expression> {
        if self.is(0, "(") && self.is(2, ")") && self.is(1, "String") {
            self.at += 3;
        }
        let Some(sign) = self.accept_any(&["!", "-", "++", "--"]) else { return self.postfix() };
        let operand = self.nested(Self::unary)?;
        Ok(match sign {
            "!" => binary("==", operand, Expression::Literal(Value::Boolean(false))),
            "-" => binary("-", integer(0), operand),
            _ => update(operand, &sign[..1], integer(1)),
        })
    }

    fn postfix(&mut self) -> Outcome<Expression> {
        let mut left = self.primary()?;
        while let Some(sign) = self.accept_any(&[".", "[", "++", "--"]) {
            left = match sign {
                "." => match (self.word()?, self.accept("(")) {
                    (name, true) => Expression::Call(left.into(), name, self.list(")")?),
                    (name, false) => Expression::Field(left.into(), name),
                },
                "[" => Expression::Index(left.into(), self.list("]")?.pop().ok_or("an index is expected")?.into()),
                "++" => binary("-", update(left, "+", integer(1)), integer(1)),
                _ => binary("+", update(left, "-", integer(1)), integer(1)),
            };
        }
        Ok(left)
    }

    fn primary(&mut self) -> Outcome<Expression> {
        if let Some(Token::Literal(value)) = self.peek(0).cloned() {
            self.at += 1;
            return Ok(Expression::Literal(value));
        }
        Ok(match self.accept_any(&["true", "false", "null", "{", "new"]) {
            Some("null") => Expression::Literal(Value::Null),
            Some("{") => Expression::New("{}".into(), self.list("}")?),
            Some("new") => {
                let mut class = self.word()?;
                while self.accept(".") {
                    class = self.word()?;
                }
                match self.accept("[").then(|| self.list("]")).transpose()? {
                    Some(size) if size.is_empty() => self.primary()?,
                    Some(size) => Expression::New(format!("{class}[]"), size),
                    None => Expression::New(class, self.expect("(").and_then(|()| self.list(")"))?),
                }
            }
            Some(truth) => Expression::Literal(Value::Boolean(truth == "true")),
            None if self.is(0, "(") => self.enclosed()?,
            None => match self.word()? {
                name if self.is(0, "(") => return Err(format!("a function of your own, `{name}`, is not supported")),
                name => Expression::Name(name),
            },
        })
    }
}
