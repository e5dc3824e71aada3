//! What lies between two commits of one package, and what of it is risky.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::diff::{self, Content};
use crate::{
    engine::Engine,
    error::{Kind, Result},
    examine::hidden,
    formats,
    git::{Commit, EntryKind, FileChange, Objects, Rev},
    model::{CommitId, Flag, FlagKind, Graph, PackageId},
    project::{ItemChange, Reach},
    text,
};

/// The hidden runs that are listed for one file; the diff draws them all.
const RUNS_PER_FILE: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    pub package: PackageId,
    pub from: Option<CommitId>,
    pub to: Option<CommitId>,
    /// What the project reaches depends on the commits of the package's requirers.
    requirers: u64,
}

impl Subject {
    pub fn new(graph: &Graph, package: &PackageId, from: Option<&CommitId>, to: Option<&CommitId>) -> Self {
        let mut hasher = DefaultHasher::new();
        for id in graph.ancestors([package]).into_iter().filter(|id| *id != package) {
            (id, graph.nodes.get(id).map(|node| &node.commit)).hash(&mut hasher);
        }
        Self { package: package.clone(), from: from.cloned(), to: to.cloned(), requirers: hasher.finish() }
    }

    pub fn movement(&self) -> String {
        super::summary::movement(self.from.as_ref(), self.to.as_ref())
    }
}

#[derive(Debug, Clone)]
pub struct FileReport {
    pub change: FileChange,
    /// The project reaches it, before or after.
    pub used: bool,
    /// It gave cause for a flag, so it is never folded away.
    pub flagged: bool,
    /// Lines added and removed; `None` for a binary or huge file.
    pub lines: Option<(usize, usize)>,
    pub interface: Vec<ItemChange>,
}

impl FileReport {
    pub fn status(&self) -> &'static str {
        match (&self.change.old, &self.change.new) {
            (None, _) => "added",
            (_, None) => "removed",
            (Some(old), Some(new)) if old.path != new.path => "renamed",
            _ => "modified",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Report {
    pub subject: Subject,
    /// The commit that the package would stand at.
    pub tip: Option<Commit>,
    /// Newest first. Empty for a new package.
    pub commits: Vec<Commit>,
    /// What the old pin has and the new one lacks.
    pub lost: Vec<Commit>,
    /// Those in use first.
    pub files: Vec<FileReport>,
    /// Nothing narrows down which of its files the project uses.
    pub all_in_use: bool,
    pub flags: Vec<Flag>,
}

impl Report {
    fn empty(subject: Subject) -> Self {
        Self {
            subject,
            tip: None,
            commits: Vec::new(),
            lost: Vec::new(),
            files: Vec::new(),
            all_in_use: true,
            flags: Vec::new(),
        }
    }

    pub fn unreadable(subject: Subject, why: &str) -> Self {
        Self {
            flags: vec![Flag::new(FlagKind::Unreadable, format!("Could not be examined: {why}"))],
            ..Self::empty(subject)
        }
    }

    pub fn of(engine: &Engine, graph: &Graph, subject: &Subject) -> Result<Self> {
        let (package, store, project) = (&subject.package, engine.store(), engine.project(subject.package.format));
        let mut base = Self::empty(subject.clone());
        let Some(repo) = package.repo() else { return Ok(base) };
        let locate = |id: &CommitId| store.locate(repo, &Rev::Commit(id.clone()));
        let to = subject.to.as_ref().map(locate).transpose()?;
        let from = match subject.from.as_ref().map(locate).transpose() {
            // Dropping a package risks nothing, even where it can no longer be read.
            Err(_) if to.is_none() => return Ok(base),
            Err(error) if error.kind == Kind::Absent => {
                base.flags.push(Flag::new(
                    FlagKind::Rewritten,
                    "History was rewritten: the remote no longer has the pinned commit",
                ));
                None
            }
            from => from?,
        };
        let reach = |commit: &Option<CommitId>| match commit {
            Some(commit) => project.reach(graph, package, commit, store),
            None => Ok(Reach { files: Some(Default::default()), ..Reach::default() }),
        };
        let (old, new) = (reach(&from)?, reach(&to)?);
        base.all_in_use = old.files.is_none() || new.files.is_none();

        store.read(repo, &from.iter().chain(&to).collect::<Vec<_>>(), |objects| {
            let mut report = base.clone();
            report.tip = to.as_ref().map(|to| objects.commit(to)).transpose()?;
            if let Some((from, to)) = from.as_ref().zip(to.as_ref()) {
                report.read_history(objects, from, to)?;
            }
            let changes = objects.changes(from.as_ref(), to.as_ref(), package.path())?;
            if to.is_some() {
                report.flags.extend(project.flags(package, &changes, objects)?);
            }
            for change in changes {
                report.read_file(objects, change, &old, &new)?;
            }
            report.files.sort_by_key(|file| !(file.used || file.flagged));
            Ok(report)
        })
    }

    fn read_history(&mut self, objects: &Objects, from: &CommitId, to: &CommitId) -> Result<()> {
        let path = self.subject.package.path();
        self.commits = objects.log(to, Some(from), path, usize::MAX)?;
        if !objects.is_ancestor(from, to)? {
            self.lost = objects.log(from, Some(to), path, usize::MAX)?;
            let (kind, what) = match objects.is_ancestor(to, from)? {
                true => (FlagKind::Downgrade, "A downgrade"),
                false => (FlagKind::Rewritten, "History was rewritten, or this is another branch"),
            };
            self.flags.push(Flag::new(kind, format!("{what}: {} lost", text::count(self.lost.len(), "commit"))));
        }
        Ok(())
    }

    fn read_file(&mut self, objects: &Objects, change: FileChange, old: &Reach, new: &Reach) -> Result<()> {
        let was_used = change.old.as_ref().is_some_and(|entry| old.holds(&entry.path));
        let is_used = change.new.as_ref().is_some_and(|entry| new.holds(&entry.path));
        let mut file = FileReport {
            change: change.clone(),
            used: was_used || is_used,
            flagged: false,
            lines: None,
            interface: Vec::new(),
        };
        let path = change.path();
        let mut flags = Vec::new();
        let mut flag = |kind, message: String| flags.push(Flag::new(kind, message));

        if let Some(gone) = change.old.as_ref().filter(|entry| was_used && new.missing.contains(&entry.path)) {
            let fate = if change.new.is_some() { format!("it was renamed to {path}") } else { "it was removed".into() };
            flag(FlagKind::FileGone, format!("{} is still referred to, but {fate}", gone.path));
        }
        if let Some(entry) = &change.new {
            let fresh = if change.old.as_ref().is_some_and(|old| old.kind == entry.kind) { "Changed" } else { "New" };
            match entry.kind {
                EntryKind::Executable if is_used => flag(FlagKind::Executable, format!("{fresh} executable: {path}")),
                EntryKind::Symlink if is_used => {
                    flag(FlagKind::Symlink, format!("{fresh} symlink: {path} → {}", objects.text(entry)?))
                }
                _ => {}
            }
            if hidden::find(path).iter().any(hidden::Run::is_dangerous)
                && change.old.as_ref().is_none_or(|old| old.path != path)
            {
                flag(FlagKind::HiddenCharacters, format!("Hidden characters in the name of {path}"));
            }
        }
        match diff::content(objects, &change)? {
            Content::Huge(summary) if is_used => {
                flag(FlagKind::Unreadable, format!("{path} was not examined: {summary}"))
            }
            Content::Huge(_) | Content::Binary(_) => {}
            Content::Text { old, new } => {
                file.lines = Some(diff::count(&old, &new));
                if file.used && change.old.is_some() && change.new.is_some() {
                    file.interface = formats::get(self.subject.package.format).interface_changes(path, &old, &new);
                }
                // An agent can be led to any file of a package, so the dangerous kinds count in all of them.
                let mut runs = new_hidden_runs(&old, &new);
                runs.retain(|run| run.is_dangerous() || is_used);
                runs.sort_by_key(|run| !run.is_dangerous());
                for run in runs.iter().take(RUNS_PER_FILE) {
                    let kind = if run.is_dangerous() { FlagKind::HiddenCharacters } else { FlagKind::ZeroWidth };
                    flag(kind, format!("Hidden characters in {path}:{}: {run}", run.line));
                }
            }
        }
        file.flagged = !flags.is_empty();
        self.flags.append(&mut flags);
        self.files.push(file);
        Ok(())
    }

    /// Runs `work` where the report's files can be read.
    pub fn read<T: Default>(&self, engine: &Engine, work: impl Fn(&Objects) -> Result<T>) -> Result<T> {
        let Some(repo) = self.subject.package.repo().filter(|_| !self.files.is_empty()) else {
            return Ok(T::default());
        };
        let ends = self.subject.from.iter().chain(&self.subject.to);
        engine.store().read(repo, &ends.filter(|end| engine.store().has(repo, end)).collect::<Vec<_>>(), work)
    }

    pub fn used(&self) -> impl Iterator<Item = &FileReport> {
        self.files.iter().filter(|file| file.used)
    }

    /// Lines added and removed, in all files.
    pub fn lines(&self) -> (usize, usize) {
        self.files.iter().filter_map(|file| file.lines).fold((0, 0), |sum, lines| (sum.0 + lines.0, sum.1 + lines.1))
    }

    /// How much of the change concerns this project, as a sentence.
    pub fn scope(&self) -> String {
        let verb = if self.subject.from.is_none() {
            "added"
        } else if self.subject.to.is_none() {
            "removed"
        } else {
            "changed"
        };
        let files = format!("{} {verb}", text::count(self.files.len(), "file"));
        match self.used().count() {
            _ if self.all_in_use || self.files.is_empty() || self.subject.to.is_none() => files,
            0 => format!("{files}; your project uses none of them"),
            used => format!("{files}; your project uses {used}"),
        }
    }
}

/// The hidden characters on lines that `old` did not have.
fn new_hidden_runs(old: &str, new: &str) -> Vec<hidden::Run> {
    let mut runs = hidden::find(new);
    if !runs.is_empty() {
        let (known, lines): (HashSet<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
        runs.retain(|run| lines.get(run.line - 1).is_none_or(|line| !known.contains(line)));
    }
    runs
}
