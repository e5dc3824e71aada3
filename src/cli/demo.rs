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
use crate::model::{CommitId, Goal, Location, Request};
use crate::text;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

const HOST: &str = "git.example.com";
/// Marks a folder as a demo, which may then be opened again.
const GIT_CONFIG: &str = "demo.gitconfig";

#[derive(Deserialize)]
struct Story {
    commits: Vec<Commit>,
    /// The project as it was last installed.
    installed: BTreeMap<String, String>,
    /// What its author has written since.
    since: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Commit {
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
    let dir = &dunce::canonicalize(dir).doing("read", dir)?;
    let (project, remotes) = (dir.join("project"), dir.join("remotes"));
    let base = format!("{}/", disk::relative(&remotes, Path::new("")));
    session.location = Location {
        dir: project.clone(),
        root: Some(project.clone()),
    };
    session.settings.cache = Cache::at(dir.join("cache"));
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
            .hint("Give --dir a new or empty folder."));
    }

    let story: Story = crate::text::yaml::parse(include_str!("../../assets/demo.yaml"))
        .map_err(|invalid| Error::new(invalid.message))?;
    let tags = publish(story.commits, &remotes)?;
    let write = |files: &BTreeMap<String, String>| {
        files.iter().try_for_each(|(path, content)| {
            let path = project.join(path);
            disk::create_parent(&path)
                .and_then(|()| fs::write(&path, fill(content, &tags)).doing("write", &path))
        })
    };
    write(&story.installed)?;
    let engine = Engine::open(&session.location, session.store(observer), Recovery::Wait)?;
    let examined = Examiner::new(None, Detail::Verdict).examine(
        &engine,
        &Request::new(Goal::Install),
        drop,
    )?;
    let approved =
        approve(&examined, Approver::Policy).map_err(|mut refusals| refusals.swap_remove(0))?;
    engine.apply(approved, ApplyOptions::default())?;
    write(&story.since)?;
    disk::replace(
        &dir.join(GIT_CONFIG),
        Some(format!("[url {base:?}]\n\tinsteadOf = https://{HOST}/\n").as_bytes()),
    )?;
    Ok(session)
}

/// Gives the commit of each `repo@tag`.
fn publish(commits: Vec<Commit>, remotes: &Path) -> Result<BTreeMap<String, CommitId>> {
    let (mut tips, mut tags, mut contents) = (
        BTreeMap::new(),
        BTreeMap::new(),
        BTreeMap::<_, String>::new(),
    );
    for Commit {
        repo,
        days_ago,
        message,
        tag,
        mut files,
        edits,
    } in commits
    {
        for (path, pairs) in edits {
            let old = contents
                .get(&(repo.clone(), path.clone()))
                .cloned()
                .unwrap_or_default();
            files.insert(
                path,
                Some(
                    pairs
                        .iter()
                        .fold(old, |text, (old, new)| text.replace(old, new)),
                ),
            );
        }
        contents.extend(
            files.iter().filter_map(|(path, content)| {
                Some(((repo.clone(), path.clone()), content.clone()?))
            }),
        );
        let new_file = |(path, content): (String, Option<String>)| NewFile {
            executable: path.ends_with(".sh"),
            path,
            content: content.map(|text| fill(&text, &tags)),
        };
        let files: Vec<_> = files.into_iter().map(new_file).collect();
        let id = seed::commit(
            &remotes.join(format!("{repo}.git")),
            tips.get(&repo),
            text::now() - days_ago * 86_400,
            &message,
            tag.as_deref(),
            &files,
        )?;
        tags.extend(tag.map(|tag| (format!("{repo}@{tag}"), id.clone())));
        tips.insert(repo, id);
    }
    Ok(tags)
}

/// `<<repo@tag>>` becomes that commit's id, and any other `<<text>>` becomes tag characters.
fn fill(template: &str, tags: &BTreeMap<String, CommitId>) -> String {
    let hide = |text: &str| {
        text.chars()
            .filter_map(|c| char::from_u32(0xE0000 + c as u32))
            .collect()
    };
    let part = |part: &str| match part.split_once(">>") {
        Some((name, rest)) => {
            tags.get(name)
                .map_or_else(|| hide(name), CommitId::to_string)
                + rest
        }
        None => part.to_owned(),
    };
    template.split("<<").map(part).collect()
}
