//! Puts values into a shell command. They travel in the environment, so the shell never parses one, and no list of
//! processes shows it. Only the way to refer to one depends on where it stands.

use anyhow::{Result, bail};
use tokio::process::Command;

/// What is open at a place in the code.
#[derive(Clone, PartialEq)]
enum Open {
    Single,
    Double,
    Bracket,
    Backtick,
    Comment,
    /// Its last line, and whether that was quoted, which turns all expansion off.
    Document(String, bool),
}

#[derive(Default)]
struct Scanner {
    open: Vec<Open>,
    /// The here-documents that start with the next line.
    coming: Vec<Open>,
    is_escaped: bool,
    code: String,
}

/// `pieces` are code and values by turns.
pub(crate) fn command(pieces: &[String]) -> Result<Command> {
    let (mut shell, mut scanner) = (Command::new("sh"), Scanner::default());
    for (position, piece) in pieces.iter().enumerate() {
        if position % 2 == 0 {
            piece.char_indices().for_each(|(at, letter)| scanner.read(letter, &piece[at + letter.len_utf8()..]));
            continue;
        }
        let name = format!("ELTRA_VALUE_{position}");
        scanner.refer_to(&name)?;
        shell.env(name, piece);
    }
    shell.args(["-c", &scanner.code]);
    Ok(shell)
}

impl Scanner {
    fn refer_to(&mut self, name: &str) -> Result<()> {
        // This form is one word outside double quotes, and right inside them too.
        let word = format!("${{{name}+\"${name}\"}}");
        self.code += &match self.open.last() {
            Some(Open::Document(_, true)) => bail!("a variable cannot stand in a here-document whose end is quoted"),
            Some(Open::Single) => format!("'{word}'"),
            _ if std::mem::take(&mut self.is_escaped) => format!("\\{word}"),
            _ => word,
        };
        Ok(())
    }

    fn read(&mut self, letter: char, after: &str) {
        let (last, line) = (self.code.chars().next_back(), self.code.rsplit('\n').next().unwrap_or_default());
        match (self.open.last(), letter) {
            _ if std::mem::take(&mut self.is_escaped) => {}
            (Some(Open::Document(end, _)), '\n') if line.trim_start_matches('\t') == end => _ = self.open.pop(),
            (Some(Open::Single), '\'')
            | (Some(Open::Double), '"')
            | (Some(Open::Bracket), ')')
            | (Some(Open::Backtick), '`') => {
                self.open.pop();
            }
            (Some(Open::Comment), '\n') => {
                self.open.pop();
                self.open.extend(self.coming.drain(..).rev());
            }
            (Some(Open::Single | Open::Comment | Open::Document(_, true)), _) => {}
            (_, '\\') => self.is_escaped = true,
            (_, '`') => self.open.push(Open::Backtick),
            (_, '(') if last == Some('$') => self.open.push(Open::Bracket),
            (Some(Open::Double | Open::Document(..)), _) => {}
            (_, '(') => self.open.push(Open::Bracket),
            (_, '\'') => self.open.push(Open::Single),
            (_, '"') => self.open.push(Open::Double),
            (_, '#') if last.is_none_or(char::is_whitespace) => self.open.push(Open::Comment),
            (_, '\n') => self.open.extend(self.coming.drain(..).rev()),
            (_, '<') if last == Some('<') => {
                let word = after
                    .trim_start_matches(['-', ' '])
                    .split([' ', '\n', ';', '|', '>', ')', '&'])
                    .next()
                    .unwrap_or_default();
                let end = word.replace(['\'', '"', '\\'], "");
                let is_name = end.starts_with(|first: char| first.is_alphabetic() || first == '_');
                self.coming.extend(is_name.then(|| Open::Document(end.clone(), end != word)));
            }
            _ => {}
        }
        self.code.push(letter);
    }
}
