//! Moving, adding and removing the entries of `apm.lock.yaml`.

use super::rewrite;
use super::splices::{Splices, scalar};
use crate::formats::apm::files::document::{Document, Field};
use crate::formats::apm::source::environment::HostKind;
use crate::formats::apm::source::origin::GitOrigin;
use crate::formats::apm::source::version;
use crate::formats::apm::{Environment, LOCK, Lock, LockEntry, Origin, Spec};
use crate::model::CommitId;
use crate::util::error::Result;

pub const EMPTY_LOCK: &str = "lockfile_version: '1'\ndependencies: []\n";

const DEPENDENCIES: &str = "dependencies";

/// A commit, and the ref under which apm is to find it in the lock.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PinTarget {
    pub commit: CommitId,
    /// The ref as the manifest will have it.
    pub version: Option<String>,
    /// The tag that leads to the commit.
    pub tag: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Pin {
    pub origin: GitOrigin,
    pub target: PinTarget,
    /// For a new entry: its position in the graph.
    pub depth: usize,
    pub resolved_by: Option<String>,
    pub alias: Option<String>,
}

impl Pin {
    fn key(&self) -> String {
        Origin::Git(self.origin.clone()).key()
    }

    /// The fields that make apm use this commit. `None` removes a field.
    fn fields(&self) -> Vec<(&'static str, Option<String>)> {
        let PinTarget {
            commit,
            version,
            tag,
        } = self.target.clone();
        let mut fields = vec![("resolved_commit", Some(commit.to_string()))];
        if matches!(Spec::of(version.as_deref()), Spec::Range(_)) {
            fields.push(("resolved_ref", tag.clone()));
            if let Some((_, number)) = tag.as_deref().and_then(version::split_tag) {
                fields.push(("version", Some(number.to_string())));
            }
            fields.push(("constraint", version));
            fields.push(("resolved_tag", tag));
        } else {
            fields.push(("resolved_ref", version));
            fields.push(("constraint", None));
            fields.push(("resolved_tag", None));
        }
        // With the old hash, apm would report the new content as tampered with.
        fields.push(("content_hash", None));
        fields
    }

    fn update_entry(&self, entry: Field<'_>, splices: &mut Splices<'_>) -> Option<()> {
        for (name, value) in self.fields() {
            match value {
                Some(value) => splices.set_field(entry, name, &value, "repo_url")?,
                None => splices.remove_field(entry, name),
            }
        }
        Some(())
    }

    /// The lines of a list item for a package that the lockfile does not have yet.
    fn new_entry(&self) -> Vec<String> {
        let origin = &self.origin;
        let repo_url = if origin.host_kind == HostKind::Azure {
            origin.spelled.replace("%20", " ")
        } else {
            origin.spelled.clone()
        };
        let is_virtual = !origin.path.is_empty();

        let mut fields = vec![("host", Some(origin.repo.host().to_owned()))];
        fields.extend(self.fields());
        if is_virtual {
            fields.push(("virtual_path", Some(origin.path.clone())));
        }
        fields.push(("alias", self.alias.clone()));
        fields.push(("resolved_by", self.resolved_by.clone()));

        let mut lines = vec![format!("- repo_url: {}", scalar(&repo_url))];
        for (name, value) in fields {
            if let Some(value) = value {
                lines.push(format!("  {name}: {}", scalar(&value)));
            }
        }
        if let Some(port) = origin.repo.port() {
            lines.push(format!("  port: {port}"));
        }
        if is_virtual {
            lines.push("  is_virtual: true".to_owned());
        }
        if self.depth > 1 {
            lines.push(format!("  depth: {}", self.depth));
        }
        lines
    }

    fn is_in(&self, lock: &Lock) -> bool {
        let Some(entry) = lock.get(&Origin::Git(self.origin.clone())) else {
            return false;
        };
        entry.commit.as_ref() == Some(&self.target.commit)
            && entry.answers(self.target.version.as_deref())
    }
}

/// An item of `dependencies`, with its [`Origin::key`].
struct KeyedItem<'a> {
    key: String,
    item: Field<'a>,
}

/// `None` if any item is invalid.
fn keyed_items<'a>(root: Field<'a>, env: &Environment) -> Option<Vec<KeyedItem<'a>>> {
    let mut items = Vec::new();
    for item in root.list(DEPENDENCIES).ok()? {
        let key = LockEntry::read(item, env).ok()?.origin.key();
        items.push(KeyedItem { key, item });
    }
    Some(items)
}

/// Moves or adds `pins`, and removes the entries with the keys `dropped`.
pub fn lock(bytes: &[u8], pins: &[Pin], dropped: &[String], env: &Environment) -> Result<Vec<u8>> {
    rewrite(LOCK, bytes, |source| {
        let edited = splice_pins(source, pins, dropped, env)?;
        let before = Lock::parse(source, env);
        let after = Lock::parse(&edited, env);
        is_as_intended(&before, &after, pins, dropped).then_some(edited)
    })
}

fn splice_pins(
    source: &str,
    pins: &[Pin],
    dropped: &[String],
    env: &Environment,
) -> Option<String> {
    let document = Document::parse(source).ok()?;
    let entries = keyed_items(document.root(), env)?;
    let mut splices = Splices::new(source);
    let mut new_lines = Vec::new();
    for pin in pins {
        let key = pin.key();
        let existing: Vec<_> = entries.iter().filter(|entry| entry.key == key).collect();
        if existing.is_empty() {
            new_lines.extend(pin.new_entry());
        }
        for entry in existing {
            pin.update_entry(entry.item, &mut splices)?;
        }
    }
    for entry in &entries {
        if dropped.contains(&entry.key) {
            let block = splices.block_item(entry.item)?;
            splices.delete(block.lines);
        }
    }
    splices.append_to_list(document.root(), DEPENDENCIES, &new_lines)?;
    splices.finish()
}

/// Whether `after` has every pin, and no other entry has changed or gone.
fn is_as_intended(before: &Lock, after: &Lock, pins: &[Pin], dropped: &[String]) -> bool {
    if !after.problems.is_empty() || !pins.iter().all(|pin| pin.is_in(after)) {
        return false;
    }
    let moved: Vec<_> = pins.iter().map(Pin::key).collect();
    before.packages.iter().all(|old| {
        let key = old.origin.key();
        let Some(new) = after.get(&old.origin) else {
            return dropped.contains(&key);
        };
        let new_on_old_line = LockEntry {
            line: old.line,
            ..new.clone()
        };
        moved.contains(&key) || *old == new_on_old_line
    })
}

/// Appends the entries with the keys `kept` from the lockfile `other`.
pub fn lock_with_entries(
    bytes: &[u8],
    other: &str,
    kept: &[String],
    env: &Environment,
) -> Result<Vec<u8>> {
    rewrite(LOCK, bytes, |source| {
        let document = Document::parse(source).ok()?;
        let lines = lines_of_entries(other, kept, env)?;
        let mut splices = Splices::new(source);
        splices.append_to_list(document.root(), DEPENDENCIES, &lines)?;
        let edited = splices.finish()?;
        let is_valid = Lock::parse(&edited, env).problems.is_empty();
        is_valid.then_some(edited)
    })
}

/// The lines of the entries with these keys, with their dashes in the first column.
fn lines_of_entries(source: &str, keys: &[String], env: &Environment) -> Option<Vec<String>> {
    let document = Document::parse(source).ok()?;
    let mut lines = Vec::new();
    for entry in keyed_items(document.root(), env)? {
        if !keys.contains(&entry.key) {
            continue;
        }
        let block = Splices::new(source).block_item(entry.item)?;
        let indent = " ".repeat(block.indent);
        for line in source[block.lines].lines() {
            lines.push(line.strip_prefix(&indent).unwrap_or(line).to_owned());
        }
    }
    Some(lines)
}
