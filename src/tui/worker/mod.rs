//! Runs every job that touches git or the disk, off the UI thread.

mod lists;
mod load;
mod mailbox;
mod read;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use self::load::Loader;
use self::mailbox::Mailbox;
use super::message::{Aim, Job, Message, Pulse, Refetch, Ticket};
use super::planned::Planned;
use super::session::{Opening, Start};
use crate::engine;
use crate::engine::{
    ApplyOptions, Approver, Decisions, Engine, Examined, Examiner, ExaminerProgress, Recovery,
    Session,
};
use crate::examine::Detail;
use crate::git::Store;
use crate::model::{Goal, Graph, Request};
use crate::project::Applied;
use crate::util::error::{Error, Result};
use crate::util::sync::{Cancel, RUNTIME, Unpoisoned};

struct Shared {
    session: Session,
    store: Arc<Store>,
    mailbox: Arc<Mailbox>,
    /// The tree only stands in until the review opens, so its remotes are not asked.
    is_for_a_command: bool,
    force: bool,
    min_age: Option<Duration>,
    /// That of the review that is open.
    examiner: Mutex<Examiner>,
    examiner_progress: Arc<ExaminerProgress>,
    /// The ticket of the newest reading. An older one gives up.
    reading: AtomicU64,
    /// Held during a write.
    writing: Mutex<()>,
}

pub struct Worker(Arc<Shared>);

impl Worker {
    pub fn new(mut session: Session, start: &Start, sender: Sender<Message>) -> Self {
        // Its own signal, since leaving the screen stops the work too and is no interrupt.
        session.cancel = Cancel::default();
        let mailbox = Arc::new(Mailbox::new(sender));
        Self(Arc::new(Shared {
            store: session.store(mailbox.clone()),
            session,
            mailbox,
            is_for_a_command: matches!(start.opening, Opening::Command(_)),
            force: start.force,
            min_age: start.min_age,
            examiner: Mutex::default(),
            examiner_progress: Arc::default(),
            reading: AtomicU64::new(0),
            writing: Mutex::default(),
        }))
    }

    pub fn start(&self, job: Job) {
        match job {
            Job::Read(ticket, _) => self.0.reading.store(ticket, Ordering::SeqCst),
            Job::Load(_, Refetch::All) | Job::Plan(..) | Job::Commits(..) | Job::Contents(..) => {
                self.0.mailbox.allow_prompts()
            }
            _ => {}
        }
        let shared = self.0.clone();
        RUNTIME.spawn_blocking(move || shared.run(job));
    }

    pub fn pulse(&self) -> Pulse {
        Pulse {
            fetches: self.0.store.progress(),
            tally: self.0.store.tally(),
            examined: self.0.examiner_progress.sample(),
        }
    }

    pub fn cancel(&self) {
        self.0.session.cancel.cancel();
    }
}

impl Drop for Worker {
    /// Lets a write take itself back, and gives the fetches a moment to end their child processes and remove their
    /// half-written packs.
    fn drop(&mut self) {
        self.cancel();
        drop(self.0.writing.locked());
        let began = Instant::now();
        while !self.0.store.progress().is_empty() && began.elapsed() < Duration::from_millis(500) {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Shared {
    fn run(&self, job: Job) {
        let answer = match job {
            Job::Load(ticket, refetch) => match self.load(ticket, refetch) {
                Ok(()) => return,
                Err(error) => Message::Loaded(ticket, Err(error)),
            },
            Job::Plan(ticket, aim) => Message::Planned(ticket, self.plan(ticket, aim)),
            Job::Replan(ticket, planned, decisions, refetch) => {
                self.refetch(refetch);
                Message::Planned(
                    ticket,
                    self.examine(planned.scene.engine.clone(), decisions, drop),
                )
            }
            Job::Show(ticket, changes) => Message::Planned(
                ticket,
                Ok((
                    Arc::new(Planned::make(changes.engine, changes.examined)),
                    None,
                )),
            ),
            Job::Write(planned, decisions) => Message::Written(self.write(
                &planned.scene.engine,
                &planned.examined,
                Approver::Person(&decisions),
            )),
            Job::Hold(package) => {
                let said = format!("{} is held: updates leave it alone", package.short());
                Message::Held(
                    self.write_unreviewed(Goal::Hold([package].into()))
                        .map(|_| said),
                )
            }
            Job::Unhold(package) => {
                let said = format!("{} is no longer held", package.short());
                Message::Held(
                    self.write_unreviewed(Goal::Unhold([package].into()))
                        .map(|_| said),
                )
            }
            Job::Commits(ticket, list) => Message::Items(ticket, lists::commits(&list)),
            Job::Contents(ticket, scene, package, commit) => {
                Message::Items(ticket, lists::contents(&scene, &package, commit))
            }
            Job::Read(ticket, reading) => {
                let is_wanted = || {
                    if self.reading.load(Ordering::SeqCst) == ticket {
                        Ok(())
                    } else {
                        Err(Error::cancelled())
                    }
                };
                Message::Document(ticket, read::read(*reading, &is_wanted))
            }
            Job::OpenUrl(url) => Message::Said(match open::that_detached(&url) {
                Ok(()) => Ok("Opened the compare page".to_owned()),
                Err(_) => {
                    self.mailbox.send(Message::Output(url));
                    Err(Error::new(
                        "There is no browser; the address is printed when you quit",
                    ))
                }
            }),
        };
        self.mailbox.send(answer);
    }

    /// What became of a write that was cut short goes into the scrollback too, where it outlasts the screen.
    fn engine(&self, recovery: Recovery) -> Result<Arc<Engine>> {
        let engine = Engine::open(&self.session.location, self.store.clone(), recovery)?;
        for notice in engine.notices() {
            let lines = [&notice.message]
                .into_iter()
                .chain(&notice.details)
                .chain(&notice.hint);
            lines.for_each(|line| self.mailbox.send(Message::Output(line.clone())));
        }
        Ok(Arc::new(engine))
    }

    fn refetch(&self, refetch: Refetch) {
        match refetch {
            Refetch::Nothing => return,
            Refetch::Failed => self.store.forget_failures(),
            Refetch::All => self.store.forget_fetches(),
        }
        self.store.reset_tally();
    }

    fn load(&self, ticket: Ticket, refetch: Refetch) -> Result<()> {
        self.refetch(refetch);
        let engine = self.engine(Recovery::IfIdle)?;
        let loader = Loader {
            ticket,
            session: &self.session,
            engine,
            mailbox: &self.mailbox,
        };
        let graph = loader.show_what_is_on_disk()?;
        if self.is_for_a_command {
            Ok(())
        } else {
            loader.ask_remotes_and_audit(&graph)
        }
    }

    fn plan(&self, ticket: Ticket, aim: Aim) -> Result<(Arc<Planned>, Option<Decisions>)> {
        self.refetch(Refetch::Failed);
        let engine = self.engine(Recovery::Wait)?;
        let request = match aim {
            Aim::Request(request) => engine.can_apply(&request.goal).map(|()| request)?,
            Aim::Undo => Request::new(engine.undo_goal(1, self.force)?),
        };
        *self.examiner.locked() =
            Examiner::new(self.min_age, Detail::Full).reporting_to(self.examiner_progress.clone());
        self.examine(engine, Decisions::new(request), |graph| {
            self.mailbox.send(Message::Growing(ticket, graph))
        })
    }

    fn examine(
        &self,
        engine: Arc<Engine>,
        mut decisions: Decisions,
        growing: impl FnMut(Graph),
    ) -> Result<(Arc<Planned>, Option<Decisions>)> {
        let examined = decisions.examine(&engine, &mut self.examiner.locked(), growing)?;
        Ok((
            Arc::new(Planned::make(engine, Arc::new(examined))),
            Some(decisions),
        ))
    }

    fn write(
        &self,
        engine: &Engine,
        examined: &Examined,
        approver: Approver<'_>,
    ) -> Result<Applied> {
        let _writing = self.writing.locked();
        let approved =
            engine::approve(examined, approver).map_err(|mut refusals| refusals.swap_remove(0))?;
        engine.apply(
            approved,
            ApplyOptions {
                force: self.force,
                ..ApplyOptions::default()
            },
        )
    }

    fn write_unreviewed(&self, goal: Goal) -> Result<Applied> {
        let engine = self.engine(Recovery::Wait)?;
        let examined = Examiner::default().examine(&engine, &Request::new(goal), drop)?;
        self.write(&engine, &examined, Approver::Policy)
    }
}
