//! Reading `skills-lock.json`, and changing its entries in place.

use std::collections::{BTreeMap, HashSet};

use jsonc_parser::ast::ObjectProp;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::source;
use super::source::Origin;
use crate::formats::skills::names;
use crate::formats::skills::names::{DEFINITION, FORMAT, LOCK};
use crate::model::{CommitId, MAX_PACKAGES, PackageId, RepoId, Source};
use crate::text;
use crate::util::error::{Error, Result};
use crate::util::repo_path;

const VERSION: f64 = 1.0;
const UTF8_MARK: &str = "\u{feff}";
/// The order in which `skills` writes an entry's keys.
const KEY_ORDER: [&str; 6] = [
    "source",
    "sourceUrl",
    "ref",
    "sourceType",
    "skillPath",
    "computedHash",
];

#[derive(Debug, Clone, Default)]
pub struct Lock {
    pub skills: Vec<Skill>,
    pub others: Vec<Other>,
}

/// An entry that comes from git.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Skill {
    pub name: String,
    pub line: usize,
    pub repo: RepoId,
    pub url: String,
    pub reference: Reference,
    /// Its folder in the repo. Older entries do not say.
    pub folder: Option<String>,
    pub hash: String,
}

/// An entry's `ref`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Reference {
    None,
    Commit(CommitId),
    /// A tag or a branch: only the remote can tell.
    Name(String),
}

/// An entry that does not come from git.
#[derive(Debug, Clone)]
pub struct Other {
    pub name: String,
    pub line: usize,
    pub kind: &'static str,
    /// Its source and its hash.
    pub content: String,
}

impl Skill {
    pub fn id(&self) -> PackageId {
        names::package(&self.repo, &self.name)
    }

    /// The tag or branch that it follows; `None` for the default branch.
    pub fn followed(&self) -> Option<&str> {
        match &self.reference {
            Reference::Name(name) => Some(name),
            Reference::None | Reference::Commit(_) => None,
        }
    }

    /// Whether both entries say the same, wherever they stand.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        *self
            == Self {
                line: self.line,
                ..other.clone()
            }
    }
}

impl Other {
    pub fn id(&self) -> PackageId {
        PackageId {
            format: FORMAT,
            source: Source::Other {
                kind: self.kind,
                name: self.name.as_str().into(),
            },
        }
    }
}

impl Lock {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes);
        check_syntax(&text)?;
        let parsed =
            jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &ParseOptions::default());
        let parsed = parsed.map_err(|error| not_json(error.kind(), error.line_display()))?;
        let Some(ast::Value::Object(top)) = &parsed.value else {
            return Err(malformed("The lock is no object", 1));
        };
        Reader {
            line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        }
        .lock(top)
    }

    pub fn skill(&self, package: &PackageId) -> Option<&Skill> {
        let name = package.name()?;
        self.skills
            .iter()
            .find(|skill| skill.name == name && Some(&skill.repo) == package.repo())
    }
}

/// The parser that keeps positions is lenient, and `skills` is not: it takes what it cannot read for an empty lock.
fn check_syntax(text: &str) -> Result<()> {
    for (number, line) in (1..).zip(text.lines()) {
        if line.starts_with("<<<<<<<") {
            let error = Error::new("The lock holds the markers of a git merge").at(LOCK, number);
            return Err(error.hint("Keep one side of each conflict, then run `prosedeps install`."));
        }
        // It could not be written back as it was.
        if line.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Error::new("The lock is not UTF-8")
                .at(LOCK, number)
                .hint("Save it as UTF-8."));
        }
    }
    serde_json::from_str::<serde_json::Value>(text)
        .map(drop)
        .map_err(|error| not_json(&error, error.line()))
}

fn not_json(cause: impl std::fmt::Display, line: usize) -> Error {
    malformed(format!("The lock is not valid JSON: {cause}"), line)
}

fn malformed(message: impl Into<String>, line: usize) -> Error {
    Error::new(message)
        .at(LOCK, line)
        .hint("Mend the lock, or restore it from git.")
}

struct Reader {
    line_ends: Vec<usize>,
}

impl Reader {
    fn line(&self, property: &ObjectProp<'_>) -> usize {
        self.line_ends
            .partition_point(|end| *end < property.range.start)
            + 1
    }

    fn lock(&self, top: &ast::Object<'_>) -> Result<Lock> {
        self.refuse_repeats(top)?;
        let version = top
            .get("version")
            .ok_or_else(|| malformed("The lock has no `version`", 1))?;
        match &version.value {
            ast::Value::NumberLit(number) if number.value.parse() == Ok(VERSION) => {}
            ast::Value::NumberLit(number) => {
                let message = format!(
                    "The lock has version {}, and only {VERSION} is known",
                    number.value
                );
                return Err(Error::new(message)
                    .at(LOCK, self.line(version))
                    .hint("A later prosedeps may read it."));
            }
            _ => return Err(malformed("`version` is no number", self.line(version))),
        }
        let skills = top
            .get("skills")
            .ok_or_else(|| malformed("The lock has no `skills`", 1))?;
        let entries = &self.object(skills)?.properties;
        if entries.len() > MAX_PACKAGES {
            return Err(malformed(
                format!("The lock has more than {MAX_PACKAGES} skills"),
                self.line(skills),
            ));
        }

        let mut lock = Lock::default();
        let mut folders = BTreeMap::new();
        for entry in entries {
            let name = entry.name.as_str();
            if let Some(other) = folders.insert(names::folder_name(name), name) {
                return Err(malformed(
                    format!("`{other}` and `{name}` are installed in one folder"),
                    self.line(entry),
                ));
            }
            self.entry(entry, &mut lock)?;
        }
        Ok(lock)
    }

    fn entry(&self, entry: &ObjectProp<'_>, lock: &mut Lock) -> Result<()> {
        let name = entry.name.as_str().to_owned();
        let line = self.line(entry);
        let fields = self.object(entry)?;
        let required = |key| {
            self.text(fields, key)?
                .ok_or_else(|| malformed(format!("`{name}` has no `{key}`"), line))
        };

        let written = self
            .text(fields, "sourceUrl")?
            .map_or_else(|| required("source"), Ok)?;
        let (repo, url) = match source::origin(required("sourceType")?, written)
            .map_err(|error| error.at(LOCK, line))?
        {
            Origin::Git { repo, url } => (repo, url),
            Origin::Other(kind) => {
                let content = format!("{written} {:?}", self.text(fields, "computedHash")?);
                lock.others.push(Other {
                    name,
                    line,
                    kind,
                    content,
                });
                return Ok(());
            }
        };
        let reference = match self.text(fields, "ref")? {
            None => Reference::None,
            Some(written) => reference(written)
                .ok_or_else(|| malformed(format!("`{name}` has a bad `ref`"), line))?,
        };
        let outside = || {
            malformed(
                format!("The `skillPath` of `{name}` leaves its repository"),
                line,
            )
        };
        let folder = self
            .text(fields, "skillPath")?
            .map(|path| folder_of(path).ok_or_else(outside))
            .transpose()?;
        let hash = self
            .text(fields, "computedHash")?
            .unwrap_or_default()
            .to_lowercase();
        lock.skills.push(Skill {
            name,
            line,
            repo,
            url,
            reference,
            folder,
            hash,
        });
        Ok(())
    }

    fn object<'a>(&self, property: &'a ObjectProp<'a>) -> Result<&'a ast::Object<'a>> {
        let ast::Value::Object(object) = &property.value else {
            return Err(malformed(
                format!("`{}` is no object", property.name.as_str()),
                self.line(property),
            ));
        };
        self.refuse_repeats(object)?;
        Ok(object)
    }

    /// A merge can leave a key twice, and readers differ on which counts.
    fn refuse_repeats(&self, object: &ast::Object<'_>) -> Result<()> {
        let mut keys = HashSet::new();
        match object
            .properties
            .iter()
            .find(|property| !keys.insert(property.name.as_str()))
        {
            Some(again) => Err(malformed(
                format!("`{}` stands twice", again.name.as_str()),
                self.line(again),
            )),
            None => Ok(()),
        }
    }

    /// `None` also for null and for an empty string.
    fn text<'a>(&self, fields: &'a ast::Object<'a>, key: &str) -> Result<Option<&'a str>> {
        let Some(field) = fields.get(key) else {
            return Ok(None);
        };
        match &field.value {
            ast::Value::StringLit(text) => {
                Ok(Some(text.value.trim()).filter(|text| !text.is_empty()))
            }
            ast::Value::NullKeyword(_) => Ok(None),
            _ => Err(malformed(format!("`{key}` is no string"), self.line(field))),
        }
    }
}

fn reference(written: &str) -> Option<Reference> {
    if let Some(commit) = CommitId::parse(written).filter(CommitId::is_full) {
        return Some(Reference::Commit(commit));
    }
    let is_malformed = written.starts_with('-') || written.contains(char::is_control);
    (!is_malformed).then(|| Reference::Name(written.to_owned()))
}

fn folder_of(skill_path: &str) -> Option<String> {
    let path = repo_path::join("", &skill_path.replace('\\', "/"))?;
    let names_the_file = repo_path::file_name(&path).eq_ignore_ascii_case(DEFINITION);
    Some(if names_the_file {
        repo_path::parent(&path).to_owned()
    } else {
        path
    })
}

/// What is to change in one entry. `None` leaves a field as it is.
#[derive(Debug, Clone, Default)]
pub struct Revision {
    pub name: String,
    pub reference: Option<String>,
    pub folder: Option<String>,
    pub hash: Option<String>,
}

/// The lock with those fields changed, and every other byte as it was. A lock in UTF-16, which `skills` cannot read,
/// becomes UTF-8.
pub fn revise(bytes: &[u8], revisions: &[Revision]) -> Result<Vec<u8>> {
    if revisions.is_empty() {
        return Ok(bytes.to_vec());
    }
    let root = CstRootNode::parse(&text::decode(bytes), &ParseOptions::default());
    let root = root.map_err(|error| not_json(error.kind(), error.line_display()))?;
    for revision in revisions {
        let entry = root
            .object_value()
            .and_then(|top| top.object_value("skills")?.object_value(&revision.name));
        let entry =
            entry.ok_or_else(|| malformed(format!("The lock has no `{}`", revision.name), 1))?;
        let skill_path = revision
            .folder
            .as_ref()
            .and_then(|folder| repo_path::join(folder, DEFINITION));
        for (key, value) in [
            ("ref", &revision.reference),
            ("skillPath", &skill_path),
            ("computedHash", &revision.hash),
        ] {
            if let Some(value) = value {
                set(&entry, key, value);
            }
        }
    }
    let mark = if bytes.starts_with(UTF8_MARK.as_bytes()) {
        UTF8_MARK
    } else {
        ""
    };
    Ok(format!("{mark}{root}").into_bytes())
}

fn set(entry: &CstObject, key: &str, value: &str) {
    let value = CstInputValue::String(value.to_owned());
    if let Some(field) = entry.get(key) {
        return field.set_value(value);
    }
    let earlier_keys = KEY_ORDER.iter().take_while(|earlier| **earlier != key);
    let last_earlier = earlier_keys
        .filter_map(|earlier| entry.get(earlier))
        .map(|field| field.property_index())
        .max();
    entry.insert(last_earlier.map_or(0, |index| index + 1), key, value);
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = r#"{
  "version": 1,
  "skills": {
    "one": {
      "source": "acme/skills",
      "sourceType": "github",
      "computedHash": "old",
      "note": [1.50, "\u00e9"]
    },
    "two": {"source": "./two", "sourceType": "local"}
  }
}
"#;

    #[test]
    fn a_revision_keeps_every_other_byte_however_the_lock_was_saved() {
        let new = OLD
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
            reference: Some("v2".into()),
            folder: Some("a".into()),
            hash: Some("new".into()),
        };
        let savers: [fn(&str) -> String; 5] = [
            str::to_owned,
            |text| text.replace('\n', "\r\n"),
            |text| text.replace("  ", "\t"),
            |text| format!("{UTF8_MARK}{text}"),
            |text| text.trim_end().to_owned(),
        ];
        for save in savers {
            let revised = revise(save(OLD).as_bytes(), std::slice::from_ref(&revision)).unwrap();
            assert_eq!(String::from_utf8(revised).unwrap(), save(&new));
        }
    }

    #[test]
    fn each_fault_is_named_with_its_line() {
        for (from, to, message) in [
            (
                "\"version\": 1",
                "\"version\": 2",
                "skills-lock.json:2: The lock has version 2",
            ),
            (
                "\"old\",",
                "\"old\"",
                "skills-lock.json:8: The lock is not valid JSON",
            ),
            (
                "    \"two\"",
                "<<<<<<< HEAD\n    \"two\"",
                "skills-lock.json:10: The lock holds the markers",
            ),
            (
                "\"two\"",
                "\"one\"",
                "skills-lock.json:10: `one` stands twice",
            ),
            (
                "\"two\"",
                "\"One\"",
                "skills-lock.json:10: `one` and `One` are installed in one folder",
            ),
            (
                "\"old\"",
                "7",
                "skills-lock.json:7: `computedHash` is no string",
            ),
            (
                "\"note\"",
                "\"skillPath\": \"../SKILL.md\", \"note\"",
                "skills-lock.json:4: The `skillPath` of `one`",
            ),
            (
                "\"skills\"",
                "\"skill\"",
                "skills-lock.json:1: The lock has no `skills`",
            ),
            (OLD, "", "skills-lock.json:1: The lock is not valid JSON"),
        ] {
            let error = Lock::parse(OLD.replace(from, to).as_bytes()).unwrap_err();
            assert!(error.message.starts_with(message), "{error}");
        }
    }
}
