//! Cuts a text into the tokens of one pass. What lies between its tags is one token, to be printed.

use eltra_plugin::tool::Outcome;

use crate::api::Api;
use crate::text::{Letter, Origin, Text, spelt};
use crate::value::Value;

/// The longer before the shorter.
const SIGNS: &str = "== != <= >= && || ++ -- += -= *= + - * / % < > = ! & | ? : . , ; ( ) [ ] { }";

#[derive(Clone)]
pub(crate) enum Token {
    Verbatim(Text),
    /// The `=` that opens a tag.
    Print,
    Word(String),
    Sign(&'static str),
    Literal(Value),
}

struct Lexer<'a> {
    rest: &'a [Letter],
    line: usize,
    /// Given where `#NAME` is a value.
    api: Option<&'a dyn Api>,
    tokens: Vec<(Token, usize)>,
}

/// Each with its line.
pub(crate) fn lex(text: &Text, sign: char, api: Option<&dyn Api>) -> Outcome<Vec<(Token, usize)>> {
    let mut lexer = Lexer { rest: &text.0, line: 1, api, tokens: Vec::new() };
    loop {
        let start = (0..lexer.rest.len()).find(|start| opens(&lexer.rest[*start..], sign));
        let verbatim = Text(lexer.take(start.unwrap_or(lexer.rest.len())).to_vec());
        // Between `}` and `else`, space is no statement.
        let is_space = verbatim.0.iter().all(|letter| letter.letter.is_whitespace());
        let before_else =
            start.is_some() && spelt(&lexer.rest[2..lexer.rest.len().min(80)]).trim_start().starts_with("else");
        if !(verbatim.0.is_empty() || is_space && before_else) {
            lexer.push(Token::Verbatim(verbatim));
        }
        if start.is_none() {
            return Ok(lexer.tokens);
        }
        lexer.tag(sign).map_err(|why| format!("line {}: {why}", lexer.line))?;
    }
}

fn starts(letters: &[Letter], with: &str) -> bool {
    letters.len() >= with.len() && letters.iter().zip(with.chars()).all(|(letter, wanted)| letter.is(wanted))
}

/// XML has `<?xml ?>`, and PostgreSQL the operators `<@` and `@>`.
fn opens(letters: &[Letter], sign: char) -> bool {
    if !matches!(letters, [open, own, ..] if open.is('<') && own.is(sign)) || starts(letters, "<?xml") {
        return false;
    }
    let inner = &letters[2..];
    let end = inner.windows(2).position(|pair| pair[0].is(sign) && pair[1].is('>'));
    end.is_some_and(|end| {
        sign != '@' || starts(inner, "=") || spelt(&inner[..end]).trim_end().ends_with([';', '{', '}'])
    })
}

impl<'a> Lexer<'a> {
    fn take(&mut self, count: usize) -> &'a [Letter] {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.line += taken.iter().filter(|letter| letter.is('\n')).count();
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(Letter) -> bool) -> &'a [Letter] {
        self.take(self.rest.iter().take_while(|letter| wanted(**letter)).count())
    }

    fn skip_to(&mut self, ends: &[&str]) {
        let found = (0..self.rest.len()).find(|at| ends.iter().any(|end| starts(&self.rest[*at..], end)));
        self.take(found.unwrap_or(self.rest.len()));
    }

    fn push(&mut self, token: Token) {
        self.tokens.push((token, self.line));
    }

    fn tag(&mut self, sign: char) -> Outcome<()> {
        let (close, prints) = (format!("{sign}>"), starts(&self.rest[2..], "="));
        self.take(2 + usize::from(prints));
        prints.then(|| self.push(Token::Print));
        while !starts(self.rest, &close) {
            if let Some(token) = self.token(&close)? {
                self.push(token);
            }
        }
        prints.then(|| self.push(Token::Sign(";")));
        self.take(2);
        Ok(())
    }

    fn token(&mut self, close: &str) -> Outcome<Option<Token>> {
        let first = *self.rest.first().ok_or("the tag is not closed")?;
        let is_in_word = |letter: Letter| letter.is_written() && (letter.letter.is_alphanumeric() || letter.is('_'));
        let of_data = |text: Text| Token::Literal(Value::of_text(text));
        Ok(match first.letter {
            _ if !first.is_written() => Some(of_data(Text(self.take_while(|letter| !letter.is_written()).to_vec()))),
            '#' => Some(of_data(self.variable()?.ok_or("`#` starts no variable that this kind of tag can see")?)),
            '"' | '\'' => Some(Token::Literal(Value::Text(self.string(first.letter)?))),
            '0'..='9' => {
                let digits = spelt(self.take_while(|letter| is_in_word(letter) || letter.is('.')));
                Some(Token::Literal(
                    Value::number(digits.trim_end_matches('L')).ok_or(format!("`{digits}` is no number"))?,
                ))
            }
            _ if is_in_word(first) => Some(Token::Word(spelt(self.take_while(is_in_word)))),
            '/' if starts(self.rest, "//") => {
                self.skip_to(&["\n", close]);
                None
            }
            '/' if starts(self.rest, "/*") => {
                self.skip_to(&["*/"]);
                self.take(2);
                None
            }
            space if space.is_whitespace() => {
                self.take(1);
                None
            }
            other => {
                let sign = SIGNS
                    .split(' ')
                    .find(|sign| starts(self.rest, sign))
                    .ok_or(format!("`{other}` is not supported"))?;
                self.take(sign.len());
                Some(Token::Sign(sign))
            }
        })
    }

    fn string(&mut self, quote: char) -> Outcome<Text> {
        let mut text = Text::default();
        self.take(1);
        loop {
            let next = *self.rest.first().filter(|next| !next.is('\n')).ok_or("a string is not closed")?;
            if next.is('#')
                && let Some(value) = self.variable()?
            {
                text.0.extend(value.0);
                continue;
            }
            self.take(1);
            match self.rest.first() {
                _ if next.is(quote) => return Ok(text),
                Some(escaped) if next.is('\\') && escaped.is_written() => {
                    text.0.push(Letter { letter: self.escape()?, origin: Origin::Author })
                }
                _ => text.0.push(next),
            }
        }
    }

    fn escape(&mut self) -> Outcome<char> {
        Ok(match self.take(1)[0].letter {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => u32::from_str_radix(&spelt(self.take(4)), 16)
                .ok()
                .and_then(char::from_u32)
                .ok_or("`\\u` needs 4 hex digits")?,
            other => other,
        })
    }

    /// At a `#`.
    fn variable(&mut self) -> Outcome<Option<Text>> {
        let Some(api) = self.api else { return Ok(None) };
        let is_in_name =
            |letter: &&Letter| letter.is_written() && (letter.letter.is_alphanumeric() || "_.".contains(letter.letter));
        let written: String = self.rest[1..].iter().take_while(is_in_name).map(|letter| letter.letter).collect();
        Ok(api.variable(&written)?.map(|(value, length)| {
            self.take(1 + written[..length].chars().count());
            value
        }))
    }
}
