//! The screens that open on top of the tree or the review, and what the keys do in them.

use super::{App, DiffLayer, Focus, Layer, Refusal, Status};
use crate::engine::Mark;
use crate::model::{CommitId, Decision, Goal, PackageId, Request};
use crate::project::Presence;
use crate::tui::cursor::Cursor;
use crate::tui::document::{Document, Place};
use crate::tui::keys::Action;
use crate::tui::message::{Aim, CommitList, DiffSource, Effect, FileAt, Job, Reading, Refetch};
use crate::tui::pager::Pager;
use crate::tui::pane::diff::Extent;
use crate::tui::picker::{Item, Pick, Picker, PickerKind};
use crate::tui::scene::Scene;
use crate::util::error::Result;
use crate::util::repo_path;

impl App {
    pub(super) fn close_layer(&mut self) {
        if matches!(self.layers.pop(), Some(Layer::Picker(_))) {
            self.focus = Focus::List;
        }
        // The pane below may have been waiting for its text when the layer asked for its own.
        if self.tickets.reading_depth > self.layers.len() {
            self.stop_reading();
            if self.focus == Focus::List {
                self.describe();
            }
        }
    }

    fn open_picker(&mut self, kind: PickerKind, scene: &Scene, package: &PackageId) {
        self.layers.push(Layer::Picker(Box::new(Picker::new(
            kind,
            scene.clone(),
            package.clone(),
        ))));
        self.focus = Focus::List;
        self.tickets.items = self.ticket();
    }

    pub(super) fn open_commits(&mut self, kind: PickerKind, list: CommitList) {
        self.open_picker(kind, &list.scene, &list.package);
        self.start(Job::Commits(self.tickets.items, Box::new(list)));
    }

    pub(super) fn open_contents(
        &mut self,
        scene: Scene,
        package: PackageId,
        commit: Option<CommitId>,
    ) {
        self.open_picker(PickerKind::Contents, &scene, &package);
        self.start(Job::Contents(self.tickets.items, scene, package, commit));
    }

    pub(super) fn listed(&mut self, found: Result<Vec<Item>>) {
        let Some(Layer::Picker(picker)) = self.layers.first_mut() else {
            return;
        };
        match found {
            Ok(items) => picker.fill(items),
            Err(error) => {
                picker.fill(Vec::new());
                self.status = Some(Status::Failed(error.message));
            }
        }
        self.describe();
    }

    pub(super) fn open_diff(&mut self, source: DiffSource, opens_at: Option<Place>) {
        let extent = if matches!(source, DiffSource::Commit(..)) {
            Extent::All
        } else {
            Extent::Used
        };
        let pager = Pager::of(Document::titled("Loading…"));
        self.layers.push(Layer::Diff(Box::new(DiffLayer {
            pager,
            files: Cursor::default(),
            source: source.clone(),
            extent,
        })));
        self.read(Reading::Diff {
            source,
            extent,
            opens_at,
        });
    }

    /// After a new plan, a row's diff must still be that of the row under the cursor: `x` accepts that row.
    pub(super) fn refresh_diff(&mut self) {
        let (Some(Layer::Diff(diff)), Some(review)) = (self.layers.first(), &self.review) else {
            return;
        };
        let DiffSource::Row(planned, index) = &diff.source else {
            return;
        };
        let shown = &planned.rows()[*index];
        let is_the_same = review.row().is_some_and(|row| {
            row.package() == shown.package() && row.change.target() == shown.change.target()
        });
        if !is_the_same {
            self.layers.clear();
        }
    }

    pub(super) fn in_picker(&mut self, action: Action) -> Refusal {
        let Some(Layer::Picker(picker)) = self.layers.last_mut() else {
            return Ok(());
        };
        let (scene, package) = (picker.scene.clone(), picker.package.clone());
        match (action, picker.pick().cloned()) {
            (Action::Page(by), _) => {
                let rows = by * picker.cursor.area.height as isize;
                return self.in_picker(Action::Move(rows));
            }
            (Action::Move(by), _) => {
                picker.cursor.step(by, picker.shown.len());
                self.describe();
            }
            (Action::Confirm, Some(Pick::Commit { commit, tag })) => {
                return self.take(package, Decision::Take { commit, tag });
            }
            (Action::Diff, Some(Pick::Commit { commit, .. })) => {
                self.open_diff(DiffSource::Commit(scene, package, commit), None)
            }
            (Action::Copy, Some(Pick::Commit { commit, .. })) => self.copy(commit.as_str()),
            (Action::Copy, Some(Pick::File { reference, .. })) => self.copy(&reference),
            (
                Action::Confirm,
                Some(Pick::File {
                    commit,
                    path,
                    reference,
                }),
            ) => {
                self.layers.push(Layer::Page(Pager::default()));
                self.read(Reading::Source(FileAt {
                    scene,
                    package,
                    commit,
                    path,
                    reference,
                }));
            }
            (Action::Edit, Some(Pick::File { path, .. })) => {
                let installed = self
                    .browse
                    .installed
                    .get(&package)
                    .filter(|installed| installed.presence != Presence::Missing);
                let folder = &installed.ok_or("It is not installed")?.directory;
                let inside =
                    repo_path::below(&path, self.browse.graph.folder_of(&package)).unwrap_or(&path);
                self.effects.push(Effect::Edit(if inside.is_empty() {
                    folder.clone()
                } else {
                    folder.join(inside)
                }));
            }
            _ => {}
        }
        Ok(())
    }

    /// In the tree, this opens the review on the choice.
    fn take(&mut self, package: PackageId, decision: Decision) -> Refusal {
        self.close_layer();
        if let Some(review) = &mut self.review {
            review.deciding()?.decide(&package, decision);
            self.replan(Refetch::Nothing);
            return Ok(());
        }
        let mut request = Request::new(Goal::Update(Some([package.clone()].into())));
        request.decisions.insert(package, decision);
        self.plan(Aim::Request(request));
        Ok(())
    }

    pub(super) fn in_text(&mut self, action: Action) -> Refusal {
        match (action, self.layers.last_mut()) {
            (Action::Accept, _) => return self.decide_and_go_on(Mark::Accepted),
            (Action::Skip, _) => return self.decide_and_go_on(Mark::Skipped),
            (Action::AllFiles, Some(Layer::Diff(diff))) => {
                diff.extent = if diff.extent == Extent::All {
                    Extent::Used
                } else {
                    Extent::All
                };
                let reading = Reading::Diff {
                    source: diff.source.clone(),
                    extent: diff.extent,
                    opens_at: None,
                };
                self.read(reading);
            }
            _ => {}
        }
        let Some(pager) = self.pager_at(self.layers.len()) else {
            return Ok(());
        };
        let file_starts =
            |pager: &Pager| pager.document.files.iter().map(|file| file.start).collect();
        match action {
            Action::Move(by) => pager.scroll(by),
            Action::Page(by) => pager.turn(by),
            Action::Hunk(way) if !pager.jump(pager.document.hunks.clone(), way) => {
                return Err("No more hunks that way".into());
            }
            Action::File(way) if !pager.jump(file_starts(pager), way) => {
                return Err("No more files that way".into());
            }
            Action::FindAgain(_) if pager.query.is_empty() => {
                return Err("Search with / first".into());
            }
            Action::FindAgain(way) if !pager.find_again(way) => {
                return Err(format!("No match for {}", pager.query));
            }
            _ => {}
        }
        Ok(())
    }

    /// Opens the next row's diff, or after the last one goes back to the list.
    fn decide_and_go_on(&mut self, mark: Mark) -> Refusal {
        self.decide(Some(mark))?;
        self.layers.clear();
        self.focus = Focus::List;
        let Some(review) = &mut self.review else {
            return Ok(());
        };
        let has_next = review.cursor.at + 1 < review.entries.len();
        review.cursor.step(1, review.entries.len());
        self.describe();
        if has_next {
            self.open_row_diff(None);
        }
        Ok(())
    }
}
