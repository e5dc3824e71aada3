//! What a file makes the agent's host run or allow: scripts, hooks, servers and tools.

use std::collections::BTreeSet;

use serde_json::Value;

use super::file::File;
use super::{quote, settings};
use crate::git::EntryKind;
use crate::model::FlagKind;
use crate::util::repo_path;

const SCRIPT_ENDINGS: [&str; 15] = [
    "sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1", "bat",
    "cmd",
];

/// A host reads such a file only under that name, and only in certain folders.
const SETTINGS_FILES: [&str; 9] = [
    "apm.yml",
    "plugin.json",
    "hooks.json",
    "settings.json",
    "settings.local.json",
    ".mcp.json",
    "mcp.json",
    ".lsp.json",
    "lsp.json",
];

/// A file that declares more hooks and servers than this counts as one that cannot be parsed.
const MOST_POWERS: usize = 1000;

/// The keys whose value says what a hook or a server does.
const ACTIONS: [&str; 7] = [
    "command",
    "bash",
    "powershell",
    "windows",
    "url",
    "prompt",
    "script",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Power {
    pub kind: FlagKind,
    /// A server's name; empty where the power is the file's.
    pub name: String,
    /// All that decides what it does. It is compared and never shown, since it may hold secrets.
    pub setting: String,
    /// What it runs or allows, without secrets; empty for a script.
    pub shown: String,
    pub line: Option<usize>,
}

pub fn of(file: &File<'_>) -> Vec<Power> {
    let is_hook_list = file.ending() == "json"
        && (file.lies_in("hooks") || file.file_name().ends_with("hooks.json"));
    let has_settings =
        is_hook_list || file.is_markdown() || SETTINGS_FILES.contains(&&*file.file_name());
    let mut powers = Vec::new();
    if has_settings {
        let listed = settings::of(file.name, &file.text)
            .map(|settings| declared(file, &settings, is_hook_list));
        powers = listed
            .filter(|listed| listed.len() <= MOST_POWERS)
            .unwrap_or_else(|| vec![unparsed(file, is_hook_list)]);
    }
    // The mode of a list of hooks means nothing.
    if !is_hook_list {
        powers.extend(program(file));
    }
    powers
}

/// The file itself as something to run.
fn program(file: &File<'_>) -> Option<Power> {
    let is_executable = file.entry.kind == EntryKind::Executable;
    let is_code = SCRIPT_ENDINGS.contains(&&*file.ending()) || file.text.starts_with("#!");
    let may_be_code = is_code || is_executable || !(file.is_markdown() || file.ending() == "txt");
    let kind = if file.lies_in("hooks") && may_be_code {
        FlagKind::Hook
    } else if is_executable {
        FlagKind::Executable
    } else if is_code || (may_be_code && (file.lies_in("scripts") || file.lies_in("bin"))) {
        FlagKind::Script
    } else {
        return None;
    };
    // What lies in `bin/` is on the PATH under its name.
    let command = if file.lies_in("bin") {
        file.file_name()
    } else {
        String::new()
    };
    let setting = format!("{} {is_executable} {command}", file.digest);
    Some(Power {
        kind,
        name: String::new(),
        setting,
        shown: String::new(),
        line: None,
    })
}

/// A file that cannot be parsed may declare anything, so each change of it counts.
fn unparsed(file: &File<'_>, is_hook_list: bool) -> Power {
    let kind = match &*file.file_name() {
        _ if is_hook_list => FlagKind::Hook,
        ".lsp.json" | "lsp.json" => FlagKind::LspServer,
        _ => FlagKind::McpServer,
    };
    let name = if is_hook_list { "" } else { "(unreadable)" };
    let setting = format!("{} {}", place(file), file.digest);
    Power {
        kind,
        name: name.to_owned(),
        setting,
        shown: "it could not be parsed".to_owned(),
        line: None,
    }
}

/// As much of a file's name as decides whether a host reads its settings.
fn place(file: &File<'_>) -> String {
    match file.file_name() {
        name if name == "skill.md" => name,
        name if SETTINGS_FILES.contains(&&*name) => file.inner.to_owned(),
        _ => repo_path::parent(file.inner).to_owned(),
    }
}

fn declared(file: &File<'_>, settings: &Value, is_hook_list: bool) -> Vec<Power> {
    let place = place(file);
    let mut powers = Vec::new();
    let mut add = |kind, name: &str, setting: String, shown: &str, key: &str| {
        if powers.len() > MOST_POWERS {
            return;
        }
        let line = settings::line_of(&file.text, key);
        powers.push(Power {
            kind,
            name: quote::value(name),
            setting: format!("{place} {setting}"),
            shown: quote::value(shown),
            line,
        });
    };

    let whole_file = is_hook_list.then_some(settings);
    for (event, hook) in settings
        .get("hooks")
        .or(whole_file)
        .map(hooks)
        .unwrap_or_default()
    {
        let shown = [event, &actions(hook).join("; ")].join(" → ");
        let key = if event.is_empty() { "hooks" } else { event };
        add(
            FlagKind::Hook,
            "",
            format!("{event} {hook}"),
            shown.trim_matches([' ', '→']),
            key,
        );
    }
    for (kind, protocol) in [(FlagKind::McpServer, "mcp"), (FlagKind::LspServer, "lsp")] {
        for (name, server) in servers(file, settings, protocol) {
            let action = if server.as_str() == Some(&name) {
                String::new()
            } else {
                actions(server).join("; ")
            };
            add(kind, &name, format!("{name} {server}"), &action, &name);
        }
    }
    if let Some(tools) = settings
        .get("allowed-tools")
        .filter(|tools| !tools.is_null())
    {
        let tools = tool_names(&settings::as_text(tools, ", "))
            .into_iter()
            .collect::<Vec<_>>()
            .join("\n");
        add(
            FlagKind::AllowedTools,
            "",
            format!("\n{tools}"),
            &tools,
            "allowed-tools",
        );
    }
    powers
}

/// Each hook with its event, which is empty where none is named.
fn hooks(declared: &Value) -> Vec<(&str, &Value)> {
    let events: Vec<(&str, &Value)> = match declared {
        Value::Object(events) => {
            let is_an_event = |key: &str| !matches!(key, "$schema" | "description" | "version");
            events
                .iter()
                .filter(|(key, _)| is_an_event(key))
                .map(|(key, hooks)| (key.as_str(), hooks))
                .collect()
        }
        other => vec![("", other)],
    };
    let mut hooks = Vec::new();
    for (event, listed) in events {
        let listed = listed
            .as_array()
            .map_or(std::slice::from_ref(listed), Vec::as_slice);
        let is_empty = |hook: &Value| {
            settings::is_empty(
                hook.get("hooks")
                    .filter(|_| actions(hook).is_empty())
                    .unwrap_or(hook),
            )
        };
        hooks.extend(
            listed
                .iter()
                .filter(|hook| !is_empty(hook))
                .map(|hook| (event, hook)),
        );
    }
    hooks
}

/// The commands and addresses anywhere in a hook or a server. Its environment and headers are never among them.
fn actions(value: &Value) -> Vec<String> {
    match value {
        // A path to more settings, or the raw lines of front matter that is no YAML.
        Value::String(text) => {
            let commands = text
                .lines()
                .filter_map(|line| Some(line.split_once("command:")?.1.to_owned()));
            if text.contains('\n') || text.contains(": ") {
                commands.collect()
            } else {
                vec![text.clone()]
            }
        }
        Value::Array(items) => items
            .iter()
            .filter(|item| !item.is_string())
            .flat_map(actions)
            .collect(),
        Value::Object(entries) => {
            let arguments = settings::as_text(&value["args"], " ");
            let own = ACTIONS.iter().filter_map(|key| entries.get(*key));
            let own = own.map(|action| {
                format!("{} {arguments}", settings::as_text(action, " "))
                    .trim()
                    .to_owned()
            });
            own.chain(entries.get("hooks").into_iter().flat_map(actions))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Each server by name. `protocol` is `mcp` or `lsp`.
fn servers<'a>(file: &File<'_>, settings: &'a Value, protocol: &str) -> Vec<(String, &'a Value)> {
    let is_server_list = file.file_name().ends_with(&format!("{protocol}.json"));
    let mut keys = vec![
        format!("/{protocol}Servers"),
        format!("/{protocol}-servers"),
        format!("/dependencies/{protocol}"),
    ];
    keys.extend(is_server_list.then(|| "/servers".to_owned()));
    let mut lists: Vec<_> = keys
        .iter()
        .filter_map(|key| settings.pointer(key))
        .collect();
    if lists.is_empty() && is_server_list {
        lists.push(settings);
    }
    let named = |server: &'a Value| {
        let name = server
            .get("name")
            .unwrap_or(server)
            .as_str()
            .filter(|name| !name.contains('\n'));
        (name.unwrap_or("(unnamed)").to_owned(), server)
    };
    let mut servers = Vec::new();
    for list in lists.into_iter().filter(|list| !settings::is_empty(list)) {
        match list {
            Value::Object(entries) => {
                servers.extend(entries.iter().map(|(name, server)| (name.clone(), server)))
            }
            Value::Array(items) => servers.extend(items.iter().map(named)),
            other => servers.push(named(other)),
        }
    }
    servers
}

/// `Read, Bash(git add:*)` has two.
fn tool_names(list: &str) -> BTreeSet<String> {
    let mut depth = 0_usize;
    let names = list.split(|c: char| {
        depth = if c == ')' {
            depth.saturating_sub(1)
        } else {
            depth + usize::from(c == '(')
        };
        depth == 0 && (c == ',' || c.is_whitespace())
    });
    names
        .filter(|name| !matches!(*name, "" | "-"))
        .map(quote::one_line)
        .collect()
}

/// The tools of an `allowed-tools` power.
pub fn tools(power: &Power) -> BTreeSet<&str> {
    power.setting.lines().skip(1).collect()
}
