//! The examples that end each command's help.

const EXAMPLES: &str = include_str!("examples.txt");

/// A command that has others shows theirs. `path` is how it is called.
pub(super) fn add(command: clap::Command, path: &str) -> clap::Command {
    let own = EXAMPLES
        .lines()
        .filter(|line| line.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')));
    let lines: String =
        own.take(if path.contains(' ') { usize::MAX } else { 4 }).map(|line| format!("\n  {line}")).collect();
    command.after_help(format!("Example:{lines}")).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        add(inner, &path)
    })
}

#[cfg(test)]
mod tests {
    use super::EXAMPLES;
    use crate::arguments::Arguments;

    #[test]
    fn each_command_has_an_example_that_parses() {
        let mut commands = vec![Arguments::grammar()];
        while let Some(command) = commands.pop() {
            assert!(command.get_after_help().unwrap().to_string().contains("\n  eltra "), "{command}");
            commands.extend(command.get_subcommands().cloned());
        }
        for line in EXAMPLES.lines() {
            let parts = line.split('\'').enumerate();
            let words = parts.flat_map(
                |(position, part)| if position % 2 == 1 { vec![part] } else { part.split_whitespace().collect() },
            );
            assert_eq!(Arguments::read(words.map(Into::into)).err().map(|error| error.to_string()), None, "{line}");
        }
    }
}
