//! Scripts and code blocks, as statements.

use std::collections::HashMap;

use super::{Listener, Passage, Syntax};

/// The most lines that an open bracket or quote holds together. It may be no bracket or quote at all.
const MOST_OPEN_LINES: usize = 16;
/// The most lines of any statement.
const MOST_LINES: usize = 1000;
const LONGEST_VARIABLE: usize = 200;

pub struct Statements {
    syntax: Syntax,
    /// The lines of the statement so far, and where each starts in the file.
    lines: Vec<(String, usize)>,
    open_brackets: usize,
    /// What `NAME=value` has set.
    variables: HashMap<String, String>,
    /// The word that ends the here-document that is open.
    heredoc_end: Option<String>,
    passage: Passage,
}

impl Statements {
    pub fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            lines: Vec::new(),
            open_brackets: 0,
            variables: HashMap::new(),
            heredoc_end: None,
            passage: Passage::default(),
        }
    }

    /// Takes whole lines.
    pub fn push(&mut self, text: &str, mut at: usize, listener: &mut dyn Listener) {
        for raw in text.split_inclusive(['\n', '\r']) {
            let line = raw.trim();
            if !line.is_empty() {
                if !self.goes_on_with(line) {
                    self.finish(listener);
                }
                self.count_brackets(line);
                self.lines
                    .push((line.to_owned(), at + raw.len() - raw.trim_start().len()));
            }
            at += raw.len();
        }
    }

    /// Ends the statement. It is heard as it is written, and also as a shell reads it where that differs.
    pub fn finish(&mut self, listener: &mut dyn Listener) {
        let Some(&(_, start)) = self.lines.first() else {
            return;
        };
        let (written, places) = self.as_written();
        let source = |offset: usize| {
            let (line_start, at) =
                places[places.partition_point(|(start, _)| *start <= offset) - 1];
            at + offset - line_start
        };
        self.passage.push_code(&written, source, listener);
        self.passage.finish(listener);

        let may_differ = self
            .lines
            .iter()
            .any(|(line, _)| line.contains(['\\', '=', '$']));
        if let Some(words) = (self.syntax == Syntax::Shell || may_differ)
            .then(|| self.words())
            .flatten()
        {
            let read = self.expand(&words);
            if !read
                .chars()
                .filter(is_significant)
                .eq(written.chars().filter(is_significant))
            {
                self.passage.push_code(&read, |_| start, listener);
                self.passage.finish(listener);
            }
            self.run(&words, start, listener);
        }
        self.lines.clear();
        self.open_brackets = 0;
    }

    fn goes_on_with(&self, next: &str) -> bool {
        let Some((last, _)) = self.lines.last().filter(|_| self.lines.len() < MOST_LINES) else {
            return false;
        };
        let is_table_row = |line: &str| line.starts_with('|') && line.ends_with('|');
        let is_piped = (last.ends_with('|') && !is_table_row(last))
            || (next.starts_with('|') && !is_table_row(next));
        if is_piped || last.ends_with('\\') || last.ends_with("&&") || last.ends_with(" `") {
            return true;
        }
        let has_open_quote =
            || self.syntax == Syntax::Shell && !last.starts_with('#') && self.words().is_none();
        let is_chained =
            self.syntax == Syntax::Other && next.starts_with('.') && last.ends_with(')');
        self.lines.len() < MOST_OPEN_LINES
            && (self.open_brackets > 0
                || is_chained
                || is_wrapped_sentence(last, next)
                || has_open_quote())
    }

    fn count_brackets(&mut self, line: &str) {
        let opens_a_body = line.ends_with(") {") || line.ends_with("=> {");
        let open = self.open_brackets + line.matches('(').count();
        self.open_brackets = if opens_a_body {
            0
        } else {
            open.saturating_sub(line.matches(')').count())
        };
    }

    /// The lines as one, and for each its offset there and in the file.
    fn as_written(&self) -> (String, Vec<(usize, usize)>) {
        let mut written = String::new();
        let mut places = Vec::new();
        for (line, at) in &self.lines {
            let own = if written.is_empty() {
                line
            } else {
                without_comment_mark(line)
            };
            places.push((written.len(), at + line.len() - own.len()));
            written += own.trim_end_matches('\\');
            written.push(' ');
        }
        (written, places)
    }

    /// `None` where a quote is left open.
    fn words(&self) -> Option<Vec<String>> {
        let lines: Vec<_> = self.lines.iter().map(|(line, _)| line.as_str()).collect();
        shell_words::split(&lines.join("\n").replace(" \\\n", " ")).ok()
    }

    /// The words on one line, with the variables that the script itself has set filled in.
    fn expand(&self, words: &[String]) -> String {
        let line = words.join(" ");
        let mut parts = line.split('$');
        let mut expanded = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = match part
                .strip_prefix('{')
                .and_then(|braced| braced.split_once('}'))
            {
                Some(braced) => braced,
                None => part.split_at(part.find(|c| !is_in_a_name(c)).unwrap_or(part.len())),
            };
            match self.variables.get(name) {
                Some(value) => expanded.extend([value, rest]),
                None => expanded.extend(["$", part]),
            }
        }
        expanded
    }

    /// Follows what the statement does to the shell's state, and hands it over as a command.
    fn run(&mut self, words: &[String], at: usize, listener: &mut dyn Listener) {
        if let Some(end) = &self.heredoc_end {
            if self.lines.iter().any(|(line, _)| line == end) {
                self.heredoc_end = None;
            }
            return;
        }
        let assignments = words
            .iter()
            .skip_while(|word| *word == "export")
            .map_while(|word| word.split_once('='));
        for (name, value) in assignments {
            if name.chars().all(is_in_a_name)
                && value.len() <= LONGEST_VARIABLE
                && !value.contains(['(', '`'])
            {
                self.variables
                    .insert(name.to_owned(), value.trim_end_matches(';').to_owned());
            }
        }
        if self.syntax == Syntax::Shell {
            self.heredoc_end =
                heredoc_end(words).filter(|end| self.lines.iter().all(|(line, _)| line != end));
            listener.command(words, at);
        }
    }
}

fn heredoc_end(words: &[String]) -> Option<String> {
    let opener = words
        .iter()
        .position(|word| word.starts_with("<<") && !word.starts_with("<<<"))?;
    let attached = words[opener].trim_start_matches(['<', '-']);
    if attached.is_empty() {
        words.get(opener + 1).cloned()
    } else {
        Some(attached.to_owned())
    }
}

fn is_in_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_significant(c: &char) -> bool {
    !c.is_whitespace() && !matches!(c, '\'' | '"')
}

fn without_comment_mark(line: &str) -> &str {
    ["# ", "// "]
        .iter()
        .find_map(|mark| line.strip_prefix(mark))
        .unwrap_or(line)
}

/// Prompts and comments are prose too: plain words up to the end of a line, and a small letter after it.
fn is_wrapped_sentence(line: &str, next: &str) -> bool {
    let is_plain = |word: &&str| {
        word.trim_end_matches(',')
            .chars()
            .all(|c| c.is_alphabetic() || c == '\'')
    };
    let are_alike = (without_comment_mark(line) == line) == (without_comment_mark(next) == next);
    are_alike
        && without_comment_mark(next).starts_with(char::is_lowercase)
        && line
            .split_whitespace()
            .rev()
            .take_while(is_plain)
            .nth(3)
            .is_some()
}
