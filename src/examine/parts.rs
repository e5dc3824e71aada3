//! The things that a package is made of, as a person counts them: skills, agents, hooks and the like.

use std::collections::{BTreeMap, BTreeSet};

use super::delivery::Delivery;
use super::file::File;
use super::powers::Power;
use super::{quote, settings};
use crate::model::{FlagKind, Note, NoteKind, Rewording};
use crate::text;
use crate::text::front_matter;
use crate::util::repo_path;
use crate::util::repo_path::file_name;

/// In characters. A skill's description may have 1,024.
const LONGEST_DESCRIPTION: usize = 2000;

/// In the order of the overview.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Skill,
    Contract,
    Agent,
    Command,
    Instruction,
    Hook,
    McpServer,
    LspServer,
    Other,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Skill => "skill",
            Self::Contract => "contract",
            Self::Agent => "agent",
            Self::Command => "command",
            Self::Instruction => "instruction",
            Self::Hook => "hook",
            Self::McpServer => "MCP server",
            Self::LspServer => "language server",
            Self::Other => "other file",
        }
    }
}

/// What a format calls a file that is a unit of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contract {
    pub name: String,
    pub description: String,
}

#[derive(Debug)]
struct Part {
    name: String,
    /// The file that defines it, if that is among those read.
    definition: Option<Definition>,
    /// Tells whether it changed.
    contents: BTreeSet<String>,
}

#[derive(Debug)]
struct Definition {
    file: String,
    description: String,
    line: Option<usize>,
}

/// The parts that some files of a delivery belong to.
pub struct Parts<'a> {
    /// The folders of all its skills.
    skills: BTreeSet<&'a str>,
    /// By kind and place.
    parts: BTreeMap<(Kind, String), Part>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Changed,
    Added,
    Removed,
}

impl<'a> Parts<'a> {
    pub fn of(delivery: &'a Delivery) -> Self {
        let definitions = delivery
            .files()
            .keys()
            .filter(|name| file_name(name).eq_ignore_ascii_case("SKILL.md"));
        Self {
            skills: definitions.map(|name| repo_path::parent(name)).collect(),
            parts: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, file: &File<'_>, powers: &[Power], contract: Option<Contract>) {
        for power in powers {
            let (kind, place, name) = match power.kind {
                FlagKind::Hook => (Kind::Hook, file.name.to_owned(), file.inner),
                FlagKind::McpServer => (
                    Kind::McpServer,
                    format!("{} {}", file.name, power.name),
                    &*power.name,
                ),
                FlagKind::LspServer => (
                    Kind::LspServer,
                    format!("{} {}", file.name, power.name),
                    &*power.name,
                ),
                _ => continue,
            };
            let definition = Definition {
                file: file.entry.path.clone(),
                description: String::new(),
                line: power.line,
            };
            self.note(kind, &place, name, power.setting.clone())
                .definition
                .get_or_insert(definition);
        }

        let content = format!("{} {:?} {}", file.inner, file.entry.kind, file.digest);
        if let Some(Contract { name, description }) = contract {
            let definition = Definition {
                file: file.entry.path.clone(),
                description: tidy(&description),
                line: None,
            };
            self.note(Kind::Contract, file.name, &name, content)
                .definition = Some(definition);
        } else if let Some(folder) = self.skill_around(file.name) {
            let name = if folder.is_empty() {
                "SKILL.md"
            } else {
                file_name(folder)
            };
            let is_definition = file.file_name() == "skill.md";
            let skill = self.note(Kind::Skill, folder, name, content);
            if is_definition {
                skill.definition = Some(definition(file));
            }
            if let Some(name) = (is_definition && folder.is_empty())
                .then(|| declared_name(file))
                .flatten()
            {
                skill.name = name;
            }
        } else if let Some(kind) = kind_by_name(file) {
            let name = file_name(file.name).split('.').next().unwrap_or_default();
            self.note(kind, file.name, name, content).definition = Some(definition(file));
        } else if !is_only_powers(file, powers) {
            self.note(Kind::Other, file.name, file.name, content);
        }
    }

    fn note(&mut self, kind: Kind, place: &str, name: &str, content: String) -> &mut Part {
        let new = || Part {
            name: name.to_owned(),
            definition: None,
            contents: BTreeSet::new(),
        };
        let part = self
            .parts
            .entry((kind, place.to_owned()))
            .or_insert_with(new);
        part.contents.insert(content);
        part
    }

    fn skill_around(&self, name: &str) -> Option<&'a str> {
        let mut folders = std::iter::successors(Some(name), |path| {
            (!path.is_empty()).then(|| repo_path::parent(path))
        });
        folders.find_map(|folder| self.skills.get(folder).copied())
    }

    /// Whether the delivery has that part, though none of its files may have been read.
    fn has(&self, key: &(Kind, String)) -> bool {
        self.parts.contains_key(key)
            || (key.0 == Kind::Skill && self.skills.contains(key.1.as_str()))
    }
}

/// The overview and the notes, from the parts of the files that differ.
pub fn compare(old: &Parts<'_>, new: &Parts<'_>) -> (Vec<String>, Vec<Note>) {
    let mut counts: BTreeMap<(Kind, Fate), usize> = BTreeMap::new();
    let mut notes = Vec::new();
    let mut record = |kind, fate, note: Option<Note>| {
        *counts.entry((kind, fate)).or_default() += 1;
        notes.extend(note);
    };

    let mut gone: BTreeMap<(Kind, &str), Vec<&Part>> = BTreeMap::new();
    for (key, part) in &old.parts {
        if !new.has(key) {
            gone.entry((key.0, &part.name)).or_default().push(part);
        } else if !new.parts.contains_key(key) {
            record(key.0, Fate::Changed, None);
        }
    }
    for (key @ (kind, _), part) in &new.parts {
        // A part that keeps its name has only moved.
        let earlier = old
            .parts
            .get(key)
            .or_else(|| gone.get_mut(&(*kind, &*part.name))?.pop());
        match earlier {
            Some(earlier) if earlier.contents == part.contents => {}
            Some(earlier) => record(*kind, Fate::Changed, reworded(*kind, earlier, part)),
            None if old.has(key) => record(*kind, Fate::Changed, None),
            None => record(
                *kind,
                Fate::Added,
                came_or_went(*kind, part, NoteKind::Added),
            ),
        }
    }
    for ((kind, _), parts) in gone {
        parts.into_iter().for_each(|part| {
            record(
                kind,
                Fate::Removed,
                came_or_went(kind, part, NoteKind::Removed),
            )
        });
    }

    let phrase = |((kind, fate), count): ((Kind, Fate), usize)| {
        let verb = match fate {
            Fate::Changed => "changed",
            Fate::Added => "added",
            Fate::Removed => "removed",
        };
        format!("{} {verb}", text::count(count, kind.noun()))
    };
    (counts.into_iter().map(phrase).collect(), notes)
}

fn came_or_went(kind: Kind, part: &Part, note: NoteKind) -> Option<Note> {
    let definition = part.definition.as_ref()?;
    let (initial, rest) = kind.noun().split_at(1);
    let noun = initial.to_uppercase() + rest;
    if note == NoteKind::Removed {
        return Some(Note::new(
            note,
            format!("{noun} removed: {}", part.name),
            &definition.file,
            None,
        ));
    }
    let mut message = format!("{noun} added: {}", part.name);
    if !definition.description.is_empty() {
        message += &format!(" — {}", definition.description);
    }
    Some(Note::new(note, message, &definition.file, definition.line))
}

/// A contract is called by name, so its description decides nothing.
fn reworded(kind: Kind, old: &Part, new: &Part) -> Option<Note> {
    let (before, after) = old.definition.as_ref().zip(new.definition.as_ref())?;
    if kind == Kind::Contract || before.description == after.description {
        return None;
    }
    let subject = format!("{} {}", kind.noun(), new.name);
    let old = quote::shorten(&before.description, LONGEST_DESCRIPTION);
    let new = quote::shorten(&after.description, LONGEST_DESCRIPTION);
    let message = format!("Description of {subject}: “{old}” → “{new}”");
    let note = Note::new(NoteKind::Description, message, &after.file, after.line);
    Some(Note {
        rewording: Some(Rewording { subject, old, new }),
        ..note
    })
}

fn definition(file: &File<'_>) -> Definition {
    let triggers = ["description", "when_to_use"]
        .map(|key| front_matter::field(&file.text, key).unwrap_or_default());
    let line = settings::line_of(&file.text, "description");
    Definition {
        file: file.entry.path.clone(),
        description: tidy(&triggers.join(" ")),
        line,
    }
}

fn declared_name(file: &File<'_>) -> Option<String> {
    let name = front_matter::field(&file.text, "name")?;
    Some(quote::value(&name))
}

fn tidy(description: &str) -> String {
    text::redact(&quote::one_line(description))
}

fn kind_by_name(file: &File<'_>) -> Option<Kind> {
    let name = file.file_name();
    let is = |folder: &str, ending: &str| {
        file.is_markdown() && (file.lies_in(folder) || name.ends_with(ending))
    };
    if is("agents", ".agent.md") || is("chatmodes", ".chatmode.md") {
        Some(Kind::Agent)
    } else if is("commands", ".prompt.md") || is("prompts", ".prompt.md") {
        Some(Kind::Command)
    } else if is("instructions", ".instructions.md") || is("rules", ".mdc") {
        Some(Kind::Instruction)
    } else {
        None
    }
}

/// Whether the file has been counted in full as hooks or servers.
fn is_only_powers(file: &File<'_>, powers: &[Power]) -> bool {
    let is_counted = |power: &Power| {
        matches!(
            power.kind,
            FlagKind::Hook | FlagKind::McpServer | FlagKind::LspServer
        )
    };
    powers.iter().any(is_counted)
        && !file.is_markdown()
        && !matches!(&*file.file_name(), "apm.yml" | "plugin.json")
}
