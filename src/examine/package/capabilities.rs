//! What a file makes the agent's host run or allow: scripts, hooks, servers and tools.

use std::collections::BTreeSet;

use serde_json::Value;

use super::settings;
use crate::examine::content::{DeliveredFile, quote};
use crate::git::EntryKind;
use crate::model::FlagKind;
use crate::util::repo_path;

const SCRIPT_EXTENSIONS: [&str; 15] = [
    "sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1", "bat",
    "cmd",
];

/// A host reads such a file only under that name, and only in certain directories.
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
const MAX_CAPABILITIES: usize = 1000;

/// The keys whose value says what a hook or a server does.
const ACTION_KEYS: [&str; 7] = [
    "command",
    "bash",
    "powershell",
    "windows",
    "url",
    "prompt",
    "script",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Capability {
    pub kind: FlagKind,
    /// A server's name. Empty for anything else.
    pub name: String,
    /// Everything that affects what it does. This is only compared, since it may hold secrets.
    pub setting: String,
    /// What it runs or allows, without secrets; empty for a script.
    pub shown: String,
    pub line: Option<usize>,
}

impl Capability {
    /// Equal for two capabilities that do the same.
    pub fn identity(&self) -> (FlagKind, &str) {
        (self.kind, &self.setting)
    }

    /// Whether both are, for example, hooks, or versions of the same MCP server.
    pub fn has_same_subject(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }

    /// For `allowed-tools`, whose setting has the file's location and then one tool on each line.
    pub fn tools(&self) -> BTreeSet<&str> {
        self.setting.lines().skip(1).collect()
    }
}

pub fn of(file: &DeliveredFile<'_>) -> Vec<Capability> {
    let is_hook_list = is_hook_list(file);
    let mut capabilities = Vec::new();
    if is_hook_list || file.is_markdown() || SETTINGS_FILES.contains(&&*file.file_name()) {
        let parsed = settings::parse(file.name, &file.text);
        capabilities = match parsed.map(|settings| declared(file, &settings)) {
            Some(declared) if declared.len() <= MAX_CAPABILITIES => declared,
            _ => vec![unparsed(file)],
        };
    }
    // A list of hooks is never run itself, even if it is executable.
    if !is_hook_list && let Some(program) = as_program(file) {
        capabilities.push(program);
    }
    capabilities
}

fn is_hook_list(file: &DeliveredFile<'_>) -> bool {
    let has_hook_name = file.is_in_directory("hooks") || file.file_name().ends_with("hooks.json");
    file.extension() == "json" && has_hook_name
}

/// The file itself as something to run.
fn as_program(file: &DeliveredFile<'_>) -> Option<Capability> {
    let is_executable = file.entry.kind == EntryKind::Executable;
    let is_code = SCRIPT_EXTENSIONS.contains(&&*file.extension()) || file.text.starts_with("#!");
    let may_be_code =
        is_code || is_executable || !(file.is_markdown() || file.extension() == "txt");
    let kind = if file.is_in_directory("hooks") && may_be_code {
        FlagKind::Hook
    } else if is_executable {
        FlagKind::Executable
    } else if is_code
        || (may_be_code && (file.is_in_directory("scripts") || file.is_in_directory("bin")))
    {
        FlagKind::Script
    } else {
        return None;
    };
    // A file in `bin/` is on the PATH under its name.
    let command = if file.is_in_directory("bin") {
        file.file_name()
    } else {
        String::new()
    };
    let setting = format!("{} {is_executable} {command}", file.digest);
    Some(Capability {
        kind,
        name: String::new(),
        setting,
        shown: String::new(),
        line: None,
    })
}

/// A file that cannot be parsed may declare anything, so each change of it counts.
fn unparsed(file: &DeliveredFile<'_>) -> Capability {
    let (kind, name) = match &*file.file_name() {
        _ if is_hook_list(file) => (FlagKind::Hook, ""),
        ".lsp.json" | "lsp.json" => (FlagKind::LspServer, "(unreadable)"),
        _ => (FlagKind::McpServer, "(unreadable)"),
    };
    Capability {
        kind,
        name: name.to_owned(),
        setting: format!("{} {}", location(file), file.digest),
        shown: "it could not be parsed".to_owned(),
        line: None,
    }
}

/// The part of a file's path that decides whether a host reads its settings.
fn location(file: &DeliveredFile<'_>) -> String {
    match file.file_name() {
        name if name == "skill.md" => name,
        name if SETTINGS_FILES.contains(&&*name) => file.path_in_package.to_owned(),
        _ => repo_path::parent(file.path_in_package).to_owned(),
    }
}

/// Stops one past [`MAX_CAPABILITIES`], since finding the line of each takes a search of the file.
fn declared(file: &DeliveredFile<'_>, settings: &Value) -> Vec<Capability> {
    let hooks = hooks(file, settings)
        .into_iter()
        .map(|hook| hook.capability(file));
    let servers = [MCP, LSP]
        .into_iter()
        .flat_map(|protocol| servers(file, settings, protocol))
        .map(|server| server.capability(file));
    let mut capabilities: Vec<_> = hooks.chain(servers).take(MAX_CAPABILITIES + 1).collect();
    if !settings["allowed-tools"].is_null() {
        capabilities.push(allowed_tools(file, &settings["allowed-tools"]));
    }
    capabilities
}

struct Hook<'a> {
    /// Empty if the settings name none.
    event: &'a str,
    settings: &'a Value,
}

impl Hook<'_> {
    fn capability(&self, file: &DeliveredFile<'_>) -> Capability {
        let Self { event, settings } = *self;
        let shown = format!("{event} → {}", actions(settings).join("; "));
        let key = if event.is_empty() { "hooks" } else { event };
        Capability {
            kind: FlagKind::Hook,
            name: String::new(),
            setting: format!("{} {event} {settings}", location(file)),
            shown: quote::value(shown.trim_matches([' ', '→'])),
            line: settings::line_of(&file.text, key),
        }
    }

    /// A matcher with an empty list of `hooks` does nothing.
    fn is_empty(&self) -> bool {
        match self.settings.get("hooks") {
            Some(nested) if actions(self.settings).is_empty() => settings::is_empty(nested),
            _ => settings::is_empty(self.settings),
        }
    }
}

fn hooks<'a>(file: &DeliveredFile<'_>, settings: &'a Value) -> Vec<Hook<'a>> {
    let declared = match settings.get("hooks") {
        Some(declared) => declared,
        None if is_hook_list(file) => settings,
        None => return Vec::new(),
    };
    let mut hooks = Vec::new();
    let mut add = |event: &'a str, listed: &'a Value| match listed {
        Value::Array(items) => hooks.extend(items.iter().map(|settings| Hook { event, settings })),
        settings => hooks.push(Hook { event, settings }),
    };
    if let Value::Object(events) = declared {
        for (key, listed) in events {
            if !matches!(key.as_str(), "$schema" | "description" | "version") {
                add(key, listed);
            }
        }
    } else {
        add("", declared);
    }
    hooks.retain(|hook| !hook.is_empty());
    hooks
}

/// The commands and URLs in a hook or a server. Its environment and headers are never included.
fn actions(value: &Value) -> Vec<String> {
    match value {
        // The unparsed lines of front matter that is invalid YAML.
        Value::String(text) if text.contains('\n') || text.contains(": ") => text
            .lines()
            .filter_map(|line| line.split_once("command:"))
            .map(|(_, command)| command.to_owned())
            .collect(),
        // The path of another settings file.
        Value::String(path) => vec![path.clone()],
        Value::Array(items) => items
            .iter()
            .filter(|item| !item.is_string())
            .flat_map(actions)
            .collect(),
        Value::Object(entries) => {
            let arguments = settings::as_text(&value["args"], " ");
            let mut found = Vec::new();
            for action in ACTION_KEYS.iter().filter_map(|key| entries.get(*key)) {
                let command = format!("{} {arguments}", settings::as_text(action, " "));
                found.push(command.trim().to_owned());
            }
            found.extend(actions(&value["hooks"]));
            found
        }
        _ => Vec::new(),
    }
}

#[derive(Clone, Copy)]
struct ServerProtocol {
    /// As it is spelled in keys and file names.
    key: &'static str,
    kind: FlagKind,
}

const MCP: ServerProtocol = ServerProtocol {
    key: "mcp",
    kind: FlagKind::McpServer,
};
const LSP: ServerProtocol = ServerProtocol {
    key: "lsp",
    kind: FlagKind::LspServer,
};

struct Server<'a> {
    kind: FlagKind,
    name: &'a str,
    settings: &'a Value,
}

impl<'a> Server<'a> {
    /// A server that is not listed under its name. It has a `name` key, or is only a name.
    fn from_item(kind: FlagKind, settings: &'a Value) -> Self {
        let name = match settings.get("name").unwrap_or(settings).as_str() {
            Some(name) if !name.contains('\n') => name,
            _ => "(unnamed)",
        };
        Self {
            kind,
            name,
            settings,
        }
    }

    fn capability(&self, file: &DeliveredFile<'_>) -> Capability {
        let Self {
            kind,
            name,
            settings,
        } = *self;
        let is_only_a_name = settings.as_str() == Some(name);
        let shown = if is_only_a_name {
            String::new()
        } else {
            actions(settings).join("; ")
        };
        Capability {
            kind,
            name: quote::value(name),
            setting: format!("{} {name} {settings}", location(file)),
            shown: quote::value(&shown),
            line: settings::line_of(&file.text, name),
        }
    }
}

fn servers<'a>(
    file: &DeliveredFile<'_>,
    settings: &'a Value,
    protocol: ServerProtocol,
) -> Vec<Server<'a>> {
    let ServerProtocol { key, kind } = protocol;
    let is_server_list = file.file_name().ends_with(&format!("{key}.json"));
    let mut pointers = vec![
        format!("/{key}Servers"),
        format!("/{key}-servers"),
        format!("/dependencies/{key}"),
    ];
    if is_server_list {
        pointers.push("/servers".to_owned());
    }
    let mut lists: Vec<_> = pointers
        .iter()
        .filter_map(|path| settings.pointer(path))
        .collect();
    if lists.is_empty() && is_server_list {
        lists.push(settings);
    }

    let mut servers = Vec::new();
    for list in lists.into_iter().filter(|list| !settings::is_empty(list)) {
        match list {
            Value::Object(entries) => {
                for (name, settings) in entries {
                    servers.push(Server {
                        kind,
                        name,
                        settings,
                    });
                }
            }
            Value::Array(items) => {
                servers.extend(items.iter().map(|item| Server::from_item(kind, item)));
            }
            other => servers.push(Server::from_item(kind, other)),
        }
    }
    servers
}

fn allowed_tools(file: &DeliveredFile<'_>, list: &Value) -> Capability {
    let tools: Vec<_> = tool_names(&settings::as_text(list, ", "))
        .into_iter()
        .collect();
    let tools = tools.join("\n");
    Capability {
        kind: FlagKind::AllowedTools,
        name: String::new(),
        setting: format!("{} \n{tools}", location(file)),
        shown: quote::value(&tools),
        line: settings::line_of(&file.text, "allowed-tools"),
    }
}

/// Splits at commas and spaces outside parentheses: `Read, Bash(git add:*)` names two tools.
fn tool_names(list: &str) -> BTreeSet<String> {
    let mut depth = 0_usize;
    let names = list.split(|c: char| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (c == ',' || c.is_whitespace())
    });
    names
        .filter(|name| !matches!(*name, "" | "-"))
        .map(quote::one_line)
        .collect()
}
