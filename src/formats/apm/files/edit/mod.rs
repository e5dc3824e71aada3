//! Changes pins in the text of a lock or a manifest, and leaves every other byte.
//!
//! Each edit reads its result back, and fails where that says anything but what was meant.

use std::ops::Range;

use super::document::{Document, Field, is_number_or_boolean};
use super::lock;
use crate::formats::apm::source::environment::HostKind;
use crate::formats::apm::source::origin::GitOrigin;
use crate::formats::apm::source::version;
use crate::formats::apm::{Environment, LOCK, Lock, MANIFEST, Manifest, Origin, Spec};
use crate::model::CommitId;
use crate::util::error::{Error, Result};

pub const EMPTY_LOCK: &str = "lockfile_version: '1'\ndependencies: []\n";

/// A commit, and the ref under which apm is to find it in the lock.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PinTarget {
    pub commit: CommitId,
    /// The ref as the manifest will have it.
    pub version: Option<String>,
    /// The tag that leads to the commit.
    pub tag: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Pin {
    pub origin: GitOrigin,
    pub target: PinTarget,
    /// For a new entry: where it stands in the graph.
    pub depth: usize,
    pub resolved_by: Option<String>,
    pub alias: Option<String>,
}

impl Pin {
    /// The fields that make apm take this commit. `None` removes one.
    fn fields(&self) -> Vec<(&'static str, Option<String>)> {
        let PinTarget {
            commit,
            version,
            tag,
        } = self.target.clone();
        let is_range = matches!(Spec::of(version.as_deref()), Spec::Range(_));
        let (constraint, tag, resolved_ref) = if is_range {
            (version, tag.clone(), tag)
        } else {
            (None, None, version)
        };
        let number = tag
            .as_deref()
            .and_then(version::split_tag)
            .map(|(_, number)| ("version", Some(number.to_string())));
        let mut fields = vec![
            ("resolved_commit", Some(commit.to_string())),
            ("resolved_ref", resolved_ref),
        ];
        fields.extend(number);
        // With the old hash apm would take the new content for tampering.
        fields.extend([
            ("constraint", constraint),
            ("resolved_tag", tag),
            ("content_hash", None),
        ]);
        fields
    }

    fn new_entry(&self) -> Vec<String> {
        let GitOrigin {
            repo,
            spelled,
            path,
            host_kind,
            ..
        } = &self.origin;
        let authority = repo.as_str().split('/').next().unwrap_or_default();
        let (host, port) = authority
            .split_once(':')
            .map_or((authority, None), |(host, port)| (host, Some(port)));
        let path = (!path.is_empty()).then(|| path.clone());
        let name = if *host_kind == HostKind::Azure {
            spelled.replace("%20", " ")
        } else {
            spelled.clone()
        };
        let mut texts = vec![("repo_url", Some(name)), ("host", Some(host.to_owned()))];
        texts.extend(self.fields());
        texts.extend([
            ("virtual_path", path.clone()),
            ("alias", self.alias.clone()),
            ("resolved_by", self.resolved_by.clone()),
        ]);
        let mut lines: Vec<_> = texts
            .iter()
            .filter_map(|(name, value)| Some(format!("{name}: {}", scalar(value.as_ref()?))))
            .collect();
        lines.extend(port.map(|port| format!("port: {port}")));
        lines.extend(path.map(|_| "is_virtual: true".to_owned()));
        lines.extend((self.depth > 1).then(|| format!("depth: {}", self.depth)));
        lines
            .iter()
            .enumerate()
            .map(|(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' }))
            .collect()
    }
}

/// `value` as YAML, in quotes unless every reader takes it for a string without them.
fn scalar(value: &str) -> String {
    let is_word = value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._/+-".contains(c));
    let is_date = value.chars().all(|c| c.is_ascii_digit() || c == '-');
    let is_plain = is_word
        && value.starts_with(char::is_alphanumeric)
        && !is_date
        && !is_number_or_boolean(value);
    if is_plain && !value.eq_ignore_ascii_case("null") {
        value.to_owned()
    } else {
        format!("'{}'", value.replace('\'', "''"))
    }
}

/// Replacements in one text.
struct Splices<'a> {
    source: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Splices<'a> {
    fn new(source: &'a str) -> Self {
        Self {
            source,
            edits: Vec::new(),
        }
    }

    fn line_start(&self, at: usize) -> usize {
        self.source[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    /// Just past the line end.
    fn line_end(&self, at: usize) -> usize {
        self.source[at..]
            .find('\n')
            .map_or(self.source.len(), |end| at + end + 1)
    }

    fn insert_lines(&mut self, at: usize, indent: usize, lines: &[String]) {
        let end = if self.source.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let is_line_start = self.source[..at].ends_with('\n');
        let line = |line: &String| match is_line_start {
            true => format!("{:indent$}{line}{end}", ""),
            false => format!("{end}{:indent$}{line}", ""),
        };
        self.edits.push((at..at, lines.iter().map(line).collect()));
    }

    /// Keeps the kind of quotes.
    fn replace_scalar(&mut self, span: Range<usize>, value: &str) {
        let written = match self.source[span.clone()].chars().next() {
            Some('"') => serde_json::Value::from(value).to_string(),
            Some('\'') => format!("'{}'", value.replace('\'', "''")),
            _ => scalar(value),
        };
        self.edits.push((span, written));
    }

    fn set(&mut self, entry: Field<'_>, name: &str, value: Option<&str>) -> Option<()> {
        match (entry.get(name), entry.key_span(name), value) {
            (Some(field), _, Some(value)) if field.scalar() == Some(value) => {}
            (Some(field), _, Some(value)) => self.replace_scalar(field.span(), value),
            (Some(field), Some(key), None) => {
                let line = self.line_start(key.start)..self.line_end(key.start);
                let stands_alone =
                    self.source[line.start..key.start].trim().is_empty() && !self.is_flow(entry);
                self.edits
                    .push(if stands_alone && line.contains(&field.span().start) {
                        (line, String::new())
                    } else {
                        (field.span(), "null".into())
                    });
            }
            (None, Some(key), Some(value)) if !self.is_flow(entry) => {
                let end = key.start
                    + self.source[key.start..self.line_end(key.start)]
                        .trim_end()
                        .len();
                self.edits
                    .push((key.start..end, format!("{name}: {}", scalar(value))));
            }
            (None, _, Some(value)) => {
                let (anchor, field) = (
                    entry.key_span("repo_url")?.start,
                    format!("{name}: {}", scalar(value)),
                );
                match self.is_flow(entry) {
                    true => self.edits.push((anchor..anchor, format!("{field}, "))),
                    false => self.insert_lines(
                        self.line_end(anchor),
                        anchor - self.line_start(anchor),
                        &[field],
                    ),
                }
            }
            (_, _, None) => {}
        }
        Some(())
    }

    fn is_flow(&self, entry: Field<'_>) -> bool {
        self.source[entry.span().start..].starts_with('{')
    }

    /// The lines of an item in a block list, and the column of its dash.
    fn block(&self, item: Field<'_>) -> Option<(Range<usize>, usize)> {
        let dash = self.source[..item.span().start]
            .trim_end()
            .strip_suffix('-')?
            .len();
        let (start, mut end) = (self.line_start(dash), self.line_end(dash));
        let mut at = end;
        for line in self.source[at..].split_inclusive('\n') {
            at += line.len();
            match line.trim_start() {
                rest if rest.is_empty() || rest.starts_with('#') => {}
                rest if line.len() - rest.len() > dash - start => end = at,
                _ => break,
            }
        }
        Some((start..end, dash - start))
    }

    /// Adds `lines`, whose dashes stand in the first column, to the end of `dependencies`.
    fn append(&mut self, root: Field<'_>, lines: &[String]) -> Option<()> {
        if lines.is_empty() {
            return Some(());
        }
        match (
            root.list("dependencies").ok()?.last(),
            root.key_span("dependencies"),
        ) {
            (Some(last), _) => {
                let (block, indent) = self.block(*last)?;
                self.insert_lines(block.end, indent, lines);
            }
            (None, Some(key)) => {
                let end = self.line_end(key.end);
                self.edits.push((
                    key.end..key.end + self.source[key.end..end].trim_end().len(),
                    ":".into(),
                ));
                self.insert_lines(end, 0, lines);
            }
            (None, None) => self.insert_lines(
                self.source.len(),
                0,
                &[&["dependencies:".to_owned()], lines].concat(),
            ),
        }
        Some(())
    }

    fn finish(mut self) -> Option<String> {
        self.edits
            .sort_by_key(|(range, _)| (range.start, range.end));
        self.edits.dedup();
        let (mut text, mut at) = (String::new(), 0);
        for (range, replacement) in &self.edits {
            text.extend([self.source.get(at..range.start)?, replacement]);
            at = range.end;
        }
        Some(text + self.source.get(at..)?)
    }
}

/// Runs `edit` on the text behind any byte order mark.
fn rewrite(file: &str, bytes: &[u8], edit: impl FnOnce(&str) -> Option<String>) -> Result<Vec<u8>> {
    let whole = str::from_utf8(bytes)
        .map_err(|_| Error::new(format!("{file} is not UTF-8")).hint("Save it as UTF-8."))?;
    let source = whole.trim_start_matches('\u{feff}');
    let edited = edit(source).ok_or_else(|| {
        Error::new(format!(
            "Cannot change {file} without touching more than the pins"
        ))
        .hint("Write its entries one below the other, without YAML anchors, then try again.")
    })?;
    Ok([&whole[..whole.len() - source.len()], &edited]
        .concat()
        .into_bytes())
}

fn entries<'a>(root: Field<'a>, env: &Environment) -> Option<Vec<(String, Field<'a>)>> {
    root.list("dependencies")
        .ok()?
        .into_iter()
        .map(|item| Some((lock::entry(item, env).ok()?.origin.key(), item)))
        .collect()
}

/// Moves or adds `pins`, and removes the entries with the keys `dropped`.
pub fn lock(bytes: &[u8], pins: &[Pin], dropped: &[String], env: &Environment) -> Result<Vec<u8>> {
    rewrite(LOCK, bytes, |source| {
        let document = Document::parse(source).ok()?;
        let (entries, mut splices, mut added) = (
            entries(document.root(), env)?,
            Splices::new(source),
            Vec::new(),
        );
        let key_of = |pin: &Pin| Origin::Git(pin.origin.clone()).key();
        for pin in pins {
            let key = key_of(pin);
            let own: Vec<_> = entries.iter().filter(|(other, _)| *other == key).collect();
            for (_, entry) in &own {
                pin.fields()
                    .iter()
                    .try_for_each(|(name, value)| splices.set(*entry, name, value.as_deref()))?;
            }
            if own.is_empty() {
                added.extend(pin.new_entry());
            }
        }
        for (_, entry) in entries.iter().filter(|(key, _)| dropped.contains(key)) {
            splices
                .edits
                .push((splices.block(*entry)?.0, String::new()));
        }
        splices.append(document.root(), &added)?;
        let text = splices.finish()?;

        let (before, after, moved) = (
            Lock::parse(source, env),
            Lock::parse(&text, env),
            Vec::from_iter(pins.iter().map(key_of)),
        );
        let is_pinned = |pin: &Pin| {
            let entry = after.get(&Origin::Git(pin.origin.clone()));
            entry.is_some_and(|entry| {
                entry.commit.as_ref() == Some(&pin.target.commit)
                    && entry.answers(pin.target.version.as_deref())
            })
        };
        let is_kept = |old: &lock::LockEntry| match after.get(&old.origin) {
            Some(new) => {
                moved.contains(&old.origin.key())
                    || *old
                        == lock::LockEntry {
                            line: old.line,
                            ..new.clone()
                        }
            }
            None => dropped.contains(&old.origin.key()),
        };
        (after.problems.is_empty()
            && pins.iter().all(is_pinned)
            && before.packages.iter().all(is_kept))
        .then_some(text)
    })
}

/// `bytes`, and behind them the entries with the keys `kept` from the lock `other`.
pub fn lock_with_entries(
    bytes: &[u8],
    other: &str,
    kept: &[String],
    env: &Environment,
) -> Result<Vec<u8>> {
    rewrite(LOCK, bytes, |source| {
        let (document, others) = (Document::parse(source).ok()?, Document::parse(other).ok()?);
        let mut lines = Vec::new();
        for (_, entry) in entries(others.root(), env)?
            .iter()
            .filter(|(key, _)| kept.contains(key))
        {
            let (block, indent) = Splices::new(other).block(*entry)?;
            lines.extend(other[block].lines().map(|line| {
                line.strip_prefix(&" ".repeat(indent))
                    .unwrap_or(line)
                    .to_owned()
            }));
        }
        let mut splices = Splices::new(source);
        splices.append(document.root(), &lines)?;
        splices
            .finish()
            .filter(|text| Lock::parse(text, env).problems.is_empty())
    })
}

/// A ref that takes the place of another in the manifest.
pub struct NewRef {
    /// The package's key.
    pub key: String,
    pub old: String,
    pub new: String,
    /// The release that `new` is, for an entry whose comment names one.
    pub tag: Option<String>,
}

pub fn manifest(bytes: &[u8], refs: &[NewRef], env: &Environment) -> Result<Vec<u8>> {
    rewrite(MANIFEST, bytes, |source| {
        let mut wanted = Manifest::parse(source, env).dependencies;
        let mut splices = Splices::new(source);
        for dependency in &mut wanted {
            let is_meant = |change: &&NewRef| {
                change.key == dependency.origin.key()
                    && dependency.version.as_ref() == Some(&change.old)
            };
            let Some(NewRef { old, new, tag, .. }) = refs.iter().find(is_meant) else {
                continue;
            };
            let span = dependency.version_span.clone();
            let written = source.get(span.clone())?;
            match written
                .rfind('#')
                .and_then(|hash| Some(span.start + hash + written[hash..].find(old.as_str())?))
            {
                Some(start) => splices.edits.push((start..start + old.len(), new.clone())),
                None => splices.replace_scalar(span, new),
            }
            match (&dependency.release, tag) {
                (Some(release), Some(tag)) => {
                    splices.edits.push((release.tag_span.clone(), tag.clone()))
                }
                (Some(release), None) => splices
                    .edits
                    .push((release.removable.clone(), String::new())),
                (None, _) => {}
            }
            dependency.version = Some(new.clone());
        }
        let text = splices.finish()?;
        let labels = |dependencies: &[crate::formats::apm::Dependency]| {
            Vec::from_iter(
                dependencies
                    .iter()
                    .map(crate::formats::apm::Dependency::label),
            )
        };
        (labels(&Manifest::parse(&text, env).dependencies) == labels(&wanted)).then_some(text)
    })
}

#[cfg(test)]
mod tests;
