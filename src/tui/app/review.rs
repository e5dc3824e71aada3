//! What the keys do in the review.

use crossterm::event::{KeyCode, KeyEvent};

use super::{App, Layer, Prompt, Refusal, Status};
use crate::engine::Mark;
use crate::tui::document::{Link, Place};
use crate::tui::keys::Action;
use crate::tui::message::{CommitList, DiffSource, Reading, Refetch};
use crate::tui::pager::{Direction, Pager};
use crate::tui::picker::PickerKind;
use crate::tui::session::{Exit, Opening};

impl App {
    pub(super) fn in_review(&mut self, action: Action) -> Refusal {
        let is_idle = self.is_idle();
        let Some(review) = &mut self.review else {
            return Ok(());
        };
        match action {
            Action::Page(by) => {
                let rows = by * review.cursor.area.height as isize;
                return self.in_review(Action::Move(rows));
            }
            Action::Move(by) => {
                review.cursor.step(by, review.entries.len());
                self.describe();
            }
            Action::Open(direction) => {
                if !review.go_to_open(direction) {
                    return Err("No row is flagged or undecided".into());
                }
                self.describe();
            }
            Action::Clear => {
                review.filter(String::new());
                self.describe();
            }
            Action::Root(direction) => self.turn_to_other_changes(direction),
            Action::Toggle => self.decide(None)?,
            Action::AcceptAll | Action::SkipAll => {
                review.decide_all(if action == Action::AcceptAll {
                    Mark::Accepted
                } else {
                    Mark::Skipped
                })?;
                self.replan(Refetch::Nothing);
            }
            Action::Retry => {
                review.retry();
                self.replan(Refetch::Failed);
            }
            Action::LockDiff if !is_idle => {
                return Err("Still planning; try again in a moment".into());
            }
            Action::LockDiff => {
                let planned = review.planned.clone();
                self.layers.push(Layer::Page(Pager::default()));
                self.read(Reading::Lock(planned));
            }
            Action::Write => self.write_review(),
            Action::Leave if review.has_decided => self.prompt = Some(Prompt::Discard),
            Action::Leave => self.discard(),
            _ => return self.on_row(action),
        }
        Ok(())
    }

    /// Gives the row under the cursor that mark; with `None`, the one it does not have.
    pub(super) fn decide(&mut self, mark: Option<Mark>) -> Refusal {
        let Some(review) = &mut self.review else {
            return Ok(());
        };
        self.status = review.decide(mark)?.map(Status::Done);
        self.replan(Refetch::Nothing);
        Ok(())
    }

    fn on_row(&mut self, action: Action) -> Refusal {
        let Some(review) = &mut self.review else {
            return Ok(());
        };
        let planned = review.planned.clone();
        let row = &planned.rows()[review
            .row_index()
            .ok_or("There is no change under the cursor")?];
        let (scene, package) = (planned.scene.clone(), row.package().clone());
        match action {
            Action::Diff => self.open_row_diff(None),
            Action::Confirm => {
                let first_flag = row.flags.iter().find_map(|flag| {
                    Some(Place {
                        file: flag.file.clone()?,
                        line: flag.line,
                    })
                });
                match self.pane.link().cloned() {
                    Some(Link::Commit(commit)) => {
                        self.open_diff(DiffSource::Commit(scene, package, commit), None)
                    }
                    Some(Link::Place(place)) => self.open_row_diff(Some(place)),
                    None => self.open_row_diff(first_flag),
                }
            }
            Action::Commits => {
                let tip = row
                    .change
                    .proposed
                    .clone()
                    .ok_or("A dropped package has no commit to choose")?;
                let kind = if review.decisions.is_some() {
                    PickerKind::Choice
                } else {
                    PickerKind::Log
                };
                let list = CommitList {
                    scene,
                    package,
                    pin: row.change.from.clone(),
                    tip: Some(tip),
                    preselected: row.change.target().cloned(),
                    candidates: row
                        .conflict
                        .iter()
                        .flat_map(|conflict| conflict.candidates.clone())
                        .collect(),
                };
                self.open_commits(kind, list);
            }
            Action::Contents => self.open_contents(
                scene,
                package,
                row.change.target().or(row.change.from.as_ref()).cloned(),
            ),
            Action::Hold => {
                row.change
                    .from
                    .as_ref()
                    .ok_or("A new package has no pin to hold")?;
                review.deciding()?.hold(&package);
                self.status = Some(Status::Done(format!(
                    "{} is skipped, and w will hold it",
                    package.short()
                )));
                self.replan(Refetch::Nothing);
            }
            Action::Copy => self.copy(
                row.change
                    .target()
                    .or(row.change.from.as_ref())
                    .ok_or("It has no commit")?
                    .as_str(),
            ),
            Action::Compare => {
                return self.compare(&package, row.change.from.as_ref(), row.change.target());
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn open_row_diff(&mut self, opens_at: Option<Place>) {
        let Some(review) = &mut self.review else {
            return;
        };
        let Some(index) = review.row_index() else {
            return;
        };
        review.note_viewed();
        let source = DiffSource::Row(review.planned.clone(), index);
        self.open_diff(source, opens_at);
    }

    fn turn_to_other_changes(&mut self, direction: Direction) {
        let Opening::Changes(all) = &self.opening else {
            return;
        };
        let step = if direction == Direction::Forward {
            1
        } else {
            all.len() - 1
        };
        self.show_changes((self.shown_changes + step) % all.len());
    }

    /// Any other key leaves the question standing, so that one `q` too many discards nothing.
    pub(super) fn answer_discard(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Char('y' | 'Y') => self.discard(),
            KeyCode::Char('n' | 'N') | KeyCode::Esc => {}
            _ => self.prompt = Some(Prompt::Discard),
        }
    }

    fn discard(&mut self) {
        let refusal = self
            .review
            .as_mut()
            .and_then(|review| review.refusal.take());
        match self.opening {
            Opening::Changes(_) => self.exit = Some(Exit::Closed),
            Opening::Command(_) => {
                self.exit = Some(refusal.map_or(Exit::Discarded, |error| Exit::Failed(vec![error])))
            }
            Opening::Tree => {
                self.close_review();
                self.status = Some(Status::Done("Discarded; nothing was written".into()));
            }
        }
    }
}
