//! Which files of a package apm deploys, or leaves where an agent is sent to read them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::copy;
use crate::examine::{Delivery, Usage, referred_paths};
use crate::formats::apm::MANIFEST;
use crate::formats::apm::source::origin::is_single_file;
use crate::git::{Entry, Objects};
use crate::model::CommitId;
use crate::util::error::Result;
use crate::util::repo_path;
use crate::util::repo_path::file_name;

/// The files and folders at the top of a package that apm takes from a package of any type. `apm compile` imports
/// `CLAUDE.md`.
const OF_EVERY_PACKAGE: [&str; 13] = [
    MANIFEST,
    ".apm",
    "CLAUDE.md",
    "skills",
    "hooks",
    "hooks.json",
    "bin",
    "mcp.json",
    ".mcp.json",
    "lsp.json",
    ".lsp.json",
    "com.microsoft.apm",
    "SKILL.md",
];

/// Those that it takes only from a plugin.
const OF_A_PLUGIN: [&str; 7] = [
    ".claude-plugin",
    ".codex-plugin",
    ".cursor-plugin",
    "plugin.json",
    "agents",
    "commands",
    "settings.json",
];

/// Those that agents read in a project, and that apm does not take from a package of a type that it knows.
const OF_A_PROJECT: [&str; 6] = [
    "AGENTS.md",
    "GEMINI.md",
    "prompts",
    "instructions",
    "chatmodes",
    "contexts",
];

/// What `apm compile` reads below `.github`, beside the kinds that can be a package of their own.
const COMPILED_ENDINGS: [&str; 3] = [".context.md", ".memory.md", ".chatmode.md"];

const PLUGIN_MANIFESTS: [&str; 5] = [
    "plugin.json",
    ".github/plugin/plugin.json",
    ".claude-plugin/plugin.json",
    ".cursor-plugin/plugin.json",
    ".codex-plugin/plugin.json",
];

/// apm's types of package, as far as they differ in what is deployed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A single file, or a `SKILL.md` at the top: `claude_skill` and `hybrid`. All of it is deployed.
    Whole,
    /// `marketplace_plugin` and `agent_plugin`.
    Plugin,
    /// `apm_package`, `skill_bundle` and `hook_package`.
    Primitives,
    /// apm 0.35 takes it for no package.
    Unknown,
}

/// A package at one commit.
pub struct Contents<'a> {
    package: &'a str,
    /// As git has them, by path.
    entries: BTreeMap<String, Entry>,
    /// The paths of its files, with links followed.
    names: BTreeSet<String>,
}

impl<'a> Contents<'a> {
    pub fn read(objects: &Objects, commit: &CommitId, package: &'a str) -> Result<Self> {
        let entries = objects.entries(commit, package)?;
        let names = copy::following_links(objects, commit, &entries)?
            .into_iter()
            .map(|file| file.path)
            .collect();
        let entries = entries
            .into_iter()
            .map(|entry| (entry.path.clone(), entry))
            .collect();
        Ok(Self {
            package,
            entries,
            names,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn layout(&self) -> Layout {
        let has = |test: &dyn Fn(&str) -> bool| {
            self.names
                .iter()
                .filter_map(|name| repo_path::below(name, self.package))
                .any(test)
        };
        let is_below = |path: &str, folder| repo_path::below(path, folder).is_some();
        if has(&|path| path.is_empty() || path.eq_ignore_ascii_case("SKILL.md")) {
            Layout::Whole
        } else if has(&|path| PLUGIN_MANIFESTS.contains(&path) || is_below(path, ".claude-plugin"))
        {
            Layout::Plugin
        } else if has(&|path| {
            path == MANIFEST
                || [".apm", "skills", "hooks"]
                    .iter()
                    .any(|top| is_below(path, top))
        }) {
            Layout::Primitives
        } else {
            Layout::Unknown
        }
    }

    pub fn skill_folders(&self) -> BTreeSet<&str> {
        self.names
            .iter()
            .filter_map(|name| skill_folder(name))
            .collect()
    }

    /// The skills that apm can deploy, less those in such places as tests and examples.
    pub fn offered_skills(&self) -> BTreeSet<&str> {
        let mut folders = self.skill_folders();
        // A plugin may declare skills anywhere.
        if self.layout() != Layout::Plugin {
            let is_on_offer =
                |inner: &str| inner.starts_with("skills/") || inner.starts_with(".apm/skills/");
            folders
                .retain(|folder| repo_path::below(folder, self.package).is_some_and(is_on_offer));
        }
        folders
    }

    fn below(&self, folder: &str) -> impl Iterator<Item = &Entry> {
        let start = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let from_there = self.entries.range(start.clone()..);
        from_there
            .take_while(move |(path, _)| path.starts_with(&start))
            .map(|(_, entry)| entry)
    }
}

fn starts_with_one_of(path: &str, names: &[&str]) -> bool {
    let first = path.split('/').next().unwrap_or(path);
    names.iter().any(|name| first.eq_ignore_ascii_case(name))
}

impl Layout {
    /// Whether apm takes the file, which is named from the top of its package, without being led to it.
    fn takes(self, path: &str) -> bool {
        let may_be_loose = !path.contains('/') || path.starts_with(".github/");
        let is_loose =
            is_single_file(path) || COMPILED_ENDINGS.iter().any(|ending| path.ends_with(ending));
        let of_any = starts_with_one_of(path, &OF_EVERY_PACKAGE) || (may_be_loose && is_loose);
        let of_a_plugin = starts_with_one_of(path, &OF_A_PLUGIN)
            || PLUGIN_MANIFESTS.contains(&path)
            || path == ".github/.mcp.json";
        match self {
            // The package itself is a link.
            _ if path.is_empty() => true,
            Self::Whole => true,
            Self::Primitives => of_any,
            Self::Plugin => of_any || of_a_plugin,
            Self::Unknown => of_any || of_a_plugin || starts_with_one_of(path, &OF_A_PROJECT),
        }
    }
}

/// Whether agents may be given the file, which is named from the top of a project.
pub fn is_primitive(path: &str) -> bool {
    Layout::Unknown.takes(path)
}

/// The folder of a skill, where `path` is its `SKILL.md`.
pub fn skill_folder(path: &str) -> Option<&str> {
    file_name(path)
        .eq_ignore_ascii_case("SKILL.md")
        .then(|| repo_path::parent(path))
}

/// The usage that a `skills:` list stands for.
pub fn usage(skills: &[String]) -> Usage {
    if skills.is_empty() || skills.iter().any(|name| name == "*") {
        return Usage::Whole;
    }
    Usage::Parts(
        skills
            .iter()
            .map(|name| file_name(&name.replace('\\', "/")).to_owned())
            .collect(),
    )
}

/// Whether a file can declare a hook that apm merges into an agent's settings.
pub fn may_hold_hooks(file: &Entry, objects: &Objects) -> Result<bool> {
    let is_hook = file
        .path
        .split('/')
        .any(|part| matches!(part, "hooks" | "hooks.json"));
    Ok(is_hook
        || (file_name(&file.path) == "plugin.json" && objects.text(file)?.contains("\"hooks\"")))
}

/// A skill is deployed whole. Of any other package the tests and the docs are not, nor skills that are not chosen.
pub fn delivery(
    objects: &Objects,
    commit: &CommitId,
    package: &str,
    usage: &Usage,
) -> Result<Delivery> {
    let contents = Contents::read(objects, commit, package)?;
    let layout = contents.layout();
    let skills = contents.skill_folders();
    let mut delivery = Delivery::default();
    if contents.is_empty() && !package.is_empty() {
        delivery.missing.insert(package.to_owned());
    }
    let chosen = match usage {
        Usage::Parts(names) if layout != Layout::Whole => Some(names),
        _ => None,
    };
    let present: BTreeSet<_> = skills.iter().map(|folder| file_name(folder)).collect();
    for name in chosen
        .into_iter()
        .flatten()
        .filter(|name| !present.contains(name.as_str()))
    {
        delivery.missing.insert(format!("skills/{name}"));
    }

    let is_chosen = |entry: &&Entry| {
        let Some(chosen) = chosen else { return true };
        // The entry may itself be a link to a skill.
        let ends = entry
            .path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([entry.path.len()]);
        let around: Vec<_> = ends
            .map(|end| &entry.path[..end])
            .filter(|folder| skills.contains(folder))
            .collect();
        around.is_empty()
            || around
                .iter()
                .any(|folder| chosen.contains(file_name(folder)))
    };
    let taken = contents
        .entries
        .values()
        .filter(|entry| layout.takes(entry.path_in(package)));
    let mut open: Vec<&Entry> = taken.filter(is_chosen).collect();
    let all_are_deployed = open.len() == contents.entries.len();
    let mut folders_taken = BTreeSet::new();
    while let Some(entry) = open.pop() {
        for (name, file) in delivery.add(objects, commit, entry)? {
            if all_are_deployed {
                continue;
            }
            let Some(text) = Delivery::text_of(objects, &name, &file)? else {
                continue;
            };
            open.extend(
                referred_paths(&text, &name, package)
                    .iter()
                    .filter_map(|path| contents.entries.get(path)),
            );
            for folder in folders_named(&contents, &name, &text) {
                if folders_taken.insert(folder.clone()) {
                    // A declared path may also be one file, or a link.
                    open.extend(
                        contents
                            .entries
                            .get(&folder)
                            .into_iter()
                            .chain(contents.below(&folder))
                            .filter(is_chosen),
                    );
                }
            }
        }
    }
    Ok(delivery)
}

/// The folders that a JSON file makes apm take whole: those that a plugin declares, and each that holds a hook's
/// script.
fn folders_named(contents: &Contents<'_>, name: &str, text: &str) -> Vec<String> {
    if repo_path::ending(name) != "json" {
        return Vec::new();
    }
    // apm takes nothing on the word of a file that does not parse.
    let Ok(json) = serde_json::from_str::<Value>(text) else {
        return Vec::new();
    };
    let mut folders = Vec::new();
    let is_manifest = file_name(name) == "plugin.json";
    if is_manifest {
        for declared in [
            "skills",
            "agents",
            "commands",
            "hooks",
            "mcpServers",
            "lspServers",
        ]
        .map(|key| &json[key])
        {
            let paths = declared
                .as_array()
                .map_or(std::slice::from_ref(declared), Vec::as_slice);
            folders.extend(
                paths
                    .iter()
                    .filter_map(|path| repo_path::join(contents.package, path.as_str()?)),
            );
        }
    }
    // A file of hooks may leave out the key `hooks`.
    let is_among_hooks = !is_manifest && name.to_lowercase().contains("hooks");
    let hooks = if is_among_hooks {
        &json
    } else {
        &json["hooks"]
    };
    if hooks.is_object() {
        let commands = hooks.to_string().replace("\\\\", "/");
        let scripts = referred_paths(&commands, name, contents.package);
        let scripts = scripts
            .iter()
            .filter(|path| contents.entries.contains_key(*path));
        folders.extend(scripts.map(|script| repo_path::parent(script).to_owned()));
    }
    folders
}
