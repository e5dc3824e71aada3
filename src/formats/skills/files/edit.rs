//! Changing the entries of a lockfile, and leaving every other byte as it is.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::kind::LockKind;
use super::lock::{malformed, not_json};
use super::spelling::{Origin, SourceType};
use crate::formats::skills::names::DEFINITION;
use crate::model::CommitId;
use crate::text;
use crate::util::error::Result;
use crate::util::repo_path;

const UTF8_MARK: &str = "\u{feff}";

#[derive(Debug, Clone)]
pub enum EntryEdit {
    Insert(NewSkill),
    Revise(Revision),
    Remove(String),
}

#[derive(Debug, Clone)]
pub struct NewSkill {
    pub name: String,
    pub origin: Origin,
    pub reference: RefEdit,
    pub folder: String,
    pub hash: String,
    pub plugin: Option<String>,
}

/// What is to change in one entry. `None` leaves a field as it is.
#[derive(Debug, Clone, Default)]
pub struct Revision {
    pub name: String,
    pub new_name: Option<String>,
    pub reference: RefEdit,
    pub folder: Option<String>,
    pub hash: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum RefEdit {
    #[default]
    Keep,
    /// A tag or a branch.
    SetName(String),
    SetCommit(CommitId),
    Remove,
}

impl EntryEdit {
    pub fn writes_a_commit(&self) -> bool {
        match self {
            Self::Revise(revision) => matches!(revision.reference, RefEdit::SetCommit(_)),
            Self::Insert(skill) => matches!(skill.reference, RefEdit::SetCommit(_)),
            Self::Remove(_) => false,
        }
    }
}

/// Edits the text of a lock.
pub struct LockEditor {
    pub kind: LockKind,
    /// For `installedAt` and `updatedAt`.
    pub now: String,
}

impl LockEditor {
    pub fn new(kind: LockKind) -> Self {
        let now = format!("{:.3}", jiff::Timestamp::now());
        Self { kind, now }
    }

    /// A lock in UTF-16, which `skills` cannot read, becomes UTF-8.
    pub fn apply(&self, bytes: &[u8], edits: &[EntryEdit]) -> Result<Vec<u8>> {
        let root = CstRootNode::parse(&text::decode(bytes), &ParseOptions::default());
        let root = root.map_err(|error| not_json(self.kind, error.kind(), error.line_display()))?;
        let skills = root.object_value_or_set().object_value_or_set("skills");
        for edit in edits {
            match edit {
                EntryEdit::Insert(skill) => self.add(&skills, skill),
                EntryEdit::Revise(revision) => self.revise(&skills, revision)?,
                EntryEdit::Remove(name) => self.entry_named(&skills, name)?.remove(),
            }
        }
        if skills.properties().is_empty() {
            // As `skills` writes it: `{}`, on one line.
            skills.replace_with(CstInputValue::Object(Vec::new()));
        }
        let mark = if bytes.starts_with(UTF8_MARK.as_bytes()) {
            UTF8_MARK
        } else {
            ""
        };
        Ok(format!("{mark}{root}").into_bytes())
    }

    fn entry_named(&self, skills: &CstObject, name: &str) -> Result<CstObjectProp> {
        let entry = skills.get(name);
        entry.ok_or_else(|| malformed(self.kind, format!("The lockfile has no `{name}`"), 1))
    }

    fn add(&self, skills: &CstObject, skill: &NewSkill) {
        let origin = &skill.origin;
        let source = ("source".to_owned(), origin.source.clone().into());
        let entry = self.insert(skills, &skill.name, vec![source]);
        let fields = entry.object_value_or_set();
        self.set(&fields, "sourceType", origin.source_type.as_str());
        if self.kind == LockKind::User || origin.source_type != SourceType::GitHub {
            self.set(&fields, "sourceUrl", &origin.url);
        }
        self.set_ref(&fields, &skill.reference);
        self.set_folder(&fields, &skill.folder);
        self.set_hash(&fields, &skill.hash);
        if self.kind == LockKind::User {
            self.set(&fields, "installedAt", &self.now);
        }
        if let Some(plugin) = &skill.plugin {
            self.set(&fields, "pluginName", plugin);
        }
    }

    fn revise(&self, skills: &CstObject, revision: &Revision) -> Result<()> {
        let mut entry = self.entry_named(skills, &revision.name)?;
        if let Some(new_name) = &revision.new_name {
            let fields = fields_of(&entry.object_value_or_set());
            let fields = fields.map_err(|error| not_json(self.kind, error, 1))?;
            entry.remove();
            entry = self.insert(skills, new_name, fields);
        }
        let fields = entry.object_value_or_set();
        self.set_ref(&fields, &revision.reference);
        if let Some(folder) = &revision.folder {
            self.set_folder(&fields, folder);
        }
        if let Some(hash) = &revision.hash {
            self.set_hash(&fields, hash);
        }
        Ok(())
    }

    /// `skills` sorts a project's entries as JavaScript compares strings, and not the user's.
    fn insert(&self, skills: &CstObject, name: &str, fields: Fields) -> CstObjectProp {
        let names: Vec<_> = skills.properties().iter().map(key_of).collect();
        let comes_later = |other: &String| other.encode_utf16().gt(name.encode_utf16());
        let index = match self.kind {
            LockKind::Project => names.iter().position(comes_later),
            LockKind::User => None,
        };
        skills.insert(
            index.unwrap_or(names.len()),
            name,
            CstInputValue::Object(fields),
        )
    }

    fn set_ref(&self, fields: &CstObject, reference: &RefEdit) {
        match reference {
            RefEdit::Keep => {}
            RefEdit::SetName(name) => self.set(fields, "ref", name),
            RefEdit::SetCommit(commit) => self.set(fields, "ref", commit.as_str()),
            RefEdit::Remove => {
                if let Some(field) = fields.get("ref") {
                    field.remove();
                }
            }
        }
    }

    fn set_folder(&self, fields: &CstObject, folder: &str) {
        if let Some(skill_path) = repo_path::join(folder, DEFINITION) {
            self.set(fields, "skillPath", &skill_path);
        }
    }

    fn set_hash(&self, fields: &CstObject, hash: &str) {
        self.set(fields, self.kind.hash_key(), hash);
        if self.kind == LockKind::User {
            self.set(fields, "updatedAt", &self.now);
        }
    }

    fn set(&self, fields: &CstObject, key: &str, value: &str) {
        let value = CstInputValue::String(value.to_owned());
        if let Some(field) = fields.get(key) {
            field.set_value(value);
            return;
        }
        let keys = self.kind.key_order().iter();
        let last_earlier = keys
            .take_while(|earlier| **earlier != key)
            .filter_map(|earlier| fields.get(earlier))
            .map(|field| field.property_index())
            .max();
        fields.insert(last_earlier.map_or(0, |index| index + 1), key, value);
    }
}

/// The user's lock with the version and the keys of a project's.
pub fn as_project_lock(bytes: &[u8]) -> Result<Vec<u8>> {
    let (from, to) = (LockKind::User, LockKind::Project);
    let quoted = |kind: LockKind| format!("\"{}\"", kind.hash_key());
    let text = text::decode(bytes).replace(&quoted(from), &quoted(to));
    let root = CstRootNode::parse(&text, &ParseOptions::default());
    let root = root.map_err(|error| not_json(from, error.kind(), error.line_display()))?;
    if let Some(version) = root.object_value_or_set().get("version") {
        version.set_value(CstInputValue::Number(to.version().to_string()));
    }
    Ok(root.to_string().into_bytes())
}

type Fields = Vec<(String, CstInputValue)>;

/// The lock has been read as strict JSON, in which every key is a valid string.
fn key_of(property: &CstObjectProp) -> String {
    let key = property.name().and_then(|name| name.decoded_value().ok());
    key.unwrap_or_default()
}

fn fields_of(entry: &CstObject) -> serde_json::Result<Fields> {
    let mut values: Value = serde_json::from_str(&entry.to_string())?;
    let mut fields = Vec::new();
    for key in entry.properties().iter().map(key_of) {
        let value = as_input(values[&key].take());
        fields.push((key, value));
    }
    Ok(fields)
}

fn as_input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(as_input).collect()),
        Value::Object(fields) => {
            let fields = fields.into_iter();
            CstInputValue::Object(fields.map(|(key, value)| (key, as_input(value))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::skills::files::OLD_LOCK;

    fn apply(bytes: &[u8], edits: &[EntryEdit]) -> Result<Vec<u8>> {
        LockEditor::new(LockKind::Project).apply(bytes, edits)
    }

    #[test]
    fn a_revision_keeps_every_other_byte_however_the_lock_was_saved() {
        let new = OLD_LOCK
            .replace(
                "      \"sourceType\": \"github\",\n",
                "      \"ref\": \"v2\",\n      \"sourceType\": \"github\",\n",
            )
            .replace(
                "      \"computedHash\": \"old\"",
                "      \"skillPath\": \"a/SKILL.md\",\n      \"computedHash\": \"new\"",
            );
        let revision = Revision {
            name: "one".into(),
            reference: RefEdit::SetName("v2".into()),
            folder: Some("a".into()),
            hash: Some("new".into()),
            new_name: None,
        };
        let savers: [fn(&str) -> String; 5] = [
            str::to_owned,
            |text| text.replace('\n', "\r\n"),
            |text| text.replace("  ", "\t"),
            |text| format!("{UTF8_MARK}{text}"),
            |text| text.trim_end().to_owned(),
        ];
        for save in savers {
            let revised = apply(
                save(OLD_LOCK).as_bytes(),
                &[EntryEdit::Revise(revision.clone())],
            )
            .unwrap();
            assert_eq!(String::from_utf8_lossy(&revised), save(&new));

            let unpin = Revision {
                name: "one".into(),
                reference: RefEdit::Remove,
                ..Revision::default()
            };
            let without_ref = new.replace("      \"ref\": \"v2\",\n", "");
            let revised = apply(&revised, &[EntryEdit::Revise(unpin)]).unwrap();
            assert_eq!(String::from_utf8_lossy(&revised), save(&without_ref));
        }
    }

    #[test]
    fn a_renamed_entry_keeps_its_fields_and_takes_its_place_in_the_order() {
        let rename = Revision {
            name: "two".into(),
            new_name: Some("Zero".into()),
            ..Revision::default()
        };
        let edits = [EntryEdit::Revise(rename), EntryEdit::Remove("one".into())];
        let edited = apply(OLD_LOCK.as_bytes(), &edits).unwrap();
        let expected = r#"{
  "version": 1,
  "skills": {
    "Zero": {
      "source": "./two",
      "sourceType": "local"
    }
  }
}
"#;
        assert_eq!(String::from_utf8_lossy(&edited), expected);
        let emptied = apply(&edited, &[EntryEdit::Remove("Zero".into())]).unwrap();
        assert_eq!(emptied, b"{\n  \"version\": 1,\n  \"skills\": {}\n}\n");
    }
}
