//! The UI's state, and how each message changes it. Nothing here waits for anything.

mod input;

use std::sync::Arc;

use super::{
    Exit, Written,
    browse::Browse,
    detail,
    document::Document,
    keys::Mode,
    message::{DiffSource, Effect, Job, Message, Reading, Ticket},
    pager::Pager,
    picker::{Cursor, Pick, Picker},
    review::{Planned, Review},
};
use crate::{
    engine,
    error::{Error, Kind, Result},
    git::Progress,
    model::Goal,
    project::Applied,
    text,
};

/// A screen on top of the tree or the review.
pub enum Layer {
    Commits(Picker),
    Contracts(Picker, Pager),
    Diff { pager: Pager, files: Cursor, source: DiffSource, all_files: bool },
    Page(Pager),
}

#[derive(Default)]
pub enum Activity {
    #[default]
    Idle,
    Planning {
        /// `w` came before the plan did.
        then_write: bool,
    },
    Writing(Option<Arc<Planned>>),
}

/// The newest request of each kind.
#[derive(Default)]
struct Tickets {
    last: Ticket,
    load: Ticket,
    plan: Ticket,
    items: Ticket,
    /// With the depth of the layer that it is for.
    reading: (Ticket, usize),
}

#[derive(Default)]
pub struct App {
    pub browse: Browse,
    pub review: Option<Review>,
    pub layers: Vec<Layer>,
    /// Beside the tree or the review's rows.
    pub detail: Pager,
    pub activity: Activity,
    pub progress: Vec<Progress>,
    /// The text being typed after `/`.
    pub typing: Option<String>,
    /// Until the next key. `Err` is a refusal or a failure.
    pub status: Option<Result<String, String>>,
    /// What other programs have printed.
    pub output: Vec<String>,
    pub exit: Option<Exit>,
    /// Opened by `install` or `update`, and to end with it.
    one_shot: bool,
    /// The goal that failed, and why.
    failed: Option<(Goal, Vec<Error>)>,
    goal: Option<Goal>,
    tickets: Tickets,
    effects: Vec<Effect>,
}

impl App {
    pub fn new(goal: Option<Goal>) -> (Self, Vec<Effect>) {
        let mut app = Self { one_shot: goal.is_some(), ..Self::default() };
        app.load(false);
        if goal.is_some() {
            app.plan(goal);
        }
        let effects = std::mem::take(&mut app.effects);
        (app, effects)
    }

    pub fn mode(&self) -> Mode {
        match self.layers.last() {
            Some(Layer::Commits(_)) => Mode::Commits,
            Some(Layer::Contracts(..)) => Mode::Contracts,
            Some(Layer::Diff { .. }) => Mode::Diff,
            Some(Layer::Page(_)) => Mode::Page,
            None if self.review.is_some() => Mode::Review,
            None => Mode::Browse,
        }
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.activity, Activity::Writing(_))
    }

    pub fn update(&mut self, message: Message) -> Vec<Effect> {
        let Tickets { load, plan, items, reading, .. } = self.tickets;
        match message {
            Message::Input(event) => self.input(event),
            Message::Progress(progress) => self.progress = progress,
            Message::Output(line) => self.output.push(line),
            Message::Loaded(ticket, loaded) if ticket == load => self.loaded(loaded.map(|loaded| *loaded)),
            Message::Remote(ticket, package, remote) if ticket == load => {
                _ = self.browse.remotes.insert(package, remote)
            }
            Message::Findings(ticket, findings) if ticket == load => self.browse.findings = findings,
            Message::Growing(ticket, graph) if ticket == plan => self.browse.grow(&graph),
            Message::Planned(ticket, planned) if ticket == plan => self.planned(planned.map(Arc::from)),
            Message::Written(applied) => self.written(applied),
            Message::Held(said) => {
                (self.activity, self.status) = (Activity::Idle, Some(said.map_err(|error| error.message)));
                self.load(false);
            }
            Message::Edited(outcome) => {
                self.status = outcome.err().map(|error| Err(error.message));
                self.load(false);
            }
            Message::Document(ticket, document) if ticket == reading.0 => self.show(reading.1, document),
            Message::Items(ticket, found) if ticket == items => {
                if let Some(Layer::Commits(picker) | Layer::Contracts(picker, _)) = self.layers.first_mut() {
                    picker.fill(found.unwrap_or_else(|error| {
                        self.status = Some(Err(error.message));
                        Vec::new()
                    }));
                    self.describe();
                }
            }
            _ => {}
        }
        std::mem::take(&mut self.effects)
    }

    fn ticket(&mut self) -> Ticket {
        self.tickets.last += 1;
        self.tickets.last
    }

    fn start(&mut self, job: Job) {
        self.effects.push(Effect::Work(job));
    }

    fn load(&mut self, afresh: bool) {
        self.tickets.load = self.ticket();
        self.start(Job::Load { ticket: self.tickets.load, afresh });
    }

    /// With `None`, an undo.
    fn plan(&mut self, goal: Option<Goal>) {
        (self.tickets.plan, self.activity) = (self.ticket(), Activity::Planning { then_write: false });
        (self.goal, self.failed) = (goal.clone(), None);
        self.browse.failures.clear();
        self.start(Job::Plan(self.tickets.plan, goal));
    }

    fn replan(&mut self) {
        let Some((planned, decisions)) =
            self.review.as_ref().map(|review| (review.planned.clone(), review.decisions.clone()))
        else {
            return;
        };
        (self.tickets.plan, self.activity) = (self.ticket(), Activity::Planning { then_write: false });
        self.start(Job::Replan(self.tickets.plan, planned, decisions));
    }

    /// Asks for the text of the topmost screen.
    fn read(&mut self, reading: Reading) {
        self.tickets.reading = (self.ticket(), self.layers.len());
        self.start(Job::Read(self.tickets.reading.0, Box::new(reading)));
    }

    fn show(&mut self, depth: usize, document: Result<Document>) {
        let pager = match depth.checked_sub(1).map(|at| self.layers.get_mut(at)) {
            None => &mut self.detail,
            Some(Some(Layer::Contracts(_, pager) | Layer::Diff { pager, .. } | Layer::Page(pager))) => pager,
            Some(_) => return,
        };
        match document {
            Ok(document) => pager.show(document, false),
            Err(error) => pager.document.problem("✗ ", super::view::theme::BAD, &error),
        }
    }

    /// Fills the pane that goes with the cursor's row. The tree's is filled as it is drawn.
    fn describe(&mut self) {
        match (self.layers.last_mut(), &self.review) {
            (Some(Layer::Contracts(picker, pager)), _) => {
                pager.show(Document::default(), true);
                let pin = self.browse.graph.nodes.get(&picker.package).and_then(|node| node.pinned.clone());
                if let (Some(Pick::File(path)), Some(pin)) = (picker.pick(), pin) {
                    let reading = Reading::File(picker.package.clone(), pin, path.clone());
                    self.read(reading);
                }
            }
            (Some(_), _) => {}
            (None, Some(review)) => {
                let mut facts = detail::entry(review);
                let row = review.row().cloned();
                let reading =
                    row.clone().map(|row| Reading::Detail(facts.clone(), review.planned.clone(), Box::new(row)));
                row.iter().filter(|row| row.conflict.is_none()).for_each(|row| detail::report(&mut facts, &row.report));
                self.detail.show(facts, true);
                self.tickets.reading = (0, 0);
                reading.into_iter().for_each(|reading| self.read(reading));
            }
            (None, None) => self.detail.go_to(0),
        }
    }

    fn loaded(&mut self, loaded: Result<super::message::Loaded>) {
        match loaded {
            Ok(loaded) => self.browse.load(loaded),
            Err(error) => self.browse.errors = vec![error],
        }
        let merged = self.browse.errors.iter().any(|error| error.kind == Kind::Merged);
        if merged && self.tickets.plan == 0 {
            self.plan(Some(Goal::Install));
        }
        self.browse.errors.extend(
            self.failed
                .iter()
                .flat_map(|(_, errors)| errors)
                .filter(|error| !self.browse.errors.contains(error))
                .cloned()
                .collect::<Vec<_>>(),
        );
    }

    fn planned(&mut self, planned: Result<Arc<Planned>>) {
        let then_write = matches!(std::mem::take(&mut self.activity), Activity::Planning { then_write: true });
        let planned = match planned {
            Ok(planned) => planned,
            Err(error) => return self.fail(vec![error]),
        };
        match &mut self.review {
            Some(review) => review.replace(planned),
            None if engine::has_decisions(&planned.examined) => {
                (self.review, self.typing, self.status) = (Some(Review::new(planned)), None, None);
                self.layers.clear();
            }
            None if planned.plan().errors.is_empty() => return self.write(planned),
            None => {
                self.browse.grow(&planned.plan().graph);
                self.fail(planned.plan().errors.clone());
                return planned.failures.iter().take(1).for_each(|(package, _)| self.browse.select(package));
            }
        }
        self.describe();
        if then_write {
            self.write_review();
        }
    }

    fn fail(&mut self, errors: Vec<Error>) {
        self.status = errors.first().map(|error| Err(error.message.clone()));
        if let Some(review) = &mut self.review {
            review.refusal = errors.into_iter().next();
            return self.describe();
        }
        self.browse.errors.clone_from(&errors);
        let project = self.browse.graph.projects().next().cloned();
        if let Some(project) = project {
            self.browse.select(&project);
        }
        self.failed = self.goal.clone().map(|goal| (goal, errors));
    }

    fn write_review(&mut self) {
        let Some(review) = &self.review else { return };
        match (&mut self.activity, review.cannot_write()) {
            (Activity::Planning { then_write }, _) => *then_write = true,
            (_, Some(why)) => self.status = Some(Err(why)),
            _ => self.write(review.planned.clone()),
        }
    }

    fn write(&mut self, planned: Arc<Planned>) {
        self.activity = Activity::Writing(Some(planned.clone()));
        self.start(Job::Write(planned));
    }

    fn written(&mut self, applied: Result<Applied>) {
        let Activity::Writing(Some(planned)) = std::mem::take(&mut self.activity) else { return };
        let applied = match applied {
            Ok(applied) => applied,
            Err(error) => return self.fail(vec![error]),
        };
        if self.one_shot {
            self.exit = Some(Exit::Written(Box::new(Written { examined: planned.examined.clone(), applied })));
            return;
        }
        let moved = text::count(planned.plan().changes.iter().filter(|change| !change.is_skipped()).count(), "pin");
        self.status = Some(match (&planned.decisions.request().goal, applied.warnings.first()) {
            (_, Some(warning)) => Err(warning.message.clone()),
            (Goal::Restore(_), _) => Ok(format!("Undone: {moved} restored. U again redoes it")),
            _ if planned.plan().edits.iter().any(|edit| edit.changes()) => {
                Ok(format!("Wrote the lock: {moved} changed. U undoes it"))
            }
            _ if applied.is_idle() => Ok("Nothing to change".into()),
            _ => Ok(format!("Installed {}", text::count(applied.installed.len(), "package"))),
        });
        self.close_review();
    }

    fn close_review(&mut self) {
        (self.review, self.activity, self.tickets.plan, self.tickets.reading) =
            (None, Activity::Idle, self.ticket(), (0, 0));
        self.layers.clear();
        self.browse.remotes.clear();
        self.browse.failures.clear();
        self.load(false);
        self.describe();
    }
}
