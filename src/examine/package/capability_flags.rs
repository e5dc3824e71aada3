//! Flags for new and changed scripts, hooks, servers and allowed tools.

use std::collections::{BTreeMap, BTreeSet};

use super::capabilities::Capability;
use crate::examine::content::quote;
use crate::examine::delivery::Delivery;
use crate::model::{Flag, FlagKind};

/// How many hook commands one flag shows.
const HOOKS_SHOWN: usize = 4;

/// The capabilities of each changed file, by the file's name.
pub type CapabilitiesByFile<'a> = BTreeMap<&'a str, Vec<Capability>>;

pub fn compare(
    old: &CapabilitiesByFile<'_>,
    new: &CapabilitiesByFile<'_>,
    delivery: &Delivery,
) -> Vec<Flag> {
    let mut of_removed_files = BTreeSet::new();
    for (name, capabilities) in old {
        if !delivery.files().contains_key(*name) {
            of_removed_files.extend(capabilities.iter().map(Capability::identity));
        }
    }

    let mut flags = Vec::new();
    for (name, after) in new {
        let path = &delivery.files()[*name].path;
        let before = old.get(name).map_or(&[][..], Vec::as_slice);
        let of_this_file: BTreeSet<_> = before.iter().map(Capability::identity).collect();
        // Only a new file can be a renamed one. A file that replaces another runs in its place.
        let known = if old.contains_key(name) {
            &of_this_file
        } else {
            &of_removed_files
        };
        let gained: Vec<_> = after
            .iter()
            .filter(|capability| !known.contains(&capability.identity()))
            .collect();
        for group in gained.chunk_by(|a, b| a.has_same_subject(b)) {
            flags.push(flag_for(name, before, group).in_file(path));
        }
        // Without `allowed-tools` an agent may be less restricted than with it.
        if restricts_tools(before) && !restricts_tools(after) {
            let message = format!("Changed allowed-tools: {name}: the list was removed");
            flags.push(Flag::new(FlagKind::AllowedTools, message).in_file(path));
        }
    }
    flags
}

fn restricts_tools(capabilities: &[Capability]) -> bool {
    capabilities
        .iter()
        .any(|capability| capability.kind == FlagKind::AllowedTools)
}

/// One flag for capabilities with the same subject that `file` has gained. `gained` is not empty.
fn flag_for(file: &str, before: &[Capability], gained: &[&Capability]) -> Flag {
    let first = gained[0];
    let earlier = before.iter().find(|other| other.has_same_subject(first));
    let status = if earlier.is_some() { "Changed" } else { "New" };
    let subject = match first.kind {
        FlagKind::Hook => "hook".to_owned(),
        FlagKind::McpServer => format!("MCP server {}", first.name),
        FlagKind::LspServer => format!("language server {}", first.name),
        FlagKind::AllowedTools => "allowed-tools".to_owned(),
        FlagKind::Executable => "executable".to_owned(),
        _ => "script".to_owned(),
    };
    let details = match earlier {
        Some(earlier) if first.kind == FlagKind::AllowedTools => vec![tool_changes(earlier, first)],
        _ => commands(gained),
    };
    let mut message = format!("{status} {subject}: {file}");
    if !details.is_empty() {
        message += &format!(": {}", details.join("; "));
    }
    Flag {
        line: first.line,
        ..Flag::new(first.kind, message)
    }
}

fn commands(capabilities: &[&Capability]) -> Vec<String> {
    let mut commands = Vec::new();
    for capability in capabilities.iter().take(HOOKS_SHOWN) {
        if !capability.shown.is_empty() {
            commands.push(capability.shown.clone());
        }
    }
    if capabilities.len() > HOOKS_SHOWN {
        commands.push(format!("and {} more", capabilities.len() - HOOKS_SHOWN));
    }
    commands
}

/// For example `+Bash −Read`.
fn tool_changes(old: &Capability, new: &Capability) -> String {
    let (old, new) = (old.tools(), new.tools());
    let added = new.difference(&old).map(|tool| format!("+{tool}"));
    let removed = old.difference(&new).map(|tool| format!("−{tool}"));
    let changes: Vec<_> = added.chain(removed).collect();
    quote::value(&changes.join(" "))
}
