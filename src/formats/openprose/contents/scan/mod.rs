//! Finds what one contract refers to, with the line of each.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};

use super::script;
use super::script::Statement;
use crate::formats::openprose::source::reference;
use crate::formats::openprose::source::reference::Reference;
use crate::model::Site;
use crate::text::front_matter::FrontMatter;
use crate::text::yaml;
use crate::text::yaml::{Node, Value};
use crate::util::error::{Error, Warning};

/// Above the size of any real contract.
const PIECE_BYTES: usize = 384 << 10;

/// A reference to a repo, and where it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    pub file: String,
    pub line: usize,
    pub reference: Reference,
}

impl Use {
    pub fn site(&self) -> Site {
        Site {
            file: self.file.clone(),
            line: self.line,
            reference: self.reference.text.clone(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Scan {
    pub uses: Vec<Use>,
    /// Names of contracts beside this one.
    pub locals: Vec<String>,
    /// Links and inline code, any of which may be a file's path.
    pub mentions: Vec<String>,
    /// `use "owner/repo"`, with its line.
    pub registry: Vec<(usize, String)>,
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
}

/// Line ends as Markdown and YAML both read them, and typed spaces as plain ones.
pub fn normalize(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{A0}', " ")
}

pub fn scan(file: &str, text: &str) -> Scan {
    let text = &normalize(text);
    let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
    let mut scanner = Scanner {
        file,
        text,
        line_ends,
        prose: text.as_bytes().to_vec(),
        found: Scan::default(),
    };
    let mut body_start = 0;
    if let Some(front_matter) = FrontMatter::find(text)
        && let Some(body) = front_matter.body
    {
        let first_line = scanner.line(front_matter.yaml_start);
        scanner.yaml(front_matter.yaml, first_line, Place::FrontMatter);
        body_start = text.len() - body.len();
        scanner.hide(0..body_start);
    }
    scanner.markdown(body_start);
    scanner
        .found
        .uses
        .sort_by(|a, b| (a.line, &a.reference.text).cmp(&(b.line, &b.reference.text)));
    scanner.found.uses.dedup();
    scanner.found
}

/// Where a YAML value stands, which decides whether a string there names a contract.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    FrontMatter,
    /// The list of services, or one of its items.
    Services,
    /// Anywhere below `with:`.
    Slot,
    /// Any other YAML with a `pattern:`, where `with:` counts too.
    BesidePattern,
    /// Only `pattern:` counts here.
    Elsewhere,
}

/// The sections that matter, as far as the text has been read.
#[derive(Default)]
struct Sections {
    /// The level of the Services heading, while below one.
    services: Option<HeadingLevel>,
    /// The lines of each Execution section. The last is open-ended while below its heading.
    execution: Vec<Range<usize>>,
}

impl Sections {
    fn enter(&mut self, title: &str, level: HeadingLevel, line: usize) {
        let title = title.trim().trim_end_matches(':').to_lowercase();
        self.services = if title == "services" {
            Some(level)
        } else {
            self.services.filter(|open| *open < level)
        };
        if let Some(last) = self.execution.last_mut() {
            last.end = last.end.min(line);
        }
        if title == "execution" {
            self.execution.push(line..usize::MAX);
        }
    }
}

struct Scanner<'a> {
    file: &'a str,
    text: &'a str,
    line_ends: Vec<usize>,
    /// The text with code, comments and front matter blanked out, for statements alone on a line.
    prose: Vec<u8>,
    found: Scan,
}

impl Scanner<'_> {
    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    fn hide(&mut self, range: Range<usize>) {
        self.prose[range]
            .iter_mut()
            .filter(|byte| **byte != b'\n')
            .for_each(|byte| *byte = b' ');
    }

    fn name(&mut self, name: &str, line: usize) {
        match Reference::parse(name) {
            Ok(Some(reference)) => self.found.uses.push(Use {
                file: self.file.to_owned(),
                line,
                reference,
            }),
            Ok(None) => self.found.locals.push(name.trim().to_owned()),
            Err(error) => self.found.errors.push(error.at(self.file, line)),
        }
    }

    fn markdown(&mut self, mut start: usize) {
        let mut sections = Sections::default();
        while start < self.text.len() {
            let end = end_of_piece(self.text, start);
            self.piece(&events(self.text, start..end), &mut sections);
            start = end;
        }
        for (index, statement) in script::statements(&String::from_utf8_lossy(&self.prose)) {
            let line = index + 1;
            match statement {
                Statement::Use(name) => self.use_statement(&name, line),
                Statement::Call(name)
                    if sections.execution.iter().any(|lines| lines.contains(&line)) =>
                {
                    self.name(&name, line)
                }
                _ => {}
            }
        }
    }

    fn piece(&mut self, events: &[(Event<'_>, Range<usize>)], sections: &mut Sections) {
        let mut yaml_until = 0;
        for (at, (event, range)) in events.iter().enumerate() {
            let inside = &events[at + 1..];
            let line = self.line(range.start);
            match event {
                Event::Start(Tag::Heading { level, .. }) => {
                    sections.enter(&plain(inside), *level, line)
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    self.hide(range.clone());
                    let (language, line) = match kind {
                        CodeBlockKind::Fenced(info) => (
                            info.split([' ', ',', '{'])
                                .next()
                                .unwrap_or_default()
                                .to_lowercase(),
                            line + 1,
                        ),
                        CodeBlockKind::Indented => (String::new(), line),
                    };
                    self.code(&plain(inside), &language, line, sections.services.is_some());
                }
                Event::Start(Tag::Item | Tag::Paragraph)
                    if sections.services.is_some() && range.start >= yaml_until =>
                {
                    let line_start = self.text[..range.start]
                        .rfind('\n')
                        .map_or(0, |end| end + 1);
                    let is_item = matches!(event, Event::Start(Tag::Item));
                    if let Some(source) = unfenced_yaml(&self.text[line_start..range.end]) {
                        yaml_until = range.end;
                        self.yaml(&source, line, Place::Services);
                    } else if let Some(name) = first_word(inside).filter(|_| is_item) {
                        self.name(&name, line);
                    }
                }
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    let mut from = range.start;
                    while let Some(open) = self.text[from..range.end]
                        .find("<!--")
                        .map(|open| from + open)
                    {
                        from = self.text[open..range.end]
                            .find("-->")
                            .map_or(range.end, |close| open + close + 3);
                        self.hide(open..from);
                    }
                }
                Event::Code(code) => {
                    // Not blank, so that `use "x"` beside it is not alone on its line.
                    self.hide(range.clone());
                    self.prose[range.start] = b'`';
                    self.found.mentions.push(code.to_string());
                }
                Event::Start(Tag::Link { dest_url, .. }) => {
                    self.found.mentions.push(dest_url.to_string())
                }
                _ => {}
            }
        }
    }

    fn code(&mut self, code: &str, language: &str, line: usize, in_services: bool) {
        if matches!(language, "yaml" | "yml")
            || (language.is_empty() && in_services && code.trim_start().starts_with('-'))
        {
            self.yaml(
                code,
                line,
                if in_services {
                    Place::Services
                } else {
                    Place::Elsewhere
                },
            );
        } else if matches!(language, "prose" | "prosescript" | "") {
            for (index, statement) in script::statements(code) {
                match statement {
                    Statement::Use(name) => self.use_statement(&name, line + index),
                    Statement::Call(name) => self.name(&name, line + index),
                    Statement::LooseUse(name)
                        if !language.is_empty() && Reference::parse(&name) != Ok(None) =>
                    {
                        let error = Error::new("Malformed `use` statement")
                            .hint("Write `use \"REF\"` or `use \"REF\" as name`.");
                        self.found.errors.push(error.at(self.file, line + index));
                    }
                    Statement::LooseUse(_) => {}
                }
            }
        }
    }

    fn use_statement(&mut self, name: &str, line: usize) {
        if let Some(meant) =
            reference::from_url(name).filter(|meant| matches!(Reference::parse(meant), Ok(Some(_))))
        {
            let warning = Warning::new("A URL in a `use` line is not installed")
                .hint(format!("Write `use \"{meant}\"`."));
            return self.found.warnings.push(warning.at(self.file, line));
        }
        if Reference::parse(name) == Ok(None) && reference::is_registry_name(name) {
            self.found.registry.push((line, name.to_owned()));
        }
        self.name(name, line);
    }

    fn yaml(&mut self, source: &str, line: usize, place: Place) {
        let keys: &[&str] = match place {
            Place::FrontMatter => &["services", "use", "subject"],
            Place::Elsewhere | Place::BesidePattern => &["pattern"],
            Place::Services | Place::Slot => &[""],
        };
        let lower = source.to_lowercase();
        if !keys.iter().any(|key| lower.contains(key)) {
            return;
        }
        match yaml::parse::<Node>(source) {
            Ok(node) if place == Place::Elsewhere && has_pattern(&node) => {
                self.value(&node, line, Place::BesidePattern)
            }
            Ok(node) => self.value(&node, line, place),
            Err(invalid) => {
                let line = line + invalid.line - 1;
                let mut words =
                    source.split(|c: char| c.is_whitespace() || "\"'`[],{}".contains(c));
                if invalid.past_limit {
                    let limits = format!(
                        "The limits are {} levels of nesting and {} aliases.",
                        yaml::MAX_DEPTH,
                        yaml::MAX_ALIASES
                    );
                    self.found.errors.push(
                        Error::new(format!("This YAML is past a limit: {}", invalid.message))
                            .hint(limits)
                            .at(self.file, line),
                    );
                } else if words.any(|word| matches!(Reference::parse(word), Ok(Some(_)))) {
                    let warning = Warning::new(format!(
                        "This YAML is invalid, so no reference in it is seen: {}",
                        invalid.message
                    ));
                    self.found.warnings.push(
                        warning
                            .hint("Correct it; tabs and unquoted colons are the usual causes.")
                            .at(self.file, line),
                    );
                }
            }
        }
    }

    /// `first_line` is where the YAML starts in the file.
    fn value(&mut self, node: &Node, first_line: usize, place: Place) {
        match &node.value {
            Value::Text(name) if matches!(place, Place::Services | Place::Slot) => {
                let name = name.split_whitespace().next().unwrap_or_default();
                self.name(
                    name.trim_matches('`'),
                    first_line + yaml::line_of(node).saturating_sub(1),
                );
            }
            Value::List(items) => items
                .iter()
                .for_each(|item| self.value(item, first_line, place)),
            Value::Map(entries) => {
                for (key, value) in entries {
                    let inner = match (
                        key.value
                            .as_text()
                            .unwrap_or_default()
                            .to_lowercase()
                            .as_str(),
                        place,
                    ) {
                        ("config", _) => continue,
                        ("services" | "use" | "subject", Place::FrontMatter)
                        | ("services", Place::Services) => Place::Services,
                        (_, Place::FrontMatter) => continue,
                        ("pattern", _) if value.value.as_text().is_some() => Place::Slot,
                        ("with", Place::Services | Place::BesidePattern) | (_, Place::Slot) => {
                            Place::Slot
                        }
                        (_, Place::BesidePattern) => Place::BesidePattern,
                        _ => Place::Elsewhere,
                    };
                    self.value(value, first_line, inner);
                }
            }
            Value::Text(_) | Value::Other => {}
        }
    }
}

/// Whether a `pattern:` stands in it, other than as an argument.
fn has_pattern(node: &Node) -> bool {
    match &node.value {
        Value::List(items) => items.iter().any(has_pattern),
        Value::Map(entries) => entries.iter().any(|(key, value)| {
            match key
                .value
                .as_text()
                .unwrap_or_default()
                .to_lowercase()
                .as_str()
            {
                "with" | "config" => false,
                "pattern" => value.value.as_text().is_some(),
                _ => has_pattern(value),
            }
        }),
        Value::Text(_) | Value::Other => false,
    }
}

/// Where the piece of Markdown that starts at `start` ends: before a block, where it can be helped. The parser
/// takes a hundred times the memory of a text of short lines, so a huge one is read in pieces.
fn end_of_piece(text: &str, start: usize) -> usize {
    let start_of_line = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
    let mut length = PIECE_BYTES;
    while start + length < text.len() {
        let end = text.floor_char_boundary(start + length);
        let mut last_block = start;
        let mut is_verbatim = false;
        let mut depth = 0;
        for (event, range) in Parser::new(&text[start..end]).into_offset_iter() {
            match event {
                Event::Start(tag) => {
                    if depth == 0 || (depth == 1 && tag == Tag::Item) {
                        last_block = start + range.start;
                        is_verbatim = false;
                    }
                    is_verbatim |= matches!(tag, Tag::CodeBlock(_) | Tag::HtmlBlock);
                    depth += 1;
                }
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        if start_of_line(last_block) > start {
            return start_of_line(last_block);
        }
        // One block fills the piece. Cut off, code or a comment would be read as prose.
        if !is_verbatim {
            return if start_of_line(end) > start {
                start_of_line(end)
            } else {
                end
            };
        }
        length *= 2;
    }
    text.len()
}

/// The events of one piece, less those for each line of HTML, with their ranges in the whole text.
fn events(text: &str, piece: Range<usize>) -> Vec<(Event<'_>, Range<usize>)> {
    let start = piece.start;
    let wanted = Parser::new(&text[piece])
        .into_offset_iter()
        .filter(|(event, _)| !matches!(event, Event::Html(_)));
    wanted
        .map(|(event, range)| (event, range.start + start..range.end + start))
        .collect()
}

/// The text of a heading or code block, from the events after its start.
pub fn plain(events: &[(Event<'_>, Range<usize>)]) -> String {
    let open = events.iter().take_while(|(event, _)| {
        !matches!(event, Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock))
    });
    open.filter_map(|(event, _)| {
        if let Event::Text(text) | Event::Code(text) = event {
            Some(&**text)
        } else {
            None
        }
    })
    .collect()
}

/// What a list item starts with, less its markup.
fn first_word(events: &[(Event<'_>, Range<usize>)]) -> Option<String> {
    let mut text = String::new();
    for (event, _) in events {
        match event {
            Event::Code(code) if text.is_empty() => {
                return code.split_whitespace().next().map(Into::into);
            }
            Event::Text(more) => text += more,
            Event::Start(Tag::Paragraph | Tag::Strong | Tag::Emphasis | Tag::Link { .. }) => {}
            _ => break,
        }
    }
    Some(
        text.split_whitespace()
            .next()?
            .trim_end_matches([':', ',', ';', '.'])
            .trim_matches(['"', '\''])
            .to_owned(),
    )
}

/// The source of a list item or paragraph, if it is a pattern instance written as YAML.
fn unfenced_yaml(source: &str) -> Option<String> {
    let key = |line: &str| {
        line.trim_start()
            .trim_start_matches(['-', '*', '+', '{', ' '])
            .split_once(':')
            .map(|(key, _)| key.to_lowercase())
    };
    let known = |line: &str| {
        key(line).is_some_and(|key| matches!(key.as_str(), "name" | "pattern" | "with" | "config"))
    };
    if !known(source.lines().next()?) {
        return None;
    }
    // Markdown's bullets and code spans are not YAML's.
    let bullet = source.len() - source.trim_start().len();
    let mut source = source.replace('`', "\"");
    if source[bullet..].starts_with(['*', '+']) {
        source.replace_range(bullet..=bullet, "-");
    }
    Some(source)
}

#[cfg(test)]
mod tests;
