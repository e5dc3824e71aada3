//! All that the command line prints. Foreign text is made visible here, whoever passes it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::git::{Event, Observer, Store};
use crate::model::RepoId;
use crate::text;
use crate::util::error::Error;
use crate::util::sync::Unpoisoned;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

const MOST_BARS: usize = 10;

/// A line in styled pieces.
pub type Pieces<'a> = &'a [(Style, &'a str)];

fn render(pieces: Pieces<'_>) -> String {
    pieces
        .iter()
        .map(|(style, piece)| format!("{style}{}{style:#}", text::visible_with_tabs(piece)))
        .collect::<String>()
        + "\n"
}

pub struct Console {
    pub json: bool,
    quiet: bool,
    /// Progress bars, where stderr is a terminal.
    bars: Option<MultiProgress>,
    /// Each repo's bar. `None` once no more may be drawn.
    shown: Mutex<Option<BTreeMap<RepoId, ProgressBar>>>,
    /// The repos for which "Fetched" has been printed. One repo may take several requests.
    fetched: Mutex<BTreeSet<RepoId>>,
    lost_output: AtomicBool,
}

impl Console {
    pub fn new(json: bool, quiet: bool) -> Arc<Self> {
        let bars = (!quiet && std::io::stderr().is_terminal()).then(MultiProgress::new);
        Arc::new(Self {
            json,
            quiet,
            bars,
            shown: Mutex::new(Some(BTreeMap::new())),
            fetched: Mutex::default(),
            lost_output: AtomicBool::new(false),
        })
    }

    /// Erases the bars and keeps them away while `write` runs. The next tick draws them again.
    ///
    /// `MultiProgress::suspend` does the same, but panics if the terminal has been closed.
    fn between_bars(&self, write: impl FnOnce()) {
        let Some(bars) = &self.bars else {
            return write();
        };
        let _no_drawing = self.shown.locked();
        // Progress that cannot be erased is no failure.
        bars.clear().ok();
        write();
    }

    /// Text that this program made, as it is. A reader that has gone is no failure; a full disk is.
    pub fn raw(&self, text: &str) {
        self.between_bars(|| {
            let mut stdout = anstream::stdout().lock();
            if stdout
                .write_all(text.as_bytes())
                .and_then(|()| stdout.flush())
                .is_err_and(|error| error.kind() != std::io::ErrorKind::BrokenPipe)
            {
                self.lost_output.store(true, Ordering::SeqCst);
            }
        });
    }

    pub fn lost_output(&self) -> bool {
        self.lost_output.load(Ordering::SeqCst)
    }

    /// A line of the result.
    pub fn line(&self, pieces: Pieces<'_>) {
        self.raw(&render(pieces));
    }

    /// A line that says what was done; `-q` leaves it out.
    pub fn summary(&self, pieces: Pieces<'_>) {
        if !self.quiet {
            self.line(pieces);
        }
    }

    pub fn print_json(&self, value: &impl serde::Serialize) {
        self.raw(&(text::json(value) + "\n"));
    }

    /// On stderr, why there is no result; `-q` leaves it out.
    pub fn remark(&self, text: &str) {
        if !self.quiet {
            self.aside(&render(&[(PLAIN, text)]));
        }
    }

    fn aside(&self, text: &str) {
        self.between_bars(|| _ = anstream::stderr().write_all(text.as_bytes()));
    }

    pub fn error(&self, error: &Error) {
        self.problem(RED.bold(), "[Error]", error);
    }

    pub fn warning(&self, warning: &Error) {
        self.problem(YELLOW.bold(), "[Warning]", warning);
    }

    fn problem(&self, style: Style, label: &str, problem: &Error) {
        let mut text = render(&[(style, label), (PLAIN, " "), (PLAIN, &problem.message)]);
        text.extend(
            problem
                .details
                .iter()
                .map(|line| render(&[(PLAIN, "  "), (PLAIN, line)])),
        );
        text.extend(
            problem
                .hint
                .iter()
                .map(|hint| render(&[(CYAN, "  hint: "), (PLAIN, hint)])),
        );
        self.aside(&text);
    }

    /// Draws a bar for each of the store's fetches, for as long as the store lives.
    pub fn watch(self: &Arc<Self>, store: &Arc<Store>) {
        if self.bars.is_none() {
            return;
        }
        let (console, store) = (self.clone(), Arc::downgrade(store));
        std::thread::spawn(move || while console.draw_bars(&store).is_some() {});
    }

    fn draw_bars(&self, store: &Weak<Store>) -> Option<()> {
        std::thread::sleep(Duration::from_millis(80));
        let fetches = store.upgrade()?.progress();
        let mut shown = self.shown.locked();
        let (bars, shown) = (self.bars.as_ref()?, shown.as_mut()?);
        for (_, bar) in shown.extract_if(.., |repo, _| {
            !fetches.iter().any(|fetch| fetch.repo == *repo)
        }) {
            bar.finish_and_clear();
            bars.remove(&bar);
        }
        let style = ProgressStyle::with_template("{prefix:22!} {bar:10.cyan} {msg:42!}")
            .ok()?
            .progress_chars("━╸─");
        for fetch in fetches {
            if shown.len() == MOST_BARS && !shown.contains_key(&fetch.repo) {
                continue;
            }
            let bar = shown
                .entry(fetch.repo.clone())
                .or_insert_with(|| bars.add(ProgressBar::new(1).with_style(style.clone())));
            bar.set_prefix(fetch.repo.path().to_owned());
            bar.set_length(fetch.total_objects.unwrap_or(1) as u64);
            bar.set_position(fetch.objects as u64);
            bar.set_message(fetch.line());
        }
        if !shown.is_empty() {
            // indicatif leaves the cursor at the right edge, where the `^C` that a terminal echoes would start a new
            // line, and leave a bar behind. Progress that cannot be written is no failure.
            std::io::stderr().write_all(b"\r").ok();
        }
        Some(())
    }

    pub fn clear_bars(&self) {
        if let Some(shown) = self.shown.locked().as_mut() {
            std::mem::take(shown)
                .into_values()
                .for_each(|bar| bar.finish_and_clear());
        }
    }

    /// For good: fetches may go on for a moment after the run is cancelled, and behind the TUI.
    pub fn stop_bars(&self) {
        let shown = self.shown.locked().take();
        shown
            .into_iter()
            .flat_map(BTreeMap::into_values)
            .for_each(|bar| bar.finish_and_clear());
    }
}

impl Observer for Console {
    fn event(&self, event: Event) {
        if self.quiet {
            return;
        }
        match event {
            Event::Fetched { repo } => {
                let is_first = self.fetched.locked().insert(repo.clone());
                if is_first && self.bars.is_none() {
                    self.aside(&format!("Fetched {repo}\n"));
                }
            }
            Event::Output(line) => self.aside(&render(&[(DIM, &line)])),
        }
    }

    fn lend_terminal(&self, repo: &RepoId, ask: &mut dyn FnMut()) {
        if std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
            self.aside(&format!("Signing in for {repo}\n"));
            self.between_bars(ask);
        }
    }
}
