//! A list to pick from, with a preview: a package's commits, or its contents.

use ratatui::text::Line;

use super::cursor::Cursor;
use super::pager::Pager;
use super::scene::Scene;
use crate::model::{CommitId, PackageId};

#[derive(Clone)]
pub enum Pick {
    Commit {
        commit: CommitId,
        tag: Option<String>,
    },
    File {
        commit: CommitId,
        path: String,
        reference: String,
    },
}

pub struct Item {
    pub line: Line<'static>,
    /// What the filter looks in, in lower case.
    searched: String,
    pub pick: Pick,
    /// The list opens on it.
    pub preselected: bool,
}

impl Item {
    pub fn new(line: Line<'static>, pick: Pick) -> Self {
        Self {
            searched: line.to_string().to_lowercase(),
            line,
            pick,
            preselected: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PickerKind {
    Choice,
    Log,
    Contents,
}

pub struct Picker {
    pub kind: PickerKind,
    pub scene: Scene,
    pub package: PackageId,
    /// `None` while they load.
    pub items: Option<Vec<Item>>,
    pub query: String,
    /// The indices that the query leaves.
    pub shown: Vec<usize>,
    pub cursor: Cursor,
    pub preview: Pager,
}

impl Picker {
    pub fn new(kind: PickerKind, scene: Scene, package: PackageId) -> Self {
        Self {
            kind,
            scene,
            package,
            items: None,
            query: String::new(),
            shown: Vec::new(),
            cursor: Cursor::default(),
            preview: Pager::default(),
        }
    }

    pub fn fill(&mut self, items: Vec<Item>) {
        self.items = Some(items);
        self.filter(self.query.clone());
    }

    /// Each word of the query must be found.
    pub fn filter(&mut self, query: String) {
        let items = self.items.as_deref().unwrap_or_default();
        let words = query.to_lowercase();
        let matches = |at: &usize| {
            words
                .split_whitespace()
                .all(|word| items[*at].searched.contains(word))
        };
        self.shown = (0..items.len()).filter(matches).collect();
        self.cursor.at = self
            .shown
            .iter()
            .position(|at| query.is_empty() && items[*at].preselected)
            .unwrap_or(0);
        self.query = query;
    }

    pub fn item(&self, shown: usize) -> Option<&Item> {
        self.items.as_ref()?.get(*self.shown.get(shown)?)
    }

    pub fn pick(&self) -> Option<&Pick> {
        self.item(self.cursor.at).map(|item| &item.pick)
    }
}
