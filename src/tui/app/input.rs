//! What keys and the mouse do.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::{Activity, App, Layer};
use crate::{
    model::{Decision, Goal},
    project::Presence,
    tui::{
        Exit,
        document::Document,
        keys::{self, Action, Mode},
        message::{DiffSource, Effect, Job, Reading},
        pager::Pager,
        picker::{Cursor, Pick, Picker},
    },
};

/// Why a key does nothing here.
type Refusal = Result<(), String>;

fn page(document: Document) -> Pager {
    let mut pager = Pager::default();
    pager.show(document, true);
    pager
}

impl App {
    pub(super) fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Release => {}
            Event::Key(key) if key.modifiers.contains(KeyModifiers::CONTROL) => match key.code {
                KeyCode::Char('c') => self.effects.push(Effect::Interrupt),
                KeyCode::Char('d') => self.act(Action::Leaf(1)),
                KeyCode::Char('u') => self.act(Action::Leaf(-1)),
                _ => {}
            },
            Event::Key(key) if self.typing.is_some() => self.type_key(key),
            Event::Key(key) => keys::action(self.mode(), key).into_iter().for_each(|action| self.act(action)),
            Event::Mouse(mouse) => self.mouse(mouse),
            _ => {}
        }
    }

    fn act(&mut self, action: Action) {
        self.status = None;
        self.browse.refresh();
        let changes =
            matches!(action, Action::Toggle | Action::AcceptAll | Action::Choose | Action::Write | Action::Retry);
        let outcome = match action {
            _ if self.is_writing() && (changes || (action == Action::Back && self.layers.is_empty())) => {
                Err("Wait for the write to end; ctrl-c takes it back".into())
            }
            Action::Help => {
                self.layers.push(Layer::Page(page(Document::help(self.mode()))));
                Ok(())
            }
            Action::Find => {
                self.typing = Some(String::new());
                Ok(())
            }
            Action::Back if !self.layers.is_empty() => {
                self.layers.pop();
                if self.tickets.reading.1 > self.layers.len() {
                    self.tickets.reading = (0, 0);
                    self.describe();
                }
                Ok(())
            }
            _ => match self.mode() {
                Mode::Browse => self.in_tree(action),
                Mode::Review => self.in_review(action),
                Mode::Commits | Mode::Contracts => self.in_picker(action),
                Mode::Diff | Mode::Page => self.in_pager(action),
            },
        };
        self.status = outcome.err().map(Err).or(self.status.take());
    }

    fn type_key(&mut self, key: KeyEvent) {
        let mut query = self.typing.take().unwrap_or_default();
        match key.code {
            KeyCode::Char(c) => query.push(c),
            KeyCode::Backspace => _ = query.pop(),
            KeyCode::Esc => query.clear(),
            _ => {}
        }
        self.typing = (!matches!(key.code, KeyCode::Enter | KeyCode::Esc)).then(|| query.clone());
        match self.layers.last_mut() {
            None => self.browse.filter(query),
            Some(Layer::Commits(picker) | Layer::Contracts(picker, _)) => picker.filter(query),
            Some(Layer::Diff { pager, .. } | Layer::Page(pager)) => {
                pager.query = query;
                if key.code == KeyCode::Enter {
                    self.act(Action::FindAgain(0));
                }
            }
        }
        self.describe();
    }

    fn in_tree(&mut self, action: Action) -> Refusal {
        let starts_work =
            matches!(action, Action::Update | Action::Install | Action::Undo | Action::Hold | Action::Retry);
        if starts_work && !matches!(self.activity, Activity::Idle) {
            return Err("Still working; ctrl-c cancels".into());
        }
        let tree = &mut self.browse.tree;
        match action {
            Action::Leaf(by) => return self.in_tree(Action::Move(by * self.browse.area.height as isize)),
            Action::Move(by) => {
                tree.select_relative(|at| at.map_or(0, |at| at.saturating_add_signed(by)));
                self.describe();
            }
            Action::Peek(by) => self.detail.scroll(by),
            Action::Fold => {
                let (selected, is_leaf) = (tree.selected().to_vec(), self.browse.is_on_a_leaf());
                if (is_leaf || !self.browse.tree.close(&selected)) && selected.len() > 1 {
                    self.browse.tree.select(selected[..selected.len() - 1].to_vec());
                }
            }
            Action::Unfold => _ = tree.key_right(),
            Action::Invert => self.browse.invert(),
            Action::Clear => self.browse.filter(String::new()),
            Action::Install | Action::Update if self.one_shot => {
                return Err("r tries this command again, q ends it".into());
            }
            Action::Update => self.plan(Some(Goal::Update(None))),
            Action::Install => self.plan(Some(Goal::Install)),
            Action::Undo if self.one_shot => return Err("Finish this command first".into()),
            Action::Undo => self.plan(None),
            Action::Retry => {
                self.browse.remotes.clear();
                let goal = self.failed.take().map(|(goal, _)| goal);
                self.load(goal.is_none());
                goal.into_iter().for_each(|goal| self.plan(Some(goal)));
            }
            Action::Back => {
                self.exit = Some(match self.failed.take() {
                    _ if !self.one_shot => Exit::Closed,
                    Some((_, errors)) => Exit::Failed(errors),
                    None => Exit::Discarded,
                });
            }
            _ => return self.on_package(action),
        }
        Ok(())
    }

    fn on_package(&mut self, action: Action) -> Refusal {
        let (id, node) =
            self.browse.selected().filter(|(id, _)| id.repo().is_some()).ok_or("Move to a git package first")?;
        let (id, held) = (id.clone(), node.held);
        let pin = node.pinned.clone().ok_or_else(|| format!("{} is not pinned yet; i installs it", id.short()))?;
        match action {
            Action::Hold => {
                self.activity = Activity::Writing(None);
                self.start(Job::Hold(id, !held));
            }
            Action::Contracts => {
                self.layers.push(Layer::Contracts(Picker::new(id.clone()), Pager::default()));
                self.tickets.items = self.ticket();
                self.start(Job::Contracts(self.tickets.items, id, pin));
            }
            Action::Diff => {
                let remote = self.browse.remote(&id).ok_or("Its remote has not answered")?;
                if !remote.is_outdated {
                    return Err(format!("{} is current: there is no diff", id.short()));
                }
                self.open_diff(DiffSource::Pin(self.browse.graph.clone(), id, remote.upstream.commit.clone()));
            }
            _ => {}
        }
        Ok(())
    }

    fn open_diff(&mut self, source: DiffSource) {
        self.layers.push(Layer::Diff {
            pager: page(Document::titled("Loading…")),
            files: Cursor::default(),
            source: source.clone(),
            all_files: false,
        });
        self.read(Reading::Diff { source, all_files: false });
    }

    fn in_review(&mut self, action: Action) -> Refusal {
        let Some(review) = &mut self.review else { return Ok(()) };
        let planned = review.planned.clone();
        let row = || review.row().cloned().map(Box::new).ok_or("There is no change under the cursor");
        match action {
            Action::Move(by) => {
                review.cursor.step(by, review.len());
                self.describe();
            }
            Action::Leaf(by) => self.detail.scroll(by * self.detail.area.height as isize),
            Action::Peek(by) => self.detail.scroll(by),
            Action::Toggle => {
                self.status =
                    Some(Ok(review.toggle()?)).filter(|said| said.as_ref().is_ok_and(|said: &String| !said.is_empty()));
                self.replan();
            }
            Action::AcceptAll => {
                review.accept_all();
                self.replan();
            }
            Action::Retry => {
                review.retry();
                self.replan();
            }
            Action::Choose => {
                let row = row()?;
                row.change.proposed.as_ref().ok_or("A dropped package has no commit to choose")?;
                self.layers.push(Layer::Commits(Picker::new(row.package().clone())));
                self.tickets.items = self.ticket();
                self.start(Job::Commits(self.tickets.items, row));
            }
            Action::Diff => {
                let source = DiffSource::Row(planned, row()?);
                self.open_diff(source);
            }
            Action::LockDiff if !matches!(self.activity, Activity::Idle) => {
                return Err("Still planning; try again in a moment".into());
            }
            Action::LockDiff => {
                self.layers.push(Layer::Page(Pager::default()));
                self.read(Reading::Lock(planned));
            }
            Action::Write => self.write_review(),
            Action::Back if self.one_shot => {
                self.exit = Some(review.refusal.take().map_or(Exit::Discarded, |error| Exit::Failed(vec![error])))
            }
            Action::Back => {
                self.close_review();
                self.status = Some(Ok("Discarded; nothing was written".into()));
            }
            _ => {}
        }
        Ok(())
    }

    fn in_picker(&mut self, action: Action) -> Refusal {
        let (picker, pager) = match self.layers.last_mut() {
            Some(Layer::Commits(picker)) => (picker, None),
            Some(Layer::Contracts(picker, pager)) => (picker, Some(pager)),
            _ => return Ok(()),
        };
        let package = picker.package.clone();
        match (action, picker.pick().cloned()) {
            (Action::Leaf(by), _) => {
                let rows = by * picker.cursor.area.height as isize;
                return self.in_picker(Action::Move(rows));
            }
            (Action::Move(by), _) => {
                picker.cursor.step(by, picker.shown.len());
                self.describe();
            }
            (Action::Peek(by), _) => pager.into_iter().for_each(|pager| pager.scroll(by)),
            (Action::Confirm, Some(Pick::Commit(decision))) => {
                self.layers.pop();
                let Some(review) = &mut self.review else { return Ok(()) };
                let pin = review.planned.plan().graph.nodes.get(&package).and_then(|node| node.pinned.as_ref());
                let stays =
                    matches!(&decision, Decision::Take { commit, .. } if pin.is_some_and(|pin| pin.same(commit)));
                review.decisions.decide(&package, if stays { Decision::Skip } else { decision });
                self.replan();
            }
            (Action::Confirm, Some(Pick::File(path))) => {
                let pin = self
                    .browse
                    .graph
                    .nodes
                    .get(&package)
                    .and_then(|node| node.pinned.clone())
                    .ok_or("It is no longer pinned")?;
                self.layers.push(Layer::Page(Pager::default()));
                self.read(Reading::File(package, pin, path));
            }
            (Action::Edit, Some(Pick::File(path))) => {
                let installed =
                    self.browse.presence.get(&package).is_some_and(|presence| *presence != Presence::Missing);
                let folder = self
                    .browse
                    .roots
                    .get(&package)
                    .filter(|_| installed)
                    .ok_or("It is not installed; i installs it")?;
                let inside = path.strip_prefix(package.path()).unwrap_or(&path).trim_start_matches('/');
                self.effects.push(Effect::Edit(if inside.is_empty() { folder.clone() } else { folder.join(inside) }));
            }
            _ => {}
        }
        Ok(())
    }

    fn in_pager(&mut self, action: Action) -> Refusal {
        if let (Action::AllFiles, Some(Layer::Diff { source, all_files, .. })) = (action, self.layers.last_mut()) {
            *all_files ^= true;
            let reading = Reading::Diff { source: source.clone(), all_files: *all_files };
            self.read(reading);
        }
        let Some(Layer::Diff { pager, .. } | Layer::Page(pager)) = self.layers.last_mut() else { return Ok(()) };
        match action {
            Action::Move(by) => pager.scroll(by),
            Action::Leaf(by) => pager.scroll(by * (pager.area.height as isize - 1).max(1)),
            Action::Hunk(way) if !pager.jump(pager.document.hunks.clone(), way) => {
                return Err("No more hunks that way".into());
            }
            Action::Section(way)
                if !pager.jump(pager.document.files.iter().map(|(_, start)| *start).collect(), way) =>
            {
                return Err("No more files that way".into());
            }
            Action::FindAgain(_) if pager.query.is_empty() => return Err("Search with / first".into()),
            Action::FindAgain(way) if !pager.find(way) => return Err(format!("No match for {}", pager.query)),
            _ => {}
        }
        Ok(())
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let wheel = match mouse.kind {
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::Down(MouseButton::Left) => return self.click(at),
            _ => return,
        };
        match self.layers.last_mut() {
            None if self.detail.area.contains(at) => self.detail.scroll(3 * wheel),
            Some(Layer::Contracts(_, pager)) if pager.area.contains(at) => pager.scroll(3 * wheel),
            Some(Layer::Diff { pager, .. } | Layer::Page(pager)) => pager.scroll(3 * wheel),
            _ => self.act(Action::Move(wheel)),
        }
    }

    fn click(&mut self, at: Position) {
        match (self.layers.last_mut(), &mut self.review) {
            (Some(Layer::Diff { pager, files, .. }), _) if files.area.contains(at) => {
                files.click(at.y, pager.document.files.len());
                pager.go_to(pager.document.files.get(files.at).map_or(0, |(_, start)| *start));
            }
            (Some(Layer::Commits(picker) | Layer::Contracts(picker, _)), _) if picker.cursor.area.contains(at) => {
                picker.cursor.click(at.y, picker.shown.len())
            }
            (None, Some(review)) if review.cursor.area.contains(at) => review.cursor.click(at.y, review.len()),
            (None, None) if self.browse.area.contains(at) => _ = self.browse.tree.click_at(at),
            _ => return,
        }
        self.describe();
    }
}
