//! Which files of a package apm deploys, or leaves where an agent is sent to read them.

use std::collections::{BTreeMap, BTreeSet};

use super::{MANIFEST, origin::is_single_file};
use crate::{
    error::Result,
    examine::{Delivery, Usage, referred_paths},
    git::{Entry, Objects},
    model::CommitId,
    repo_path::{self, file_name},
};

/// The files and folders at the top of a package that agents are given.
const PRIMITIVES: [&str; 23] = [
    MANIFEST,
    ".apm",
    ".claude-plugin",
    ".codex-plugin",
    ".cursor-plugin",
    ".lsp.json",
    ".mcp.json",
    "mcp.json",
    "plugin.json",
    "SKILL.md",
    "AGENTS.md",
    "CLAUDE.md",
    "GEMINI.md",
    "skills",
    "agents",
    "bin",
    "commands",
    "prompts",
    "instructions",
    "chatmodes",
    "contexts",
    "hooks",
    "hooks.json",
];

/// Whether agents are given the file, which is named from the top of its package.
pub fn is_primitive(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or(path);
    PRIMITIVES.iter().any(|name| first.eq_ignore_ascii_case(name))
        || is_single_file(first)
        || path == ".github/plugin/plugin.json"
}

/// The folder of a skill, where `path` is its `SKILL.md`.
pub fn skill_folder(path: &str) -> Option<&str> {
    file_name(path).eq_ignore_ascii_case("SKILL.md").then(|| repo_path::parent(path))
}

/// The usage that a `skills:` list stands for.
pub fn usage(skills: &[String]) -> Usage {
    if skills.is_empty() || skills.iter().any(|name| name == "*") {
        return Usage::Whole;
    }
    Usage::Parts(skills.iter().map(|name| file_name(&name.replace('\\', "/")).to_owned()).collect())
}

/// Whether a file can declare a hook that apm merges into an agent's settings.
pub fn may_hold_hooks(file: &Entry, objects: &Objects) -> Result<bool> {
    let is_hook = file.path.split('/').any(|part| matches!(part, "hooks" | "hooks.json"));
    Ok(is_hook || (file_name(&file.path) == "plugin.json" && objects.text(file)?.contains("\"hooks\"")))
}

/// A skill is deployed whole. Of any other package the tests and the docs are not, nor skills that are not chosen.
pub fn delivery(objects: &Objects, commit: &CommitId, package: &str, usage: &Usage) -> Result<Delivery> {
    let entries: BTreeMap<_, _> =
        objects.entries(commit, package)?.into_iter().map(|entry| (entry.path.clone(), entry)).collect();
    let mut delivery = Delivery::default();
    if entries.is_empty() && !package.is_empty() {
        delivery.missing.insert(package.to_owned());
    }

    let skills: Vec<_> = entries.keys().filter_map(|path| skill_folder(path)).collect();
    let is_one_skill = skills.contains(&package);
    let mut left_out = Vec::new();
    if let Usage::Parts(chosen) = usage {
        left_out.extend(skills.iter().filter(|folder| !is_one_skill && !chosen.contains(file_name(folder))));
        let present: BTreeSet<_> = skills.iter().map(|folder| file_name(folder)).collect();
        let absent = chosen.iter().filter(|name| !present.contains(name.as_str()));
        delivery.missing.extend(absent.map(|name| format!("skills/{name}")));
    }
    let is_chosen = |path: &str| {
        let around: Vec<_> = skills.iter().filter(|folder| repo_path::below(path, folder).is_some()).collect();
        around.is_empty() || around.iter().any(|folder| !left_out.contains(folder))
    };
    let is_deployed = |entry: &&Entry| {
        let inner = entry.path_in(package);
        is_one_skill || inner.is_empty() || (is_primitive(inner) && is_chosen(&entry.path))
    };

    let mut open: Vec<&Entry> = entries.values().filter(is_deployed).collect();
    let all_are_deployed = open.len() == entries.len();
    while let Some(entry) = open.pop() {
        for (name, file) in delivery.add(objects, commit, entry)? {
            if all_are_deployed {
                continue;
            }
            let Some(text) = Delivery::text_of(objects, &name, &file)? else { continue };
            for path in referred_paths(&text, &name, package) {
                open.extend(entries.get(&path));
                // A plugin's manifest may name whole folders of skills, agents and commands.
                if file_name(&name) == "plugin.json" && path != package {
                    let inside = entries.values().filter(|entry| repo_path::below(&entry.path, &path).is_some());
                    open.extend(inside.filter(|entry| is_chosen(&entry.path)));
                }
            }
        }
    }
    Ok(delivery)
}
