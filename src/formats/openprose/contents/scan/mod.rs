//! Finds what one contract refers to, with the line of each.

mod markdown;
mod yaml_references;

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag};
use serde::{Deserialize, Serialize};

use self::markdown::{end_of_piece, events, first_word, plain_text, unfenced_yaml};
use self::yaml_references::YamlContext;
use super::script;
use super::script::Statement;
use crate::formats::openprose::source::reference;
use crate::formats::openprose::source::reference::Reference;
use crate::model::Site;
use crate::text::front_matter::FrontMatter;
use crate::util::error::{Error, Warning};

/// A reference to a repo, with its file and line.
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

/// Converts every line ending to LF, and no-break spaces to plain spaces.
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
        scanner.yaml(front_matter.yaml, first_line, YamlContext::FrontMatter);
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
        for byte in &mut self.prose[range] {
            if *byte != b'\n' {
                *byte = b' ';
            }
        }
    }

    /// Records a reference to another repo, or the name of a contract beside this one.
    fn add_name(&mut self, name: &str, line: usize) {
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
                    self.add_name(&name, line);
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
                    sections.enter(&plain_text(inside), *level, line);
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    self.hide(range.clone());
                    self.code_block(&plain_text(inside), kind, line, sections);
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
                        self.yaml(&source, line, YamlContext::Services);
                    } else if is_item && let Some(name) = first_word(inside) {
                        self.add_name(&name, line);
                    }
                }
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    self.hide_comments(range.clone());
                }
                Event::Code(code) => {
                    // Not blank, so that `use "x"` beside it is not alone on its line.
                    self.hide(range.clone());
                    self.prose[range.start] = b'`';
                    self.found.mentions.push(code.to_string());
                }
                Event::Start(Tag::Link { dest_url, .. }) => {
                    self.found.mentions.push(dest_url.to_string());
                }
                _ => {}
            }
        }
    }

    fn hide_comments(&mut self, html: Range<usize>) {
        let mut searched_to = html.start;
        while let Some(offset) = self.text[searched_to..html.end].find("<!--") {
            let start = searched_to + offset;
            searched_to = match self.text[start..html.end].find("-->") {
                Some(length) => start + length + "-->".len(),
                None => html.end,
            };
            self.hide(start..searched_to);
        }
    }

    fn code_block(
        &mut self,
        code: &str,
        kind: &CodeBlockKind<'_>,
        mut line: usize,
        sections: &Sections,
    ) {
        let mut language = String::new();
        if let CodeBlockKind::Fenced(info) = kind {
            language = info
                .split([' ', ',', '{'])
                .next()
                .unwrap_or_default()
                .to_lowercase();
            // The code starts below the fence.
            line += 1;
        }
        let is_yaml = language == "yaml" || language == "yml";
        let is_plain_list = language.is_empty() && code.trim_start().starts_with('-');
        if sections.services.is_some() && (is_yaml || is_plain_list) {
            self.yaml(code, line, YamlContext::Services);
        } else if is_yaml {
            self.yaml(code, line, YamlContext::Elsewhere);
        } else if matches!(&*language, "prose" | "prosescript" | "") {
            for (index, statement) in script::statements(code) {
                match statement {
                    Statement::Use(name) => self.use_statement(&name, line + index),
                    Statement::Call(name) => self.add_name(&name, line + index),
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
        if let Some(meant) = reference::from_url(name)
            && let Ok(Some(_)) = Reference::parse(&meant)
        {
            let warning = Warning::new("A URL in a `use` line is not installed")
                .hint(format!("Write `use \"{meant}\"`."));
            self.found.warnings.push(warning.at(self.file, line));
            return;
        }
        if Reference::parse(name) == Ok(None) && reference::is_registry_name(name) {
            self.found.registry.push((line, name.to_owned()));
        }
        self.add_name(name, line);
    }
}

#[cfg(test)]
mod tests;
