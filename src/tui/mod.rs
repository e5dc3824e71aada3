//! The terminal UI. `App::update` turns a message into effects, `worker` runs them off this thread, and the
//! views draw the state.

mod app;
mod browse;
mod detail;
mod document;
mod keys;
mod message;
mod pager;
mod picker;
mod review;
mod rows;
mod terminal;
mod view;
mod worker;

use std::{
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use app::App;
use message::{Effect, Message};
use terminal::Screen;
use worker::Worker;

use crate::{
    engine::{Examined, Session},
    error::{Error, Result},
    model::Goal,
    project::Applied,
};

/// How often results and progress are looked for while no key comes.
/// Just over a whole number of milliseconds: crossterm sleeps for those, and spins for the rest.
const TICK: Duration = Duration::from_micros(20_100);
const PROGRESS_TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Start {
    /// Go straight to planning this, and exit once it is written or discarded.
    pub goal: Option<Goal>,
    pub force: bool,
    pub min_age: Option<Duration>,
}

pub struct Written {
    pub examined: Arc<Examined>,
    pub applied: Applied,
}

pub enum Exit {
    Closed,
    Discarded,
    Failed(Vec<Error>),
    Written(Box<Written>),
}

/// Also gives what other programs printed meanwhile, for the scrollback.
pub fn run(session: Session, start: Start) -> Result<(Exit, Vec<String>)> {
    let interrupt = session.cancel.clone();
    let (sender, messages) = mpsc::channel();
    let worker = Worker::new(session, &start, sender);
    let mut screen = Screen::enter()?;
    let (mut app, mut effects) = App::new(start.goal);
    let (mut dirty, mut sampled) = (true, Instant::now());
    loop {
        for effect in std::mem::take(&mut effects) {
            match effect {
                Effect::Interrupt => interrupt.cancel(),
                Effect::Edit(path) => effects.extend(app.update(Message::Edited(screen.edit(&path)))),
                Effect::Work(job) => worker.start(job),
            }
        }
        if terminal::has_panicked() {
            return Err(Error::new("An internal error stopped the program"));
        }
        if interrupt.is_cancelled() {
            worker.cancel();
            // A write is left to finish, or to take itself back.
            if !app.is_writing() {
                return Err(Error::cancelled());
            }
        }
        if let Some(exit) = app.exit.take() {
            return Ok((exit, app.output));
        }
        if std::mem::take(&mut dirty) {
            screen.draw(|frame| view::draw(frame, &mut app))?;
        }

        let mut incoming = Vec::from_iter(screen.input(TICK)?.map(Message::Input));
        incoming.extend(messages.try_iter());
        if sampled.elapsed() >= PROGRESS_TICK {
            sampled = Instant::now();
            incoming.extend(Some(worker.progress()).filter(|now| *now != app.progress).map(Message::Progress));
        }
        for message in incoming {
            dirty = true;
            match message {
                Message::Prompt { repo, go, done } => {
                    screen.lend(&format!("Signing in for {repo}"), || _ = (go.send(()), done.recv()))?
                }
                other => effects.extend(app.update(other)),
            }
        }
    }
}
