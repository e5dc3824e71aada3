//! What is new to a package as a whole: what it could make an agent do now, and could not before.
//!
//! Only the files that differ are read on both sides. The rest are read only while something still seems new.

use std::collections::{BTreeMap, BTreeSet};

use super::delivery::Delivery;
use super::file::File;
use super::findings::Finding;
use super::parts::{Contract, Parts};
use super::powers::Power;
use super::{findings, parts, powers, quote};
use crate::git::{Entry, Objects};
use crate::model::{Flag, FlagKind, Note, NoteKind};
use crate::text;
use crate::util::error::Result;

/// The findings of one kind that are listed for one file. The diff shows them all.
const FLAGS_PER_FILE: usize = 3;
/// The hosts that are listed for one package, and likewise the other names.
const NAMES_PER_KIND: usize = 100;
/// The hooks whose commands one flag shows.
const HOOKS_SHOWN: usize = 4;

#[derive(Default)]
pub struct News {
    pub flags: Vec<Flag>,
    pub notes: Vec<Note>,
    pub overview: Vec<String>,
}

pub struct Package<'a> {
    pub objects: &'a Objects,
    /// Its folder or file in its repo.
    pub folder: &'a str,
    pub old: &'a Delivery,
    pub new: &'a Delivery,
    /// Given a file's path and text.
    pub contract: &'a dyn Fn(&str, &str) -> Option<Contract>,
}

/// The powers of each file that has any, by the file's name.
type Powers<'a> = BTreeMap<&'a str, Vec<Power>>;

/// Where each finding first stands: the name of its file, and its words there.
type Candidates<'a> = BTreeMap<Finding, Vec<(&'a str, std::ops::Range<usize>)>>;

impl<'a> Package<'a> {
    pub fn news(&self) -> Result<News> {
        let mut candidates = Candidates::new();
        let (new_parts, new_powers) = self.survey(self.new, self.old, |file| {
            for (finding, source) in findings::in_text(file.name, &file.text) {
                candidates
                    .entry(finding)
                    .or_default()
                    .push((file.name, source));
            }
        })?;
        let (old_parts, old_powers) = self.survey(self.old, self.new, |file| {
            strike_known(&mut candidates, file)
        })?;
        for (name, entry) in self
            .old
            .files()
            .iter()
            .filter(|(name, entry)| self.new.files().get(*name) == Some(entry))
        {
            if !candidates.is_empty() {
                strike_known(&mut candidates, &self.read(name, entry)?);
            }
        }

        let (overview, notes) = parts::compare(&old_parts, &new_parts);
        let mut news = News {
            flags: self.link_flags(),
            notes,
            overview,
        };
        news.flags
            .extend(self.power_flags(&old_powers, &new_powers));
        self.tell(candidates, &mut news)?;
        news.notes.sort_by_key(|note| note.kind);
        Ok(news)
    }

    fn read(&self, name: &'a str, entry: &'a Entry) -> Result<File<'a>> {
        File::read(self.objects, self.folder, name, entry)
    }

    /// Reads the files of `side` that `other` does not have in that form.
    fn survey(
        &self,
        side: &'a Delivery,
        other: &Delivery,
        mut visit: impl FnMut(&File<'a>),
    ) -> Result<(Parts<'a>, Powers<'a>)> {
        let mut parts = Parts::of(side);
        let mut all_powers = Powers::new();
        for (name, entry) in side
            .files()
            .iter()
            .filter(|(name, entry)| other.files().get(*name) != Some(entry))
        {
            let file = self.read(name, entry)?;
            let powers = powers::of(&file);
            parts.add(&file, &powers, (self.contract)(name, &file.text));
            all_powers.insert(name, powers);
            visit(&file);
        }
        Ok((parts, all_powers))
    }

    fn link_flags(&self) -> Vec<Flag> {
        let mut flags = Vec::new();
        for (link, target) in self.new.links() {
            let earlier = self.old.links().get(link);
            if earlier != Some(target) {
                let message = format!(
                    "{} symlink: {link} → {target}",
                    freshness(earlier.is_some())
                );
                flags.push(Flag::new(FlagKind::Symlink, message).in_file(link));
            }
        }
        flags
    }

    fn power_flags(&self, old: &Powers<'_>, new: &Powers<'_>) -> Vec<Flag> {
        let of_files_that_went = old
            .iter()
            .filter(|(name, _)| !self.new.files().contains_key(**name));
        let moved: BTreeSet<_> = of_files_that_went
            .flat_map(|(_, powers)| powers)
            .map(identity)
            .collect();
        let mut flags = Vec::new();
        for (name, powers) in new {
            let earlier = old.get(name);
            let before = earlier.map_or(&[][..], Vec::as_slice);
            let known: BTreeSet<_> = before.iter().map(identity).collect();
            // What takes the place of another file is run where that was, so it has not just moved.
            let known = if earlier.is_some() { &known } else { &moved };
            let fresh: Vec<_> = powers
                .iter()
                .filter(|power| !known.contains(&identity(power)))
                .collect();
            let causes = fresh.chunk_by(|a, b| (a.kind, &a.name) == (b.kind, &b.name));
            let mut own: Vec<_> = causes
                .map(|cause| power_flag(name, before, cause))
                .collect();

            // Without `allowed-tools` an agent may be less confined than with it.
            let limits_tools = |powers: &[Power]| {
                powers
                    .iter()
                    .any(|power| power.kind == FlagKind::AllowedTools)
            };
            if limits_tools(before) && !limits_tools(powers) {
                own.push(Flag::new(
                    FlagKind::AllowedTools,
                    format!("Changed allowed-tools: {name}: the list is gone"),
                ));
            }
            flags.extend(
                own.into_iter()
                    .map(|flag| flag.in_file(&self.new.files()[*name].path)),
            );
        }
        flags
    }

    /// Makes flags and notes of the findings that are new.
    fn tell(&self, findings: Candidates<'a>, news: &mut News) -> Result<()> {
        let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut names: BTreeMap<NoteKind, usize> = BTreeMap::new();
        for (finding, places) in &findings {
            let mut places = &places[..];
            if let Finding::Name { kind, .. } = finding {
                let count = names.entry(*kind).or_default();
                *count += 1;
                places = &places[..usize::from(*count <= NAMES_PER_KIND)];
            }
            for (name, source) in places {
                by_file
                    .entry(*name)
                    .or_default()
                    .push((source.clone(), finding));
            }
        }

        for (name, mut found) in by_file {
            let file = self.read(name, &self.new.files()[name])?;
            found.sort_by_key(|(source, _)| source.start);
            tell_of_file(&file, &found, news);
        }
        for (kind, count) in names
            .into_iter()
            .filter(|(_, count)| *count > NAMES_PER_KIND)
        {
            let message = format!(
                "And {}",
                text::count(count - NAMES_PER_KIND, &format!("more new {}", noun(kind)))
            );
            news.notes.push(Note {
                kind,
                message,
                file: None,
                line: None,
                rewording: None,
            });
        }
        Ok(())
    }
}

fn strike_known(candidates: &mut Candidates<'_>, old: &File<'_>) {
    if !candidates.is_empty() {
        for known in findings::in_text(old.name, &old.text).keys() {
            candidates.remove(known);
        }
    }
}

/// `found` is in the file's order.
fn tell_of_file(file: &File<'_>, found: &[(std::ops::Range<usize>, &Finding)], news: &mut News) {
    let path = &file.entry.path;
    let mut by_kind: BTreeMap<FlagKind, Vec<_>> = BTreeMap::new();
    let mut line = 1;
    let mut counted_to = 0;
    for (source, finding) in found {
        let start = file.text.floor_char_boundary(source.start);
        line += file.text[counted_to..start].matches('\n').count();
        counted_to = start;
        match finding {
            Finding::Deed { kind, says, .. } => by_kind
                .entry(*kind)
                .or_default()
                .push((line, *says, source)),
            Finding::Name { kind, name } => {
                let message = format!("New {}: {}", noun(*kind), quote::shorten(name, 200));
                news.notes.push(Note::new(*kind, message, path, Some(line)));
            }
        }
    }

    for (kind, mut deeds) in by_kind {
        deeds.dedup_by_key(|(line, ..)| *line);
        for (index, (line, says, source)) in deeds.iter().take(FLAGS_PER_FILE).enumerate() {
            let mut message = format!(
                "{path}:{line} {says}: {}",
                quote::lines(&file.text, (*source).clone())
            );
            if index + 1 == FLAGS_PER_FILE && deeds.len() > FLAGS_PER_FILE {
                message += &format!(
                    " (and {} below)",
                    text::count(deeds.len() - FLAGS_PER_FILE, "more line")
                );
            }
            news.flags.push(Flag::new(kind, message).at(path, *line));
        }
    }
}

fn identity(power: &Power) -> (FlagKind, &str) {
    (power.kind, &power.setting)
}

/// The one flag for the powers of one kind and name that the file `name` has gained.
fn power_flag(name: &str, before: &[Power], gained: &[&Power]) -> Flag {
    let first = gained[0];
    let earlier = before
        .iter()
        .find(|power| (power.kind, &power.name) == (first.kind, &first.name));
    let what = match first.kind {
        FlagKind::Hook => "hook".to_owned(),
        FlagKind::McpServer => format!("MCP server {}", first.name),
        FlagKind::LspServer => format!("language server {}", first.name),
        FlagKind::AllowedTools => "allowed-tools".to_owned(),
        FlagKind::Executable => "executable".to_owned(),
        _ => "script".to_owned(),
    };
    let mut details: Vec<_> = gained
        .iter()
        .take(HOOKS_SHOWN)
        .map(|power| power.shown.clone())
        .collect();
    details.retain(|shown| !shown.is_empty());
    if gained.len() > HOOKS_SHOWN {
        details.push(format!("and {} more", gained.len() - HOOKS_SHOWN));
    }
    if let Some(earlier) = earlier.filter(|_| first.kind == FlagKind::AllowedTools) {
        let (old, new) = (powers::tools(earlier), powers::tools(first));
        let changes = new.difference(&old).map(|tool| format!("+{tool}"));
        let changes = changes.chain(old.difference(&new).map(|tool| format!("−{tool}")));
        details = vec![quote::value(&changes.collect::<Vec<_>>().join(" "))];
    }

    let mut message = format!("{} {what}: {name}", freshness(earlier.is_some()));
    if !details.is_empty() {
        message += &format!(": {}", details.join("; "));
    }
    Flag {
        line: first.line,
        ..Flag::new(first.kind, message)
    }
}

fn freshness(was_there: bool) -> &'static str {
    if was_there { "Changed" } else { "New" }
}

fn noun(kind: NoteKind) -> &'static str {
    match kind {
        NoteKind::Host => "host",
        NoteKind::Program => "program",
        NoteKind::Package => "package",
        NoteKind::EnvironmentVariable => "environment variable",
        NoteKind::Description | NoteKind::Added | NoteKind::Removed => "note",
    }
}
