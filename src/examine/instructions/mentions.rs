//! The programs, packages and environment variables that a text names.

use std::collections::HashSet;

/// Commands that are followed by the packages which they install.
const INSTALLERS: [&str; 25] = [
    "npm install",
    "npm i",
    "npm add",
    "pnpm add",
    "pnpm install",
    "yarn add",
    "yarn global add",
    "bun add",
    "pip install",
    "pip3 install",
    "pipx install",
    "uv add",
    "uv tool install",
    "poetry add",
    "conda install",
    "cargo install",
    "cargo add",
    "go install",
    "go get",
    "gem install",
    "brew install",
    "apt install",
    "apt-get install",
    "dnf install",
    "composer require",
];

/// Commands that fetch one package and run it.
const RUNNERS: [&str; 7] = [
    "npx", "bunx", "uvx", "pipx run", "pnpm dlx", "yarn dlx", "npm exec",
];

/// Words that can come before a command's name.
const PREFIXES: [&str; 16] = [
    "$", "!", "{", "do", "elif", "else", "env", "exec", "if", "nohup", "sudo", "then", "time",
    "until", "while", "xargs",
];

/// The shell's own words, and tools too common to be worth a note.
const COMMONPLACE: &str = "alias awk basename break case cat cd command continue cp cut date declare dirname done echo \
    esac exit export false fi find for function grep head local ls mkdir mktemp mv printf pwd read readonly return sed \
    set shift sleep sort source tail tee test touch tr trap true type uniq unset wait wc which";

const COMMON_VARIABLES: [&str; 14] = [
    "ARGUMENTS",
    "BASH_REMATCH",
    "BASH_SOURCE",
    "HOME",
    "IFS",
    "LINENO",
    "OSTYPE",
    "PATH",
    "PPID",
    "PWD",
    "RANDOM",
    "SHELL",
    "TMPDIR",
    "USER",
];

fn is_operator(word: &str) -> bool {
    matches!(word, "|" | "||" | "&&" | "&" | ";")
}

/// The programs that a line of shell starts.
pub fn programs(words: &[String]) -> Vec<&str> {
    let commands = words.split_inclusive(|word| is_operator(word) || word.ends_with(';'));
    let is_a_prefix =
        |word: &str| PREFIXES.contains(&word) || word.contains('=') || word.starts_with('-');
    let names = commands.filter_map(|command| {
        let name = command
            .iter()
            .find(|word| word.contains("=$(") || !is_a_prefix(word))?;
        Some(name.rsplit("$(").next()?.trim_end_matches(';'))
    });
    let is_a_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    names
        .filter(|name| is_a_name(name) && !COMMONPLACE.split(' ').any(|known| known == *name))
        .collect()
}

/// The shell functions that `text` defines.
pub fn functions(text: &str) -> HashSet<&str> {
    text.match_indices("() {")
        .filter_map(|(at, _)| text[..at].trim_end().rsplit([' ', '\t', '\n', '{']).next())
        .collect()
}

/// The packages that a piece of code installs or runs, without their versions. Its words have
/// single spaces.
pub fn packages(code: &str) -> Vec<&str> {
    let mut packages = Vec::new();
    let mut start = 0;
    let mut may_start_a_command = true;
    for word in code.split(' ') {
        let rest = &code[start..];
        start += word.len() + 1;
        // Elsewhere the words are more likely a sentence about the command.
        let is_a_command = may_start_a_command;
        may_start_a_command = is_operator(word)
            || PREFIXES.contains(&word)
            || word.ends_with(';')
            || word.contains('=')
            || matches!(word, "-m" | "uv" | "RUN" | "run:" | "command:");
        if !is_a_command {
            continue;
        }
        let operands_of = |commands: &[&str]| {
            commands
                .iter()
                .find_map(|name| rest.strip_prefix(name)?.strip_prefix(' '))
        };
        if let Some(operands) = operands_of(&INSTALLERS) {
            packages.extend(package_names(operands));
        } else if let Some(operands) = operands_of(&RUNNERS) {
            packages.extend(package_names(operands).take(1));
        }
    }
    packages
}

fn package_names(operands: &str) -> impl Iterator<Item = &str> {
    let ends_the_list = |word: &str| {
        is_operator(word) || matches!(word, "-r" | "-e") || word.starts_with(['#', '>', '('])
    };
    let words = operands
        .split(' ')
        .take(32)
        .take_while(move |word| !ends_the_list(word));
    words
        .filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '@'))
        .map(without_version)
        .filter(|name| !name.contains(':') && *name != "@latest")
}

/// The first character of `word` is ASCII. It is skipped, since it may be the `@` of an npm scope.
fn without_version(word: &str) -> &str {
    match word[1..].find(['@', '=', '<', '>', '[', ';', ')', ',', '~']) {
        Some(at) => &word[..=at],
        None => word,
    }
}

/// The variables that `text` reads and does not set itself, each with its offset.
pub fn variables(text: &str) -> Vec<(&str, usize)> {
    const READERS: [&str; 9] = [
        "$",
        "$env:",
        "process.env.",
        "process.env[",
        "environ[",
        "environ.get(",
        "etenv(",
        "ENV[",
        "env::var(",
    ];
    let mut assigned = None;
    let mut variables = Vec::new();
    for (at, reader) in READERS.iter().flat_map(|reader| text.match_indices(reader)) {
        let rest = text[at + reader.len()..].trim_start_matches(['{', '"', '\'']);
        let name = &rest[..rest.find(|c| !is_in_a_name(c)).unwrap_or(rest.len())];
        let is_in_capitals = name.starts_with(|c: char| c.is_ascii_uppercase())
            && !name.contains(char::is_lowercase);
        if !is_in_capitals || name.len() <= 2 || COMMON_VARIABLES.contains(&name) {
            continue;
        }
        // Only a shell spells its own variables and those of the environment alike.
        let is_own = reader == "$"
            && assigned
                .get_or_insert_with(|| assigned_variables(text))
                .contains(name);
        if !is_own {
            variables.push((name, at));
        }
    }
    variables
}

fn assigned_variables(text: &str) -> HashSet<&str> {
    let mut assigned = HashSet::new();
    for (at, _) in text.match_indices('=') {
        let name = text[..at]
            .rsplit(|c| !is_in_a_name(c))
            .next()
            .unwrap_or_default();
        let value = text[at + 1..].trim_start_matches(['"', '$', '{']);
        // `NAME=${NAME:-default}` still takes the value from the environment.
        if !value.starts_with(name) {
            assigned.insert(name);
        }
    }
    assigned
}

fn is_in_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_of_a_line_has_a_program() {
        let words =
            shell_words::split("if A=1 sudo -E jq . x | grep y; then n=$(gh api) && ./own.sh; fi")
                .unwrap();
        assert_eq!(programs(&words), ["jq", "gh"]);
    }

    #[test]
    fn packages_lose_their_versions() {
        assert_eq!(
            packages("python -m pip install -U a==1 b[x] && npx -y @c/d@2 e"),
            ["a", "b", "@c/d"]
        );
        assert_eq!(packages("pip install -r requirements.txt"), [""; 0]);
    }

    #[test]
    fn a_scripts_own_variables_are_not_the_environments() {
        let text = "OWN=1; PORT=${PORT:-1}; echo $OWN $HOME ${OUTER} $1; os.getenv('THIRD')";
        assert_eq!(
            Vec::from_iter(variables(text).iter().map(|(name, _)| *name)),
            ["PORT", "OUTER", "THIRD"]
        );
    }
}
