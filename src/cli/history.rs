//! `undo --list`.

use serde_json::json;

use super::console::{BOLD, CYAN, DIM, PLAIN};
use super::{Context, Outcome};
use crate::engine::{Operation, PastWrite, WriteOptions};
use crate::install::history::{PackageEffect, Record};
use crate::text;
use crate::util::disk;

/// How many changes are named on a write's line.
const MOST_CHANGES: usize = 3;

pub fn list(context: &Context) -> Outcome {
    let console = &context.console;
    let engine = context.engine(Operation::ListWrites, &WriteOptions::default())?;
    let history = engine.history()?;
    if console.json {
        let mut writes = Vec::new();
        for (steps, PastWrite { record, .. }) in (1..).zip(&history) {
            writes.push(json!({
                "steps": steps,
                "time": record.id.seconds(),
                "command": record.command,
                "changes": record.changes,
                "written": written_files(record),
            }));
        }
        console.print_json(&json!({ "writes": writes }));
        return Ok(());
    }
    if history.is_empty() {
        console.summary(&[(PLAIN, "There is nothing to undo.")]);
    }
    for (steps, PastWrite { record, .. }) in (1..).zip(&history) {
        let age = text::age(record.id.seconds(), text::now());
        console.line(&[
            (BOLD, &format!("{steps:>2}")),
            (DIM, &format!("  {age:>4} ago")),
            (CYAN, &format!("  {:7}", record.command)),
            (PLAIN, &format!("  {}", describe(record))),
        ]);
    }
    Ok(())
}

fn written_files(record: &Record) -> Vec<String> {
    let changed = record.edits.iter().filter(|edit| edit.before != edit.after);
    changed.map(|edit| disk::with_slashes(&edit.path)).collect()
}

fn describe(record: &Record) -> String {
    let mut parts = record.changes.clone();
    if parts.is_empty() {
        parts = written_files(record);
    }
    let mut note = "";
    if parts.is_empty() {
        let packages = record.effects.iter().flat_map(|effects| &effects.packages);
        parts = packages.map(PackageEffect::short_name).collect();
        note = " (installed files only)";
    }
    if parts.is_empty() {
        return "installed files only".to_owned();
    }
    if parts.len() > MOST_CHANGES {
        let more = parts.split_off(MOST_CHANGES).len();
        parts.push(format!("and {more} more"));
    }
    parts.join(", ") + note
}
