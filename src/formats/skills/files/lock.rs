//! Reading `skills-lock.json`, and changing its entries in place.

use std::collections::HashSet;

use jsonc_parser::ast::ObjectProp;
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::kind::LockKind;
use super::source;
use super::source::SkillSource;
use crate::formats::skills::contents::hash::HashKind;
use crate::formats::skills::names;
use crate::formats::skills::names::{DEFINITION, FORMAT};
use crate::model::{CommitId, MAX_PACKAGES, PackageId, RepoId, Source};
use crate::text;
use crate::util::error::{Error, Result};
use crate::util::repo_path;

/// The [kind](Other::kind) of an entry with a fault.
const INVALID: &str = "invalid";

#[derive(Debug, Clone, Default)]
pub struct Lock {
    pub kind: LockKind,
    pub skills: Vec<Skill>,
    pub others: Vec<Other>,
}

/// An entry that comes from git.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Skill {
    pub name: String,
    pub lock: LockKind,
    pub line: usize,
    pub repo: RepoId,
    pub url: String,
    pub reference: SkillRef,
    /// Its folder in the repo. Older entries do not say.
    pub folder: Option<String>,
    pub hash: String,
    pub hash_kind: HashKind,
    /// The npm package that brought the skill. `npx skills` installs it again at the tip unless
    /// the `ref` is the one that the package asks for.
    pub via: Option<String>,
    /// See [`source::can_take_a_ref`].
    pub source_takes_a_ref: bool,
}

/// An entry's `ref`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SkillRef {
    None,
    Commit(CommitId),
    /// A tag or a branch: only the remote knows which.
    Name(String),
}

/// An entry that is not managed: it does not come from git, or cannot be used.
#[derive(Debug, Clone)]
pub struct Other {
    pub name: String,
    pub line: usize,
    pub kind: &'static str,
    /// Changes whenever its source or its hash does.
    pub content: String,
    /// Why it cannot be restored, though it may come from git.
    pub fault: Option<Error>,
}

impl SkillRef {
    /// `None` if the ref is invalid.
    fn parse(written: Option<&str>) -> Option<Self> {
        let Some(written) = written else {
            return Some(Self::None);
        };
        if written.starts_with('-') || written.contains(char::is_control) {
            return None;
        }
        match CommitId::parse(written) {
            Some(commit) if commit.is_full() => Some(Self::Commit(commit)),
            _ => Some(Self::Name(written.to_owned())),
        }
    }
}

impl Skill {
    pub fn id(&self) -> PackageId {
        names::package(&self.repo, &self.name)
    }

    /// Puts the entry's file and line before the message.
    pub fn locate(&self, error: Error) -> Error {
        error.at(self.lock.file_name(), self.line)
    }

    /// The tag or branch that it follows; `None` for the default branch.
    pub fn followed(&self) -> Option<&str> {
        match &self.reference {
            SkillRef::Name(name) => Some(name),
            SkillRef::None | SkillRef::Commit(_) => None,
        }
    }

    /// Why a commit in its `ref` would break `npx skills`, if it would.
    pub fn why_no_commit(&self) -> Option<String> {
        if let Some(package) = &self.via {
            return Some(format!("its `ref` is set by the npm package {package}"));
        }
        if !self.source_takes_a_ref {
            return Some("`npx skills` cannot restore a commit from that kind of URL".to_owned());
        }
        None
    }

    pub fn into_unusable(self, fault: Error) -> Other {
        Other {
            content: format!(
                "{} {:?} {:?} {}",
                self.url, self.reference, self.folder, self.hash
            ),
            fault: Some(self.locate(fault)),
            name: self.name,
            line: self.line,
            kind: INVALID,
        }
    }
}

impl Other {
    pub fn id(&self) -> PackageId {
        let source = Source::Other {
            kind: self.kind,
            name: self.name.as_str().into(),
        };
        PackageId::new(FORMAT, source)
    }
}

impl Lock {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_as(LockKind::Project, bytes)
    }

    pub fn parse_as(kind: LockKind, bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes);
        check_syntax(kind, &text)?;
        let parsed =
            jsonc_parser::parse_to_ast(&text, &CollectOptions::default(), &ParseOptions::default());
        let parsed = parsed.map_err(|error| not_json(kind, error.kind(), error.line_display()))?;
        let Some(ast::Value::Object(top)) = &parsed.value else {
            return Err(malformed(kind, "The lockfile must be a JSON object", 1));
        };
        let reader = LockReader {
            kind,
            source: &text,
            line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        };
        reader.lock(top)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let skills = self.skills.iter().map(|skill| skill.name.as_str());
        skills.chain(self.others.iter().map(|other| other.name.as_str()))
    }

    /// The entry that has the folder in which a skill of this name would be installed.
    pub fn owner_of_folder(&self, name: &str) -> Option<&str> {
        let folder = names::folder_name(name);
        self.names()
            .find(|other| names::folder_name(other) == folder)
    }

    pub fn skill(&self, package: &PackageId) -> Option<&Skill> {
        let name = package.name()?;
        self.skills
            .iter()
            .find(|skill| skill.name == name && Some(&skill.repo) == package.repo())
    }
}

/// Checks for strict JSON. The parser that keeps positions accepts more, and `skills` treats a file
/// that it cannot parse as empty.
fn check_syntax(kind: LockKind, text: &str) -> Result<()> {
    for (number, line) in (1..).zip(text.lines()) {
        if line.starts_with("<<<<<<<") {
            let error = Error::new("The lockfile has unresolved merge conflict markers");
            let hint = match kind {
                LockKind::Project => "Run `prosedeps install`, which merges the two sides.",
                LockKind::User => "Keep one side of each conflict.",
            };
            return Err(error.at(kind.file_name(), number).hint(hint));
        }
        // It could not be written back as it was.
        if line.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Error::new("The lockfile is not UTF-8")
                .at(kind.file_name(), number)
                .hint("Save it as UTF-8."));
        }
    }
    serde_json::from_str::<serde_json::Value>(text)
        .map(drop)
        .map_err(|error| not_json(kind, &error, error.line()))
}

pub(super) fn not_json(kind: LockKind, cause: impl std::fmt::Display, line: usize) -> Error {
    malformed(
        kind,
        format!("The lockfile is not valid JSON: {cause}"),
        line,
    )
}

pub(super) fn malformed(kind: LockKind, message: impl Into<String>, line: usize) -> Error {
    Error::new(message).at(kind.file_name(), line).hint(format!(
        "Fix line {line}, or restore the lockfile from git."
    ))
}

struct LockReader<'a> {
    kind: LockKind,
    source: &'a str,
    /// The byte offset of each newline.
    line_ends: Vec<usize>,
}

impl LockReader<'_> {
    fn line(&self, property: &ObjectProp<'_>) -> usize {
        self.line_ends
            .partition_point(|end| *end < property.range.start)
            + 1
    }

    fn lock(&self, top: &ast::Object<'_>) -> Result<Lock> {
        self.reject_duplicate_keys(top)?;
        let version = top
            .get("version")
            .ok_or_else(|| malformed(self.kind, "The lockfile has no `version`", 1))?;
        match &version.value {
            ast::Value::NumberLit(number) if number.value.parse() == Ok(self.kind.version()) => {}
            ast::Value::NumberLit(number) => {
                let message = format!(
                    "Unsupported lockfile version {}: only version {} can be read",
                    number.value,
                    self.kind.version()
                );
                return Err(Error::new(message)
                    .at(self.kind.file_name(), self.line(version))
                    .hint("Try a newer version of prosedeps."));
            }
            _ => {
                return Err(malformed(
                    self.kind,
                    "`version` must be a number",
                    self.line(version),
                ));
            }
        }
        let skills = top
            .get("skills")
            .ok_or_else(|| malformed(self.kind, "The lockfile has no `skills`", 1))?;
        let entries = &self.object(skills)?.properties;
        if entries.len() > MAX_PACKAGES {
            return Err(malformed(
                self.kind,
                format!("The lockfile has more than {MAX_PACKAGES} skills"),
                self.line(skills),
            ));
        }

        let mut lock = Lock {
            kind: self.kind,
            ..Lock::default()
        };
        for entry in entries {
            if let ast::Value::Object(fields) = &entry.value {
                self.reject_duplicate_keys(fields)?;
            }
            // A fault in one entry costs only that entry.
            if let Err(fault) = self.entry(entry, &mut lock) {
                lock.others.push(self.unusable(entry, INVALID, fault));
            }
        }
        Ok(lock)
    }

    fn unusable(&self, entry: &ObjectProp<'_>, kind: &'static str, fault: Error) -> Other {
        let text = &self.source[entry.range.start..entry.range.end];
        Other {
            name: entry.name.as_str().to_owned(),
            line: self.line(entry),
            kind,
            content: text.split_whitespace().collect(),
            fault: Some(fault),
        }
    }

    fn entry(&self, entry: &ObjectProp<'_>, lock: &mut Lock) -> Result<()> {
        let name = entry.name.as_str().to_owned();
        let line = self.line(entry);
        let fields = self.object(entry)?;
        let required = |key| {
            self.text(fields, key)?
                .ok_or_else(|| malformed(self.kind, format!("`{name}` has no `{key}`"), line))
        };

        let written = match self.text(fields, "sourceUrl")? {
            Some(url) => url,
            None => required("source")?,
        };
        let source = source::parse(required("sourceType")?, written);
        let (repo, url) = match source.map_err(|error| error.at(self.kind.file_name(), line))? {
            SkillSource::Git { repo, url } => (repo, url),
            SkillSource::NoHost => {
                let fault = Error::new(format!(
                    "`{name}` has no `sourceUrl`, so its host is unknown"
                ))
                .at(self.kind.file_name(), line)
                .hint("Add the URL of its repository to the entry, as `sourceUrl`.");
                lock.others
                    .push(self.unusable(entry, source::NO_URL, fault));
                return Ok(());
            }
            SkillSource::Other(kind) => {
                let content = format!("{written} {:?}", self.text(fields, self.kind.hash_key())?);
                lock.others.push(Other {
                    name,
                    line,
                    kind,
                    content,
                    fault: None,
                });
                return Ok(());
            }
        };
        let Some(reference) = SkillRef::parse(self.text(fields, "ref")?) else {
            return Err(malformed(
                self.kind,
                format!("`{name}` has an invalid `ref`"),
                line,
            ));
        };
        let mut folder = None;
        if let Some(skill_path) = self.text(fields, "skillPath")? {
            folder = folder_of(skill_path);
            if folder.is_none() {
                let message = format!("The `skillPath` of `{name}` points outside its repository");
                return Err(malformed(self.kind, message, line));
            }
        }
        let hash = self.text(fields, self.kind.hash_key())?.unwrap_or_default();
        let hash = hash.to_lowercase();
        lock.skills.push(Skill {
            name,
            lock: self.kind,
            line,
            repo,
            url,
            reference,
            folder,
            hash_kind: HashKind::of(&hash),
            hash,
            via: self.text(fields, "via")?.map(str::to_owned),
            source_takes_a_ref: source::can_take_a_ref(written),
        });
        Ok(())
    }

    fn object<'a>(&self, property: &'a ObjectProp<'a>) -> Result<&'a ast::Object<'a>> {
        let ast::Value::Object(object) = &property.value else {
            return Err(malformed(
                self.kind,
                format!("`{}` must be an object", property.name.as_str()),
                self.line(property),
            ));
        };
        self.reject_duplicate_keys(object)?;
        Ok(object)
    }

    /// A merge can leave a key twice, and readers differ on which counts.
    fn reject_duplicate_keys(&self, object: &ast::Object<'_>) -> Result<()> {
        let mut keys = HashSet::new();
        for property in &object.properties {
            let key = property.name.as_str();
            if !keys.insert(key) {
                return Err(malformed(
                    self.kind,
                    format!("Duplicate key `{key}`"),
                    self.line(property),
                ));
            }
        }
        Ok(())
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
            _ => Err(malformed(
                self.kind,
                format!("`{key}` must be a string"),
                self.line(field),
            )),
        }
    }
}

/// `None` if the path points outside the repo.
pub(super) fn folder_of(skill_path: &str) -> Option<String> {
    let path = repo_path::join("", &skill_path.replace('\\', "/"))?;
    let names_the_file = repo_path::file_name(&path).eq_ignore_ascii_case(DEFINITION);
    Some(if names_the_file {
        repo_path::parent(&path).to_owned()
    } else {
        path
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::skills::files::OLD_LOCK;

    #[test]
    fn a_fault_in_an_entry_costs_only_that_entry() {
        for (from, to, message) in [
            (
                "\"old\"",
                "7",
                "skills-lock.json:7: `computedHash` must be a string",
            ),
            (
                "\"note\"",
                "\"skillPath\": \"../SKILL.md\", \"note\"",
                "skills-lock.json:4: The `skillPath` of `one`",
            ),
            (
                "\"github\"",
                "\"gitlab\"",
                "skills-lock.json:4: `one` has no `sourceUrl`",
            ),
        ] {
            let lock = Lock::parse(OLD_LOCK.replace(from, to).as_bytes()).unwrap();
            let [one, two] = &lock.others[..] else {
                panic!("{lock:?}");
            };
            let fault = one.fault.as_ref().unwrap();
            assert!(fault.message.starts_with(message), "{fault}");
            assert_eq!(two.fault, None);
        }
    }

    #[test]
    fn each_fault_is_named_with_its_line() {
        for (from, to, message) in [
            (
                "\"version\": 1",
                "\"version\": 2",
                "skills-lock.json:2: Unsupported lockfile version 2",
            ),
            (
                "\"old\",",
                "\"old\"",
                "skills-lock.json:8: The lockfile is not valid JSON",
            ),
            (
                "    \"two\"",
                "<<<<<<< HEAD\n    \"two\"",
                "skills-lock.json:10: The lockfile has unresolved merge conflict",
            ),
            (
                "\"two\"",
                "\"one\"",
                "skills-lock.json:10: Duplicate key `one`",
            ),
            (
                "\"skills\"",
                "\"skill\"",
                "skills-lock.json:1: The lockfile has no `skills`",
            ),
            (
                OLD_LOCK,
                "",
                "skills-lock.json:1: The lockfile is not valid JSON",
            ),
        ] {
            let error = Lock::parse(OLD_LOCK.replace(from, to).as_bytes()).unwrap_err();
            assert!(error.message.starts_with(message), "{error}");
        }
    }
}
