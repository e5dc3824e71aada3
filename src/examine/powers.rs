//! Which changes give an agent new powers: scripts, hooks, servers, tools and skills.

use std::collections::BTreeMap;

use serde_json::Value;

use super::delivery::Delivery;
use crate::{
    error::Result,
    git::{Entry, EntryKind, Objects},
    model::{Flag, FlagKind},
    repo_path::{self, file_name},
    text, yaml,
};

const SCRIPT_ENDINGS: [&str; 15] =
    ["sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1", "bat", "cmd"];

/// The flags for what `new` delivers and `old` did not. A file is known by its name, which decides what it does.
pub fn flags(objects: &Objects, package: &str, old: &Delivery, new: &Delivery) -> Result<Vec<Flag>> {
    let mut flags = Vec::new();
    for (link, target) in new.links() {
        let earlier = old.links().get(link);
        if earlier != Some(target) {
            let message = format!("{} symlink: {link} → {target}", freshness(earlier.is_none()));
            flags.push(Flag::new(FlagKind::Symlink, message).in_file(link));
        }
    }
    for (name, entry) in new.files() {
        let earlier = old.files().get(name);
        if earlier == Some(entry) {
            continue;
        }
        let text_of = |entry: &Entry| Delivery::text_of(objects, name, entry).map(Option::unwrap_or_default);
        let old_text = earlier.map(text_of).transpose()?;
        let inner = repo_path::below(name, package).filter(|inner| !inner.is_empty()).unwrap_or(name);
        let mut own = powers(name, inner, old_text.as_deref(), &text_of(entry)?);
        if entry.kind == EntryKind::Executable && !own.iter().any(|flag| flag.kind == FlagKind::Hook) {
            let is_new = earlier.is_none_or(|earlier| earlier.kind != entry.kind);
            own.retain(|flag| flag.kind != FlagKind::Script);
            own.push(Flag::new(FlagKind::Executable, format!("{} executable: {name}", freshness(is_new))));
        }
        flags.extend(own.into_iter().map(|flag| flag.in_file(&entry.path)));
    }
    Ok(flags)
}

fn freshness(is_new: bool) -> &'static str {
    if is_new { "New" } else { "Changed" }
}

/// The flags of one new or changed file. `inner` is its path inside the package.
fn powers(path: &str, inner: &str, old: Option<&str>, new: &str) -> Vec<Flag> {
    let inner = inner.to_lowercase();
    let name = file_name(&inner);
    let ending = &*repo_path::ending(name);
    let lies_in = |folder: &str| repo_path::parent(&inner).split('/').any(|part| part == folder);
    let flag = |kind, what: &str, is_new: bool| Flag::new(kind, format!("{} {what}: {path}", freshness(is_new)));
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
        "apm.yml" => yaml::parse(text).unwrap_or_else(|_| unreadable(text)),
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
