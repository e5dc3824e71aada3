//! What in a package reaches the project, and which changes give an agent new powers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::MANIFEST;
use crate::{
    disk,
    error::Result,
    git::{Entry, FileChange, Objects},
    model::{Flag, FlagKind},
    project::Reach,
    text, yaml,
};

const SCRIPT_ENDINGS: [&str; 15] =
    ["sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1", "bat", "cmd"];

/// The folder of a skill, where `path` is its `SKILL.md`.
pub fn skill_folder(path: &str) -> Option<&str> {
    let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
    file.eq_ignore_ascii_case("SKILL.md").then_some(folder)
}

fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether a file can declare a hook that apm merges into an agent's settings.
pub fn may_hold_hooks(file: &Entry, objects: &Objects) -> bool {
    file.path.split('/').any(|part| matches!(part, "hooks" | "hooks.json"))
        || (last_part(&file.path) == "plugin.json" && objects.text(file).is_ok_and(|text| text.contains("\"hooks\"")))
}

/// With a subset of skills, every file but those of the other skills.
pub fn reach(package: &str, entries: &[Entry], subset: &[String]) -> Reach {
    if entries.is_empty() || subset.is_empty() || subset.iter().any(|name| name == "*") {
        return Reach {
            files: None,
            missing: BTreeSet::from_iter((entries.is_empty() && !package.is_empty()).then(|| package.to_owned())),
        };
    }
    let folders: Vec<_> =
        entries.iter().filter_map(|entry| skill_folder(&entry.path)).filter(|folder| *folder != package).collect();
    let (taken, left): (Vec<&str>, Vec<&str>) =
        folders.iter().partition(|folder| subset.iter().any(|name| last_part(name) == last_part(folder)));
    let lies_in = |path: &str, folders: &[&str]| {
        folders.iter().any(|folder| path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/')))
    };
    let files = entries.iter().map(|entry| &entry.path).filter(|path| lies_in(path, &taken) || !lies_in(path, &left));
    let absent = subset.iter().filter(|name| !taken.iter().any(|folder| last_part(folder) == last_part(name)));
    Reach { files: Some(files.cloned().collect()), missing: absent.map(|name| format!("skills/{name}")).collect() }
}

pub fn flags(package: &str, files: &[FileChange], objects: &Objects) -> Result<Vec<Flag>> {
    let mut flags = Vec::new();
    let content = |entry: &Option<Entry>| match entry {
        Some(entry) if entry.is_file() && objects.size(entry)? <= disk::MAX_FILE_BYTES => objects.text(entry),
        _ => Ok(String::new()),
    };
    for file in files {
        fn skill(entry: &Option<Entry>) -> Option<&str> {
            skill_folder(&entry.as_ref()?.path).map(last_part)
        }
        if skill(&file.old) != skill(&file.new) {
            for (name, verb) in [(skill(&file.old), "removed"), (skill(&file.new), "added")] {
                let name = name.map(|name| if name.is_empty() { "SKILL.md" } else { name });
                flags.extend(name.map(|name| Flag::new(FlagKind::Skills, format!("Skill {verb}: {name}"))));
            }
        }
        if let Some(new) = &file.new {
            let old = file.old.as_ref().map(|_| content(&file.old)).transpose()?;
            let inner = new.path.strip_prefix(package).filter(|inner| !inner.is_empty()).unwrap_or(&new.path);
            flags.extend(powers(&new.path, inner, old.as_deref(), &content(&file.new)?));
        }
    }
    flags.sort();
    flags.dedup();
    Ok(flags)
}

/// The flags of one new or changed file. `inner` is its path inside the package.
fn powers(path: &str, inner: &str, old: Option<&str>, new: &str) -> Vec<Flag> {
    let inner = inner.to_lowercase();
    let (name, ending) = (last_part(&inner), inner.rsplit_once('.').map_or("", |(_, ending)| ending));
    let lies_in = |folder: &str| inner.split('/').rev().skip(1).any(|part| part == folder);
    let flag = |kind, what: &str, is_new: bool| {
        Flag::new(kind, format!("{} {what}: {path}", if is_new { "New" } else { "Changed" }))
    };
    let mut flags = Vec::new();
    let is_text = matches!(ending, "md" | "txt");
    if name == "hooks.json" || (lies_in("hooks") && !is_text) {
        flags.push(flag(FlagKind::Hook, "hook", old.is_none()));
    } else if SCRIPT_ENDINGS.contains(&ending)
        || new.starts_with("#!")
        || ((lies_in("scripts") || lies_in("bin")) && !is_text)
    {
        flags.push(flag(FlagKind::Script, "script", old.is_none()));
    }

    let settings = |text: &str| match name {
        _ if ending == "md" => front_matter(text),
        "plugin.json" | ".mcp.json" | "mcp.json" => serde_json::from_str(text).unwrap_or_else(|_| unreadable(text)),
        MANIFEST => yaml::parse(text).unwrap_or_else(|_| unreadable(text)),
        _ => Value::Null,
    };
    let (before, after) = (old.map(settings).unwrap_or_default(), settings(new));
    for (key, kind, what) in
        [("allowed-tools", FlagKind::AllowedTools, "allowed-tools"), ("hooks", FlagKind::Hook, "hook")]
    {
        // Without `allowed-tools` an agent may be less confined than with it, so its removal counts too.
        if before[key] != after[key] && (!after[key].is_null() || kind == FlagKind::AllowedTools) {
            flags.push(flag(kind, what, before[key].is_null()));
        }
    }
    let is_server_list = name.ends_with("mcp.json");
    let known = servers(&before, is_server_list);
    for (server, _) in
        servers(&after, is_server_list).iter().filter(|(server, setting)| known.get(*server) != Some(setting))
    {
        flags.push(flag(
            FlagKind::McpServer,
            &format!("MCP server {}", text::redact(server)),
            !known.contains_key(server),
        ));
    }
    flags
}

/// A file that cannot be parsed may hold any server, so each change of it counts as one.
fn unreadable(text: &str) -> Value {
    serde_json::json!({ "mcpServers": { "(unreadable)": text } })
}

/// Each server by name. Its settings are compared and never shown, since they may hold secrets.
fn servers(settings: &Value, is_server_list: bool) -> BTreeMap<String, &Value> {
    let keyed = ["mcpServers", "mcp-servers", "servers"]
        .iter()
        .take(if is_server_list { 3 } else { 2 })
        .find_map(|key| settings.get(key));
    match keyed.or(settings.pointer("/dependencies/mcp")).or(is_server_list.then_some(settings)) {
        Some(Value::Object(servers)) => servers.iter().map(|(name, server)| (name.clone(), server)).collect(),
        Some(Value::Array(servers)) => servers
            .iter()
            .map(|server| (server.get("name").unwrap_or(server).as_str().unwrap_or("(unnamed)").to_owned(), server))
            .collect(),
        Some(file @ Value::String(name)) => BTreeMap::from([(name.clone(), file)]),
        _ => BTreeMap::new(),
    }
}

/// Agents read front matter that is not valid YAML too, so for such each key keeps its raw lines.
fn front_matter(text: &str) -> Value {
    let mut lines = text.trim_start().lines().map(str::trim_end);
    if lines.next() != Some("---") {
        return Value::Null;
    }
    let lines: Vec<_> = lines.take_while(|line| *line != "---").collect();
    if let Ok(map @ Value::Object(_)) = yaml::parse(&lines.join("\n")) {
        return map;
    }
    let keys =
        lines.chunk_by(|_, next| next.is_empty() || next.starts_with([' ', '\t', '-'])).map(|lines| lines.join("\n"));
    keys.filter_map(|raw| {
        raw.split_once(':')
            .map(|(key, value)| (key.trim_matches([' ', '"', '\'']).to_owned(), Value::from(value.trim())))
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(path: &str, old: Option<&str>, new: &str) -> Vec<String> {
        powers(path, path, old, new).into_iter().map(|flag| flag.message).collect()
    }

    #[test]
    fn scripts_and_hooks_are_known_by_name_place_or_first_line() {
        assert_eq!(messages("a/run.PY", None, ""), ["New script: a/run.PY"]);
        assert_eq!(messages("tool", Some(""), "#!/bin/sh"), ["Changed script: tool"]);
        assert_eq!(messages(".apm/hooks/start.json", None, "{}"), ["New hook: .apm/hooks/start.json"]);
        assert!(messages("scripts/README.md", None, "Run it").is_empty());
    }

    #[test]
    fn allowed_tools_count_only_when_they_change() {
        let skill = |description: &str, tools: &str| {
            format!("---\r\ndescription: {description}\r\nallowed-tools: {tools}\r\n---\r\nText")
        };
        for description in ["plain", "not: valid: YAML"] {
            let old = skill(description, "Read");
            assert!(messages("SKILL.md", Some(&old), &skill(&format!("{description}!"), "Read")).is_empty());
            assert_eq!(
                messages("SKILL.md", Some(&old), &skill(description, "Read, Bash")),
                ["Changed allowed-tools: SKILL.md"]
            );
            assert_eq!(messages("SKILL.md", Some("Text"), &old), ["New allowed-tools: SKILL.md"]);
        }
    }

    #[test]
    fn servers_are_named_and_their_settings_are_not() {
        let manifest = |rest: &str| format!("dependencies:\n  mcp:\n  - same\n  - {{name: own, {rest}");
        let found = messages("apm.yml", Some(&manifest("command: a}")), &manifest("command: secret}\n  - more"));
        assert_eq!(found, ["New MCP server more: apm.yml", "Changed MCP server own: apm.yml"]);
        assert_eq!(
            messages(".mcp.json", None, r#"{"mcpServers": {"db": {"url": "secret"}}}"#),
            ["New MCP server db: .mcp.json"]
        );
        assert_eq!(messages(".mcp.json", None, "{"), ["New MCP server (unreadable): .mcp.json"]);
    }
}
