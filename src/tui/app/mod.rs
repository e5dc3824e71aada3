//! The UI's state, and how each message changes it. Nothing here waits for anything.

mod input;
mod layers;
mod review;
mod tree;
mod work;

use std::sync::Arc;

use super::browse::Browse;
use super::cursor::Cursor;
use super::document::Document;
use super::keys::Mode;
use super::message::{
    Aim, DiffSource, Effect, FileAt, Job, Message, Pulse, Reading, Refetch, Ticket,
};
use super::pager::Pager;
use super::pane::diff::Extent;
use super::picker::{Pick, Picker, PickerKind};
use super::planned::Planned;
use super::review::Review;
use super::session::{Exit, Opening};
use super::{pane, theme};
use crate::util::error::{Error, Result};

/// Why a key does nothing here.
type Refusal = Result<(), String>;

/// A screen on top of the tree or the review.
pub enum Layer {
    Picker(Box<Picker>),
    Diff(Box<DiffLayer>),
    Page(Pager),
}

pub struct DiffLayer {
    pub pager: Pager,
    pub files: Cursor,
    source: DiffSource,
    extent: Extent,
}

#[derive(Default)]
pub enum Activity {
    #[default]
    Idle,
    Planning(AfterPlanning),
    Writing(Arc<Planned>),
    Holding,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AfterPlanning {
    Show,
    /// `w` came before the plan did.
    Write,
}

/// Which of a screen's two panes the keys move in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Focus {
    #[default]
    List,
    Pane,
}

/// What the status line is waiting for.
pub enum Prompt {
    /// The text being typed after `/`.
    Query(String),
    /// Whether to discard the decisions.
    Discard,
}

/// Stands in the status line until the next key.
pub enum Status {
    Done(String),
    /// It succeeded, and there is something to know about it.
    Warning(String),
    Failed(String),
}

/// The newest request of each kind. Tickets start at 1.
#[derive(Default)]
struct Tickets {
    last: Ticket,
    load: Ticket,
    plan: Ticket,
    items: Ticket,
    reading: Ticket,
    /// How many layers were open when that reading was asked for.
    reading_depth: usize,
}

#[derive(Default)]
pub struct App {
    pub browse: Browse,
    pub review: Option<Review>,
    pub layers: Vec<Layer>,
    /// Beside the tree or the review's rows.
    pub pane: Pager,
    pub focus: Focus,
    pub activity: Activity,
    pub pulse: Pulse,
    pub prompt: Option<Prompt>,
    pub status: Option<Status>,
    /// What other programs have printed.
    pub output: Vec<String>,
    pub exit: Option<Exit>,
    opening: Opening,
    /// Which of the opening's sets of changes is shown.
    shown_changes: usize,
    /// What is being planned, or was last.
    aim: Option<Aim>,
    /// Why that failed.
    failure: Vec<Error>,
    tickets: Tickets,
    effects: Vec<Effect>,
}

impl App {
    pub fn new(opening: Opening) -> (Self, Vec<Effect>) {
        let mut app = Self {
            opening: opening.clone(),
            ..Self::default()
        };
        match opening {
            Opening::Tree => app.load(Refetch::Nothing),
            Opening::Command(request) => {
                app.load(Refetch::Nothing);
                app.plan(Aim::Request(request));
            }
            Opening::Changes(_) => app.show_changes(0),
        }
        let effects = std::mem::take(&mut app.effects);
        (app, effects)
    }

    pub fn mode(&self) -> Mode {
        let is_deciding = self
            .review
            .as_ref()
            .is_some_and(|review| review.decisions.is_some());
        match self.layers.last() {
            Some(Layer::Picker(picker)) => match picker.kind {
                PickerKind::Choice => Mode::Choice,
                PickerKind::Log => Mode::Log,
                PickerKind::Contents => Mode::Contents,
            },
            Some(Layer::Diff(diff))
                if is_deciding && matches!(diff.source, DiffSource::Row(..)) =>
            {
                Mode::RowDiff
            }
            Some(Layer::Diff(_)) => Mode::Diff,
            Some(Layer::Page(_)) => Mode::Page,
            None if is_deciding => Mode::Review,
            None if matches!(self.opening, Opening::Changes(_)) => Mode::Changes,
            None => Mode::Tree,
        }
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.activity, Activity::Writing(_) | Activity::Holding)
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        let Tickets {
            load,
            plan,
            items,
            reading,
            ..
        } = self.tickets;
        match message {
            Message::Input(event) => self.input(event),
            Message::Pulse(pulse) => self.pulse = pulse,
            Message::Output(line) => self.output.push(line),
            Message::Said(said) => self.say(said),
            Message::Loaded(ticket, loaded) if ticket == load => {
                self.loaded(loaded.map(|loaded| *loaded))
            }
            Message::Remote(ticket, package, remote) if ticket == load => {
                self.browse.hear(package, remote)
            }
            Message::Findings(ticket, findings) if ticket == load => {
                self.browse.findings = findings
            }
            Message::Growing(ticket, graph) if ticket == plan || ticket == load => {
                self.browse.grow(&graph)
            }
            Message::Planned(ticket, planned) if ticket == plan => self.planned(planned),
            Message::Written(applied) => self.written(applied),
            Message::Held(said) => {
                self.activity = Activity::Idle;
                self.say(said);
                self.load(Refetch::Nothing);
            }
            Message::Edited(outcome) => {
                self.status = outcome.err().map(|error| Status::Failed(error.message));
                self.load(Refetch::Nothing);
            }
            Message::Document(ticket, document) if ticket == reading => self.show(document),
            Message::Items(ticket, found) if ticket == items => self.listed(found),
            _ => {}
        }
        std::mem::take(&mut self.effects)
    }

    fn say(&mut self, said: Result<String>) {
        self.status = Some(said.map_or_else(|error| Status::Failed(error.message), Status::Done));
    }

    fn ticket(&mut self) -> Ticket {
        self.tickets.last += 1;
        self.tickets.last
    }

    fn start(&mut self, job: Job) {
        self.effects.push(Effect::Work(Box::new(job)));
    }

    /// Asks for the text of the topmost screen.
    fn read(&mut self, reading: Reading) {
        self.tickets.reading = self.ticket();
        self.tickets.reading_depth = self.layers.len();
        self.start(Job::Read(self.tickets.reading, Box::new(reading)));
    }

    fn stop_reading(&mut self) {
        self.tickets.reading = 0;
    }

    /// The text of the screen with that many layers open.
    fn pager_at(&mut self, depth: usize) -> Option<&mut Pager> {
        let Some(top) = depth.checked_sub(1) else {
            return Some(&mut self.pane);
        };
        Some(match self.layers.get_mut(top)? {
            Layer::Picker(picker) => &mut picker.preview,
            Layer::Diff(diff) => &mut diff.pager,
            Layer::Page(pager) => pager,
        })
    }

    fn show(&mut self, document: Result<Document>) {
        let Some(pager) = self.pager_at(self.tickets.reading_depth) else {
            return;
        };
        match document {
            Ok(document) => pager.replace(document),
            Err(error) => pager.document.problem("✗ ", theme::BAD, &error),
        }
    }

    /// Fills the pane that goes with the cursor's row. The tree's is filled as it is drawn.
    fn describe(&mut self) {
        let reading = match (self.layers.last_mut(), &self.review) {
            (Some(Layer::Picker(picker)), _) => {
                picker.preview.open(Document::default());
                let (scene, package) = (picker.scene.clone(), picker.package.clone());
                picker.pick().cloned().map(|pick| match pick {
                    Pick::Commit { commit, .. } => Reading::Choice(scene, package, commit),
                    Pick::File {
                        commit,
                        path,
                        reference,
                    } => Reading::Rendered(FileAt {
                        scene,
                        package,
                        commit,
                        path,
                        reference,
                    }),
                })
            }
            (Some(_), _) => return,
            (None, Some(review)) => {
                let facts = pane::row::entry(review);
                self.pane.open(facts.clone());
                review
                    .row_index()
                    .map(|index| Reading::Row(facts, review.planned.clone(), index))
            }
            (None, None) => return self.pane.go_to(0),
        };
        match reading {
            Some(reading) => self.read(reading),
            None => self.stop_reading(),
        }
    }
}
