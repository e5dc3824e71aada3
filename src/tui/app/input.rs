//! From keys and the mouse to actions, and the actions that mean the same on every screen.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;

use super::{Activity, App, Focus, KeyResult, Layer, Prompt, Status};
use crate::model::{CommitId, PackageId};
use crate::tui::keys::{Action, Mode};
use crate::tui::message::{Effect, WorkerJob};
use crate::tui::pager::{Direction, Pager};
use crate::tui::{keys, pane};

/// Rows for one turn of the wheel over text.
const ROWS_PER_WHEEL_TURN: isize = 3;

/// Windows reports AltGr as Ctrl and Alt together.
fn is_control(key: KeyEvent) -> bool {
    key.modifiers.contains(KeyModifiers::CONTROL) && !key.modifiers.contains(KeyModifiers::ALT)
}

impl App {
    pub(super) fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Release => {}
            Event::Key(key) if is_control(key) => match key.code {
                KeyCode::Char('c') => self.effects.push(Effect::Interrupt),
                KeyCode::Char('z') => self.effects.push(Effect::Suspend),
                KeyCode::Char('d' | 'f') => self.act(Action::Page(1)),
                KeyCode::Char('u' | 'b') => self.act(Action::Page(-1)),
                _ => {}
            },
            Event::Key(key) => match self.prompt.take() {
                Some(Prompt::Query(query)) => self.type_key(query, key),
                Some(Prompt::Discard) => self.answer_discard(key),
                None => self.press(key),
            },
            Event::Mouse(mouse) => self.mouse(mouse),
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        // After a commit is chosen in the tree, `w` may arrive before its review has opened.
        if key.code == KeyCode::Char('w')
            && self.mode() == Mode::Tree
            && self.is_planning_a_choice()
        {
            return self.write_review();
        }
        if let Some(action) = keys::action(self.mode(), key) {
            self.act(action);
        }
    }

    pub(super) fn act(&mut self, action: Action) {
        self.status = None;
        self.tree.refresh();
        if let Err(why) = self.try_to(action) {
            self.status = Some(Status::Failed(why));
        }
    }

    fn try_to(&mut self, action: Action) -> KeyResult {
        let would_exit = action == Action::Leave && self.layers.is_empty();
        if self.is_writing() && (action.changes_the_plan() || would_exit) {
            return Err("A write is in progress. Wait, or press ctrl-c to roll it back".into());
        }
        let pane_has_focus = self.focus == Focus::Pane && !self.shows_only_text();
        match action {
            Action::Help => {
                let page = pane::help::page(self.mode());
                self.layers.push(Layer::Page(Pager::of(page)));
            }
            Action::Find => self.prompt = Some(Prompt::Query(String::new())),
            Action::Leave if !self.layers.is_empty() => self.close_layer(),
            Action::SwitchPane => self.switch_pane(),
            Action::ScrollPane(by) => self.with_pane(|pane| pane.scroll(by)),
            Action::Clear if self.focus == Focus::Pane => self.switch_pane(),
            Action::Move(_) | Action::Page(_) if pane_has_focus => self.move_in_pane(action),
            _ => return self.on_top_screen(action),
        }
        Ok(())
    }

    fn on_top_screen(&mut self, action: Action) -> KeyResult {
        match (self.layers.last(), &self.review) {
            (Some(Layer::Picker(_)), _) => self.in_picker(action),
            (Some(_), _) => self.in_text(action),
            (None, Some(_)) => self.in_review(action),
            (None, None) => self.in_tree(action),
        }
    }

    fn shows_only_text(&self) -> bool {
        self.layers.last().is_some_and(Layer::is_text)
    }

    pub(super) fn is_idle(&self) -> bool {
        matches!(self.activity, Activity::Idle)
    }

    fn with_pane(&mut self, change: impl FnOnce(&mut Pager)) {
        if let Some(pane) = self.pager_at(self.layers.len()) {
            change(pane);
        }
    }

    fn switch_pane(&mut self) {
        self.with_pane(Pager::leave_links);
        self.focus = match self.focus {
            Focus::List => Focus::Pane,
            Focus::Pane => Focus::List,
        };
    }

    fn move_in_pane(&mut self, action: Action) {
        self.with_pane(|pane| match action {
            Action::Move(1) => pane.step(Direction::Forward),
            Action::Move(-1) => pane.step(Direction::Back),
            Action::Move(by) => pane.scroll(by),
            Action::Page(by) => pane.turn(by),
            _ => {}
        });
    }

    pub(super) fn copy(&mut self, text: &str) {
        if crate::text::visible(text) != text {
            self.status = Some(Status::Failed(
                "Not copied: the text contains control or hidden characters".into(),
            ));
            return;
        }
        self.effects.push(Effect::Copy(text.to_owned()));
        self.status = Some(Status::Done(format!("Copied {text}")));
    }

    /// Opens the host's compare page in the browser.
    pub(super) fn compare(
        &mut self,
        package: &PackageId,
        from: Option<&CommitId>,
        to: Option<&CommitId>,
    ) -> KeyResult {
        let (from, to) = match (from, to) {
            (Some(from), Some(to)) if !from.same(to) => (from, to),
            _ => return Err("Nothing to compare: this needs an old and a new commit".into()),
        };
        let Some(url) = package.repo().and_then(|repo| repo.compare_url(from, to)) else {
            return Err("No compare page is known for this host".into());
        };
        self.start(WorkerJob::OpenUrl(url));
        Ok(())
    }

    fn type_key(&mut self, mut query: String, key: KeyEvent) {
        match key.code {
            KeyCode::Char(c) => query.push(c),
            KeyCode::Backspace => {
                query.pop();
            }
            KeyCode::Esc => query.clear(),
            _ => {}
        }
        if !matches!(key.code, KeyCode::Enter | KeyCode::Esc) {
            self.prompt = Some(Prompt::Query(query.clone()));
        }
        self.status = None;
        self.focus = Focus::List;
        match (self.layers.last_mut(), &mut self.review) {
            (None, None) => self.tree.filter(query),
            (None, Some(review)) => review.filter(query),
            (Some(Layer::Picker(picker)), _) => picker.filter(query),
            (Some(_), _) => return self.search(query, key),
        }
        self.describe_selection();
    }

    /// Highlights the matches while the query is typed, and goes to the first one on Enter.
    fn search(&mut self, query: String, key: KeyEvent) {
        let Some(pager) = self.pager_at(self.layers.len()) else {
            return;
        };
        pager.query.clone_from(&query);
        if key.code == KeyCode::Enter && !pager.find_from_here() {
            self.status = Some(Status::Failed(format!("No match for {query}")));
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let turns = match mouse.kind {
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::Down(MouseButton::Left) => return self.click(at),
            _ => return,
        };
        let is_all_text = self.shows_only_text();
        match self.pager_at(self.layers.len()) {
            Some(pager) if is_all_text || pager.area.contains(at) => {
                pager.scroll(ROWS_PER_WHEEL_TURN * turns);
            }
            _ => {
                self.focus = Focus::List;
                self.act(Action::Move(turns));
            }
        }
    }

    fn click(&mut self, at: Position) {
        match (self.layers.last_mut(), &mut self.review) {
            (Some(Layer::Diff(diff)), _) if diff.files.area.contains(at) => {
                let files = &diff.pager.document.files;
                diff.files.click(at.y, files.len());
                let start = files.get(diff.files.at).map_or(0, |file| file.start);
                diff.pager.go_to(start);
            }
            (Some(Layer::Picker(picker)), _) if picker.cursor.area.contains(at) => {
                picker.cursor.click(at.y, picker.shown.len());
            }
            (None, Some(review)) if review.cursor.area.contains(at) => {
                review.cursor.click(at.y, review.entries.len());
            }
            (None, None) if self.tree.area.contains(at) => self.tree.click(at),
            _ => return,
        }
        self.focus = Focus::List;
        self.describe_selection();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn altgr_is_not_control() {
        let key = |modifiers| KeyEvent::new(KeyCode::Char('['), modifiers);
        assert!(
            is_control(key(KeyModifiers::CONTROL))
                && !is_control(key(KeyModifiers::CONTROL | KeyModifiers::ALT))
        );
    }
}
