//! A list to pick from: a package's commits, or its contracts.

use ratatui::{layout::Rect, text::Line};

use super::{
    detail,
    view::theme::{self, span},
};
use crate::{
    engine::Row,
    error::Result,
    formats,
    git::{Commit, Store},
    model::{CommitId, Decision, PackageId},
};

/// Older commits are offered only where a tag or a requirer names them.
const MOST_COMMITS: usize = 5_000;

/// A place in a list, and the part of the list that is on the screen.
#[derive(Default)]
pub struct Cursor {
    pub at: usize,
    offset: usize,
    pub area: Rect,
}

impl Cursor {
    pub fn step(&mut self, by: isize, count: usize) {
        self.at = self.at.saturating_add_signed(by).min(count.saturating_sub(1));
    }

    pub fn click(&mut self, row: u16, count: usize) {
        self.at = Some(self.offset + usize::from(row - self.area.y)).filter(|at| *at < count).unwrap_or(self.at);
    }

    /// Each index that fits in `area`, with its row.
    pub fn window(&mut self, area: Rect, count: usize) -> impl Iterator<Item = (usize, Rect)> + use<> {
        let height = usize::from(area.height);
        self.area = area;
        self.offset =
            self.offset.min(count.saturating_sub(height)).min(self.at).max((self.at + 1).saturating_sub(height));
        (self.offset..count).zip(area.rows())
    }
}

#[derive(Clone)]
pub enum Pick {
    Commit(Decision),
    File(String),
}

pub struct Item {
    pub line: Line<'static>,
    pub pick: Pick,
    /// The list opens on it.
    pub preselected: bool,
}

pub struct Picker {
    pub package: PackageId,
    /// `None` while they load.
    pub items: Option<Vec<Item>>,
    pub query: String,
    /// The indices that the query leaves.
    pub shown: Vec<usize>,
    pub cursor: Cursor,
}

impl Picker {
    pub fn new(package: PackageId) -> Self {
        Self { package, items: None, query: String::new(), shown: Vec::new(), cursor: Cursor::default() }
    }

    pub fn fill(&mut self, items: Vec<Item>) {
        self.items = Some(items);
        self.filter(self.query.clone());
    }

    pub fn filter(&mut self, query: String) {
        let (items, wanted) = (self.items.as_deref().unwrap_or_default(), query.to_lowercase());
        self.shown =
            (0..items.len()).filter(|at| items[*at].line.to_string().to_lowercase().contains(&wanted)).collect();
        self.cursor.at = self.shown.iter().position(|at| query.is_empty() && items[*at].preselected).unwrap_or(0);
        self.query = query;
    }

    pub fn item(&self, shown: usize) -> Option<&Item> {
        self.items.as_ref()?.get(*self.shown.get(shown)?)
    }

    pub fn pick(&self) -> Option<&Pick> {
        self.item(self.cursor.at).map(|item| &item.pick)
    }
}

/// A conflict's candidates, then the log with its tags, newest first. Runs git.
pub fn commits(store: &Store, row: &Row) -> Result<Vec<Item>> {
    let (Some(repo), Some(tip)) = (row.package().repo(), row.change.proposed.as_ref().or(row.change.from.as_ref()))
    else {
        return Ok(Vec::new());
    };
    // Without the tags the log is still worth having.
    let tags = store.tags(repo).unwrap_or_default();
    let candidates = row.conflict.as_ref().map_or(&[][..], |conflict| &conflict.candidates);
    let named = candidates
        .iter()
        .map(|one| &one.commit)
        .chain(tags.iter().map(|(_, commit)| commit))
        .chain(&row.change.from)
        .chain([tip]);
    let mut log = store.read(repo, &[tip], |objects| objects.log(tip, None, row.package().path(), MOST_COMMITS))?;
    for id in named.filter(|id| id.is_full()) {
        if !log.iter().any(|commit| commit.id == *id) && store.has(repo, id) {
            log.push(store.read(repo, &[id], |objects| objects.commit(id))?);
        }
    }
    let is_candidate = |id: &CommitId| candidates.iter().any(|one| one.commit == *id);
    log.sort_by_key(|commit| (!is_candidate(&commit.id), std::cmp::Reverse(commit.time)));

    let item = |commit: &Commit| {
        let own_tags: Vec<_> = tags.iter().filter(|(_, id)| *id == commit.id).map(|(tag, _)| tag.clone()).collect();
        let mut marks: Vec<_> =
            candidates.iter().filter(|one| one.commit == commit.id).map(|one| one.by.short()).collect();
        marks.extend(row.change.from.iter().filter(|pin| pin.same(&commit.id)).map(|_| "pinned".to_owned()));
        marks.extend(own_tags.iter().cloned());
        let mut spans = detail::commit(commit);
        spans.splice(2..2, (!marks.is_empty()).then(|| span(format!("({}) ", marks.join(", ")), theme::ACCENT)));
        let pick = Pick::Commit(Decision::Take { commit: commit.id.clone(), tag: own_tags.last().cloned() });
        Item { line: spans.into(), pick, preselected: row.change.target() == Some(&commit.id) }
    };
    Ok(log.iter().map(item).collect())
}

/// The package's contracts at `commit`; for APM, its Markdown files. Runs git.
pub fn contracts(store: &Store, package: &PackageId, commit: &CommitId) -> Result<Vec<Item>> {
    let Some(repo) = package.repo() else { return Ok(Vec::new()) };
    let entries = store.read(repo, &[commit], |objects| objects.entries(commit, package.path()))?;
    let files =
        entries.into_iter().filter(|entry| entry.is_file() && formats::get(package.format).is_content(&entry.path));
    Ok(files
        .map(|entry| Item {
            line: span(&entry.path, theme::PLAIN).into(),
            pick: Pick::File(entry.path),
            preselected: false,
        })
        .collect())
}
