//! Switches the terminal to raw mode and the alternate screen, and restores it on exit or panic.

use std::io;
use std::io::{BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::Show;
use crossterm::event::{DisableMouseCapture, EnableMouseCapture, Event, MouseEventKind};
use crossterm::terminal::{
    BeginSynchronizedUpdate, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
};
use crossterm::{event, execute, queue, terminal};
use ratatui::backend::CrosstermBackend;
use ratatui::style::Color;
use ratatui::{Frame, Terminal};

use crate::util::error::{Error, Result};
use crate::util::platform;

static TAKEN: AtomicBool = AtomicBool::new(false);
static PANICKED: AtomicBool = AtomicBool::new(false);

type Backend = CrosstermBackend<BufWriter<ScreenOutput>>;

/// Whether any thread has panicked since the terminal was taken.
pub fn has_panicked() -> bool {
    PANICKED.load(Ordering::SeqCst)
}

fn failed(cause: io::Error) -> Error {
    Error::new(format!("Cannot use the terminal: {cause}"))
}

/// Standard output while the terminal is taken. At other times it discards what is written.
///
/// When ratatui's `Terminal` is dropped it shows the cursor, and reports a failure to do so with
/// `eprintln!`. On a closed terminal that panics, so that last write must not be able to fail.
struct ScreenOutput;

impl Write for ScreenOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !TAKEN.load(Ordering::SeqCst) {
            return Ok(bytes.len());
        }
        io::stdout().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !TAKEN.load(Ordering::SeqCst) {
            return Ok(());
        }
        io::stdout().flush()
    }
}

/// A new `Terminal` assumes a blank screen, so it draws its first frame in full.
fn new_terminal() -> Result<Terminal<Backend>> {
    let output = BufWriter::with_capacity(1 << 16, ScreenOutput);
    Terminal::new(CrosstermBackend::new(output)).map_err(failed)
}

fn take() -> io::Result<()> {
    TAKEN.store(true, Ordering::SeqCst);
    terminal::enable_raw_mode()?;
    execute!(
        io::stdout(),
        EnterAlternateScreen,
        terminal::Clear(terminal::ClearType::All),
        EnableMouseCapture
    )
}

fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        // A terminal that is gone needs nothing put back.
        execute!(
            io::stdout(),
            EndSynchronizedUpdate,
            DisableMouseCapture,
            LeaveAlternateScreen,
            Show
        )
        .ok();
        terminal::disable_raw_mode().ok();
    }
}

pub struct Screen {
    terminal: Terminal<Backend>,
    colour: bool,
}

impl Screen {
    pub fn enter() -> Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            PANICKED.store(true, Ordering::SeqCst);
        }));
        let colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        // Left to itself, crossterm answers NO_COLOR by dropping bold and reverse along with the
        // colours.
        crossterm::style::force_color_output(true);
        let screen = Self {
            terminal: new_terminal()?,
            colour,
        };
        take().map_err(failed)?;
        Ok(screen)
    }

    pub fn draw(&mut self, view: impl FnOnce(&mut Frame<'_>)) -> Result<()> {
        if !TAKEN.load(Ordering::SeqCst) {
            return Ok(());
        }
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate).map_err(failed)?;
        let drawn = self.terminal.draw(|frame| {
            view(frame);
            if !self.colour {
                for cell in &mut frame.buffer_mut().content {
                    cell.set_fg(Color::Reset).set_bg(Color::Reset);
                }
            }
        });
        drawn.map_err(failed)?;
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate).map_err(failed)
    }

    /// Waits up to `timeout` for a key, a click or a resize.
    pub fn input(&self, timeout: Duration) -> Result<Option<Event>> {
        // After a hang-up stdin is no longer a terminal, and polling it would spin.
        if !io::stdin().is_terminal() {
            return Err(failed(io::ErrorKind::UnexpectedEof.into()));
        }
        if !event::poll(timeout).map_err(failed)? {
            return Ok(None);
        }
        match event::read().map_err(failed)? {
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved => Ok(None),
            event => Ok(Some(event)),
        }
    }

    /// Leaves the terminal to another program while `work` runs.
    pub fn lend<T>(&mut self, notice: &str, work: impl FnOnce() -> T) -> Result<T> {
        restore();
        if !notice.is_empty() {
            writeln!(io::stdout(), "{notice}").map_err(failed)?;
        }
        let result = work();
        self.terminal = new_terminal()?;
        take().map_err(failed)?;
        Ok(result)
    }

    /// Ctrl-Z, which a terminal in raw mode passes on as a key.
    pub fn suspend(&mut self) -> Result<()> {
        self.lend("", platform::suspend)?.map_err(failed)
    }

    /// Asks the terminal to put `text` on the clipboard (OSC 52), which works over ssh too.
    pub fn copy(&mut self, text: &str) -> Result<()> {
        execute!(
            self.terminal.backend_mut(),
            CopyToClipboard::to_clipboard_from(text)
        )
        .map_err(failed)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}
