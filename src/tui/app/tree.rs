//! What the keys do in the tree.

use super::{Activity, App, Refusal};
use crate::formats;
use crate::model::{Goal, PackageId, Request};
use crate::tui::document::Link;
use crate::tui::keys::Action;
use crate::tui::message::{Aim, CommitList, DiffSource, Job, Refetch};
use crate::tui::picker::PickerKind;
use crate::tui::session::{Exit, Opening};

impl App {
    pub(super) fn in_tree(&mut self, action: Action) -> Refusal {
        let starts_a_plan = matches!(
            action,
            Action::Update | Action::Install | Action::Undo | Action::Commits
        );
        if (starts_a_plan || matches!(action, Action::Hold | Action::Retry)) && !self.is_idle() {
            return Err("Still working; ctrl-c cancels".into());
        }
        if starts_a_plan && self.is_for_a_command() {
            return Err("r tries this command again, q ends it".into());
        }
        match action {
            Action::Page(by) => {
                return self.in_tree(Action::Move(by * self.browse.area.height as isize));
            }
            Action::Move(by) => {
                self.browse.step(by);
                self.describe();
            }
            Action::Fold => self.browse.fold(),
            Action::Unfold => _ = self.browse.tree.key_right(),
            Action::Invert => self.browse.invert(),
            Action::Clear => self.browse.filter(String::new()),
            Action::Update => self.plan(Aim::Request(Request::new(Goal::Update(None)))),
            Action::Install => self.plan(Aim::Request(Request::new(Goal::Install))),
            Action::Undo => self.plan(Aim::Undo),
            Action::Retry => self.retry(),
            Action::Leave => {
                self.exit = Some(match self.opening {
                    Opening::Command(_) if self.failure.is_empty() => Exit::Discarded,
                    Opening::Command(_) => Exit::Failed(std::mem::take(&mut self.failure)),
                    Opening::Tree | Opening::Changes(_) => Exit::Closed,
                });
            }
            _ => return self.on_package(action),
        }
        Ok(())
    }

    fn retry(&mut self) {
        self.browse.forget_remotes();
        match self.aim.clone().filter(|_| !self.failure.is_empty()) {
            Some(aim) => {
                self.load(Refetch::Failed);
                self.plan(aim);
            }
            None => {
                self.browse.forget_failures();
                self.load(Refetch::All);
            }
        }
    }

    pub(super) fn is_planning_a_choice(&self) -> bool {
        let is_a_choice =
            matches!(&self.aim, Some(Aim::Request(request)) if !request.decisions.is_empty());
        is_a_choice && !self.is_for_a_command() && matches!(self.activity, Activity::Planning(_))
    }

    fn on_package(&mut self, action: Action) -> Refusal {
        let scene = self
            .browse
            .scene()
            .ok_or("The project is still being read")?;
        let (id, node) = self.browse.selected().ok_or("Move to a package first")?;
        let (id, node) = (id.clone(), node.clone());
        if let Some(library) = library_of(&id).filter(|_| action == Action::Confirm) {
            let pin = scene
                .graph
                .nodes
                .get(&library)
                .and_then(|node| node.pinned.clone());
            self.open_contents(scene, library, pin);
            return Ok(());
        }
        id.repo().ok_or("Move to a git package first")?;
        let remote = self.browse.remote(&id).cloned();
        let upstream = remote.as_ref().map(|remote| remote.upstream.commit.clone());
        let not_pinned = || format!("{} is not pinned yet; i installs it", id.short());
        match action {
            Action::Confirm => match self.pane.link().cloned() {
                Some(Link::Commit(commit)) => {
                    self.open_diff(DiffSource::Commit(scene, id, commit), None)
                }
                _ => self.open_contents(scene, id, node.pinned),
            },
            Action::Commits => {
                let (package, pin) = (id, node.pinned);
                let list = CommitList {
                    scene,
                    package,
                    preselected: pin.clone(),
                    pin,
                    tip: upstream,
                    candidates: Vec::new(),
                };
                self.open_commits(PickerKind::Choice, list);
            }
            Action::Hold | Action::Diff if !node.is_locked() => return Err(not_pinned()),
            Action::Hold => {
                self.activity = Activity::Holding;
                self.start(if node.held {
                    Job::Unhold(id)
                } else {
                    Job::Hold(id)
                });
            }
            Action::Copy => self.copy(node.pinned.ok_or_else(not_pinned)?.as_str()),
            Action::Compare => return self.compare(&id, node.pinned.as_ref(), upstream.as_ref()),
            Action::Diff => {
                let remote = remote.ok_or("Its remote has not answered")?;
                if !remote.is_outdated {
                    return Err(format!("{} is current: there is no diff", id.short()));
                }
                self.open_diff(DiffSource::Pin(scene, id, remote.upstream.commit), None);
            }
            _ => {}
        }
        Ok(())
    }
}

/// What Enter lists on a project's own row.
fn library_of(id: &PackageId) -> Option<PackageId> {
    formats::get(id.format)
        .extensions()
        .references?
        .standard_library()
        .filter(|_| id.is_project())
}
