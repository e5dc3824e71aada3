//! Ties deployed files to the pinned commit. The lock's hashes alone prove nothing: whoever edits a file can edit
//! its hash too.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Root;
use crate::audit::{Finding, shortened};
use crate::formats::apm::contents::{copy, deliver, hash};
use crate::formats::apm::install::installed;
use crate::formats::apm::{LockEntry, MANIFEST};
use crate::git::{Entry, Objects};
use crate::model::CommitId;
use crate::text;
use crate::util::error::Result;
use crate::util::repo_path::file_name;
use crate::util::{disk, repo_path};

/// How many of the files that could not be tied are named.
const MOST_NAMED: usize = 5;

/// The folders into which apm copies a file as it is, and the ending that the file has in a package.
const COPIED: [(&str, &str); 6] = [
    (".github/instructions", ".instructions.md"),
    (".github/prompts", ".prompt.md"),
    (".github/agents", ".agent.md"),
    (".claude/agents", ".agent.md"),
    (".cursor/agents", ".agent.md"),
    (".opencode/agents", ".agent.md"),
];

/// A Markdown link as apm finds one. It rewrites those that lead to another file of the package.
static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([^\]]+)\]\(([^)]+)\)").expect("the pattern is valid"));

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provenance {
    /// apm copies such a file, and the commit has other content for it, or none.
    Foreign,
    /// apm converts or generates such a file.
    Unknown,
    Pinned,
}

/// By the name of the deployed file.
pub type Verdicts = BTreeMap<String, Provenance>;

/// What is known of a deployed file.
enum Evidence<'a> {
    Content(Vec<u8>),
    /// The file is not there, or is not the recorded one, which other checks report.
    Hash(&'a str),
}

/// `files` are those at `package` in the commit.
pub fn trace(
    root: &Root<'_>,
    entry: &LockEntry,
    objects: &Objects,
    commit: &CommitId,
    package: &str,
    files: &[Entry],
) -> Result<Verdicts> {
    let deployed = &entry.deployed;
    let mut names: BTreeSet<String> = deployed.hashes.keys().cloned().collect();
    for listed in deployed
        .files
        .iter()
        .filter(|name| !deployed.hashes.contains_key(*name))
    {
        names.extend(installed::files_under(&root.deploy_dir, listed)?);
    }
    names.retain(|name| hash::is_content(name));
    if names.is_empty() {
        return Ok(Verdicts::new());
    }

    let followed = copy::following_links(objects, commit, files)?;
    let sources = Sources::of(&followed, package);
    let listed: BTreeSet<_> = deployed
        .files
        .iter()
        .chain(deployed.hashes.keys())
        .collect();
    let mut verdicts = Verdicts::new();
    for name in names {
        let path = installed::own_path(&root.deploy_dir, &name)
            .filter(|path| path.is_file() && !path.is_symlink());
        let content = path.map(|path| disk::content(&path)).transpose()?;
        let evidence = match (content, deployed.hashes.get(&name)) {
            (Some(bytes), Some(recorded)) if hash::is_of_file(recorded, &bytes) => {
                Evidence::Content(bytes)
            }
            (_, Some(recorded)) => Evidence::Hash(recorded),
            (Some(bytes), None) => Evidence::Content(bytes),
            (None, None) => continue,
        };
        let (candidates, otherwise) = sources.find(&name);
        // A file that somebody has put into a deployed folder does not claim to come from the package.
        let mut verdict = if candidates.is_empty() && !listed.contains(&name) {
            Provenance::Unknown
        } else {
            otherwise
        };
        for source in candidates {
            verdict = verdict.max(compare(source, &objects.bytes(source)?, &evidence));
            if verdict == Provenance::Pinned {
                break;
            }
        }
        verdicts.insert(name, verdict);
    }
    Ok(verdicts)
}

/// The files of a package, by the names under which apm may deploy them.
#[derive(Default)]
struct Sources<'a> {
    /// By the path in a skill: the name of that skill's folder, and the file.
    in_skills: HashMap<&'a str, Vec<(&'a str, &'a Entry)>>,
    skill_names: BTreeSet<&'a str>,
    /// By the path in the package, which may itself be a skill.
    in_package: HashMap<&'a str, &'a Entry>,
    by_name: HashMap<&'a str, Vec<&'a Entry>>,
}

impl<'a> Sources<'a> {
    fn of(files: &'a [Entry], package: &str) -> Self {
        let skills: BTreeSet<_> = files
            .iter()
            .filter_map(|file| deliver::skill_folder(&file.path))
            .collect();
        let mut sources = Self::default();
        sources
            .skill_names
            .extend(skills.iter().map(|folder| file_name(folder)));
        for file in files.iter().filter(|file| file.is_file()) {
            sources.in_package.insert(file.path_in(package), file);
            sources
                .by_name
                .entry(file_name(&file.path))
                .or_default()
                .push(file);
            let folders = file
                .path
                .match_indices('/')
                .map(|(end, _)| &file.path[..end]);
            for folder in folders.filter(|folder| skills.contains(folder)) {
                sources
                    .in_skills
                    .entry(file.path_in(folder))
                    .or_default()
                    .push((file_name(folder), file));
            }
        }
        sources
    }

    /// The files that `name` may be a copy of, and the verdict if it is a copy of none.
    fn find(&self, name: &str) -> (Vec<&'a Entry>, Provenance) {
        let in_a_skill = name
            .split_once("/skills/")
            .and_then(|(_, below)| below.split_once('/'));
        if let Some((skill, inner)) = in_a_skill {
            return self.find_in_skill(skill, inner);
        }
        let named = |name: &str| self.by_name.get(name).cloned().unwrap_or_default();
        let own_name = file_name(name);
        if let Some((_, ending)) = COPIED
            .iter()
            .find(|(folder, _)| repo_path::below(name, folder).is_some())
        {
            let stem = own_name
                .strip_suffix(ending)
                .or(own_name.strip_suffix(".md"))
                .unwrap_or(own_name);
            let candidates = [
                named(&format!("{stem}{ending}")),
                named(&format!("{stem}.md")),
            ]
            .concat();
            // Older versions of apm made an agent of a skill.
            let otherwise = if candidates.is_empty() {
                Provenance::Unknown
            } else {
                Provenance::Foreign
            };
            return (candidates, otherwise);
        }
        // apm rewrites the JSON that declares a hook, and copies the scripts.
        let is_script =
            name.contains("/hooks/") && !matches!(&*repo_path::ending(name), "json" | "hook");
        let is_copied = is_script || name.contains("/extensions/");
        (
            named(own_name),
            if is_copied {
                Provenance::Foreign
            } else {
                Provenance::Unknown
            },
        )
    }

    fn find_in_skill(&self, skill: &str, inner: &str) -> (Vec<&'a Entry>, Provenance) {
        // apm may deploy a skill under another name than that of its folder.
        let keeps_its_name = self.skill_names.contains(skill);
        let in_skills = self.in_skills.get(inner).into_iter().flatten();
        let fitting = in_skills
            .filter(|(folder, _)| !keeps_its_name || *folder == skill)
            .map(|(_, file)| *file);
        let candidates = fitting.chain(self.in_package.get(inner).copied()).collect();
        let may_be_generated = [MANIFEST, ".claude-plugin/plugin.json"].contains(&inner)
            || repo_path::below(inner, ".apm").is_some();
        (
            candidates,
            if may_be_generated {
                Provenance::Unknown
            } else {
                Provenance::Foreign
            },
        )
    }
}

fn compare(source: &Entry, blob: &[u8], evidence: &Evidence<'_>) -> Provenance {
    let is_markdown = repo_path::ending(&source.path) == "md";
    match evidence {
        Evidence::Content(bytes) if copy::is_checkout_of(blob, bytes) || blob == bytes => {
            Provenance::Pinned
        }
        Evidence::Content(bytes)
            if is_markdown && without_folders(blob) == without_folders(bytes) =>
        {
            Provenance::Pinned
        }
        Evidence::Content(_) => Provenance::Foreign,
        Evidence::Hash(recorded)
            if hash::is_of_file(recorded, blob) || copy::lfs_hash(blob) == Some(recorded) =>
        {
            Provenance::Pinned
        }
        Evidence::Hash(_)
            if copy::has_id_keyword(blob) || (is_markdown && has_local_link(blob)) =>
        {
            Provenance::Unknown
        }
        Evidence::Hash(_) => Provenance::Foreign,
    }
}

/// Whether the target of a link is a relative path, and nothing more.
fn is_local(target: &str) -> bool {
    !target.contains([':', '\n']) && !target.starts_with(['/', '#'])
}

fn has_local_link(markdown: &[u8]) -> bool {
    LINK.captures_iter(&text::decode(markdown))
        .any(|link| is_local(&link[2]))
}

/// The text, with only the file's name left of each link to a file.
fn without_folders(markdown: &[u8]) -> String {
    let shorten = |link: &Captures<'_>| {
        let target = &link[2];
        let is_a_path =
            is_local(target) && !repo_path::parent(target).contains(char::is_whitespace);
        format!(
            "[{}]({})",
            &link[1],
            if is_a_path { file_name(target) } else { target }
        )
    };
    LINK.replace_all(&text::decode(markdown).replace("\r\n", "\n"), shorten)
        .into_owned()
}

/// `verdicts` has those of each entry of the lock, in its order.
pub fn findings(root: &Root<'_>, verdicts: &[Verdicts]) -> Vec<Finding> {
    // Of two sources that deploy one name, apm takes the last, and records the file for both.
    let all = verdicts.iter().flatten();
    let pinned: BTreeSet<_> = all
        .filter(|(_, verdict)| **verdict == Provenance::Pinned)
        .map(|(name, _)| name)
        .collect();
    let outside_git = root
        .lock
        .packages
        .iter()
        .filter(|entry| entry.source().is_none());
    let own = outside_git
        .map(|entry| &entry.deployed)
        .chain([&root.lock.local]);
    let own: BTreeSet<_> = own.flat_map(|deployed| deployed.hashes.keys()).collect();

    let mut findings = Vec::new();
    for (entry, verdicts) in root.lock.packages.iter().zip(verdicts) {
        let id = entry.origin.id();
        let mut foreign = Vec::new();
        let mut unknown = Vec::new();
        for (name, verdict) in verdicts.iter().filter(|(name, _)| !pinned.contains(name)) {
            if *verdict == Provenance::Unknown || own.contains(name) {
                unknown.push(name.clone());
                continue;
            }
            let place = root
                .audit
                .at(&root.deploy_dir.join(name), 1)
                .about(id.clone());
            let fix = "Restore the file and the lock from git, or run `prosedeps install --force`.";
            foreign.push(place.fail(
                format!("The deployed file is not what the pinned commit of {id} has"),
                fix,
            ));
        }
        findings.extend(shortened(foreign));
        if !unknown.is_empty() {
            let files = text::count(verdicts.len(), "deployed file");
            let message = format!(
                "{} of {files} of {id} could not be tied to its pin",
                unknown.len()
            );
            let fix =
                "apm converts or generates such files, so only `apm audit --ci` can check them.";
            findings.push(
                root.pin(entry)
                    .warn(message, fix)
                    .details(unknown.into_iter().take(MOST_NAMED)),
            );
        }
    }
    findings
}
