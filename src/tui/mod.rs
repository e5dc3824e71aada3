//! The terminal UI. `App::update` turns a message into effects, `worker` runs them off this thread, and the
//! views draw the state.

mod app;
mod browse;
mod columns;
mod cursor;
mod document;
mod fit;
mod keys;
mod message;
mod pager;
mod pane;
mod picker;
mod planned;
mod review;
mod rows;
mod scene;
mod session;
mod terminal;
mod theme;
mod view;
mod worker;

use std::sync::mpsc;
use std::time::{Duration, Instant};

use self::app::App;
use self::message::{Effect, Message};
pub use self::session::{Exit, Opening, Start};
use self::terminal::Screen;
use self::worker::Worker;
use crate::engine::Session;
use crate::util::error::{Error, Result};

/// How often results are looked for while no key comes. Just over a whole number of milliseconds: crossterm sleeps
/// for those, and spins for the rest.
const TICK: Duration = Duration::from_micros(20_100);
const PULSE_TICK: Duration = Duration::from_millis(100);

/// Also gives what other programs printed meanwhile, for the scrollback.
pub fn run(session: Session, start: Start) -> Result<(Exit, Vec<String>)> {
    let interrupt = session.cancel.clone();
    let (sender, messages) = mpsc::channel();
    let worker = Worker::new(session, &start, sender);
    let mut screen = Screen::enter()?;
    let (mut app, mut effects) = App::new(start.opening);
    let mut needs_drawing = true;
    let mut last_pulse = Instant::now();
    loop {
        for effect in std::mem::take(&mut effects) {
            match effect {
                Effect::Interrupt => interrupt.cancel(),
                Effect::Suspend => screen.suspend()?,
                Effect::Copy(text) => screen.copy(&text)?,
                Effect::Edit(path) => {
                    effects.extend(app.update(Message::Edited(screen.edit(&path))))
                }
                Effect::Work(job) => worker.start(*job),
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
        if std::mem::take(&mut needs_drawing) {
            screen.draw(|frame| view::draw(frame, &mut app))?;
        }

        let mut incoming = Vec::from_iter(screen.input(TICK)?.map(Message::Input));
        incoming.extend(messages.try_iter());
        if last_pulse.elapsed() >= PULSE_TICK {
            last_pulse = Instant::now();
            incoming.extend(
                Some(worker.pulse())
                    .filter(|pulse| *pulse != app.pulse)
                    .map(Message::Pulse),
            );
        }
        for message in incoming {
            needs_drawing = true;
            match message {
                Message::Prompt { repo, go, done } => {
                    screen.lend(&format!("Signing in for {repo}"), || {
                        // Either fails only once the fetch has ended, which is what is waited for.
                        go.send(()).ok();
                        done.recv().ok();
                    })?
                }
                other => effects.extend(app.update(other)),
            }
        }
    }
}
