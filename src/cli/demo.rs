//! A sample project and its local git repos, made from `assets/demo.yaml`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use crate::engine::{ApplyOptions, Approver, Engine, Examiner, Recovery, Session, approve};
use crate::examine::Detail;
use crate::git::seed::NewFile;
use crate::git::{Cache, Observer, seed};
use crate::model::{CommitId, Goal, Location, Request, Scope};
use crate::text;
use crate::util::error::{Error, IoContext, Result};
use crate::util::{disk, platform};

const HOST: &str = "git.example.com";
/// Written last. It marks a directory as a complete demo, which can be opened again.
const GIT_CONFIG: &str = "demo.gitconfig";

/// The commit of each `repo@tag`.
type Tags = BTreeMap<String, CommitId>;

#[derive(Deserialize)]
struct Story {
    commits: Vec<StoryCommit>,
    /// The project as it was last installed.
    installed: BTreeMap<String, String>,
    /// What its author has written since.
    since: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct StoryCommit {
    repo: String,
    days_ago: i64,
    message: String,
    tag: Option<String>,
    /// `null` deletes a file.
    #[serde(default)]
    files: BTreeMap<String, Option<String>>,
    /// For each file, pairs of old and new text.
    #[serde(default)]
    edits: BTreeMap<String, Vec<(String, String)>>,
}

/// Makes the demo in `dir`, unless it is there already, and gives a session on its project.
pub fn open(dir: &Path, mut session: Session, observer: Arc<dyn Observer>) -> Result<Session> {
    fs::create_dir_all(dir).doing("create", dir)?;
    let dir = &platform::canonicalize(dir).doing("read", dir)?;
    let (project, remotes) = (dir.join("project"), dir.join("remotes"));
    let base = format!("{}/", disk::with_slashes(&remotes));
    session.location = Location {
        dir: project.clone(),
        root: Some(project.clone()),
        scope: Scope::Nearest,
        starts: None,
    };
    session.settings.cache = Cache::at(dir.join("cache"));
    session.settings.state_dir = dir.join("state");
    session.settings.offline = false;
    session
        .settings
        .git_config
        .push(format!("url.{base}.insteadOf=https://{HOST}/"));
    if dir.join(GIT_CONFIG).is_file() {
        return Ok(session);
    }
    if fs::read_dir(dir).doing("read", dir)?.next().is_some() {
        return Err(Error::new(format!("{} is not empty", dir.display()))
            .hint("Pass a new or empty directory to --dir."));
    }

    let story: Story = crate::text::yaml::parse(include_str!("../../assets/demo.yaml"))
        .map_err(|invalid| Error::new(invalid.message))?;
    let tags = publish(story.commits, &remotes)?;
    write_files(&project, &story.installed, &tags)?;
    install(&session, observer)?;
    write_files(&project, &story.since, &tags)?;
    let git_config = format!("[url {base:?}]\n\tinsteadOf = https://{HOST}/\n");
    disk::replace(&dir.join(GIT_CONFIG), Some(git_config.as_bytes()))?;
    Ok(session)
}

fn write_files(project: &Path, files: &BTreeMap<String, String>, tags: &Tags) -> Result<()> {
    for (path, template) in files {
        let path = project.join(path);
        disk::create_parent(&path)?;
        fs::write(&path, fill(template, tags)).doing("write", &path)?;
    }
    Ok(())
}

fn install(session: &Session, observer: Arc<dyn Observer>) -> Result<()> {
    let engine = Engine::open(&session.location, session.store(observer), Recovery::Wait)?;
    let request = Request::new(Goal::Install);
    let examined = Examiner::new(None, Detail::Verdict).examine(&engine, &request, drop)?;
    let approved =
        approve(&examined, Approver::Policy).map_err(|mut refusals| refusals.swap_remove(0))?;
    engine.apply(approved, ApplyOptions::default())?;
    Ok(())
}

/// A sample repo, as far as it has been committed.
#[derive(Default)]
struct SampleRepo {
    tip: Option<CommitId>,
    /// The latest text of each file, before [`fill`].
    templates: BTreeMap<String, String>,
}

/// Creates the bare repos in `remotes`.
fn publish(commits: Vec<StoryCommit>, remotes: &Path) -> Result<Tags> {
    const SECONDS_PER_DAY: i64 = 86_400;
    let mut repos: BTreeMap<String, SampleRepo> = BTreeMap::new();
    let mut tags = Tags::new();
    for commit in commits {
        let repo = repos.entry(commit.repo.clone()).or_default();
        let mut changed = commit.files;
        for (path, replacements) in commit.edits {
            let mut template = repo.templates.get(&path).cloned().unwrap_or_default();
            for (old, new) in &replacements {
                template = template.replace(old, new);
            }
            changed.insert(path, Some(template));
        }

        let mut files = Vec::new();
        for (path, template) in changed {
            if let Some(template) = &template {
                repo.templates.insert(path.clone(), template.clone());
            }
            files.push(NewFile {
                executable: path.ends_with(".sh"),
                path,
                content: template.map(|template| fill(&template, &tags)),
            });
        }
        let id = seed::commit(
            &remotes.join(format!("{}.git", commit.repo)),
            repo.tip.as_ref(),
            text::now() - commit.days_ago * SECONDS_PER_DAY,
            &commit.message,
            commit.tag.as_deref(),
            &files,
        )?;
        if let Some(tag) = &commit.tag {
            tags.insert(format!("{}@{tag}", commit.repo), id.clone());
        }
        repo.tip = Some(id);
    }
    Ok(tags)
}

/// Replaces `<<repo@tag>>` with that commit's id, and any other `<<text>>` with invisible text.
fn fill(template: &str, tags: &Tags) -> String {
    let mut filled = String::new();
    for part in template.split("<<") {
        let Some((placeholder, rest)) = part.split_once(">>") else {
            filled += part;
            continue;
        };
        match tags.get(placeholder) {
            Some(commit) => filled += commit.as_str(),
            None => filled += &as_unicode_tags(placeholder),
        }
        filled += rest;
    }
    filled
}

fn as_unicode_tags(text: &str) -> String {
    text.chars()
        .filter_map(|c| char::from_u32(0xE0000 + c as u32))
        .collect()
}
