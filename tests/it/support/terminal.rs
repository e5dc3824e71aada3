//! A program in a pseudo-terminal, and the screen that it draws.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

/// Only a test that is failing waits this long.
const TIMEOUT: Duration = Duration::from_secs(40);

/// The program draws each frame as a synchronized update, between these two sequences.
const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";

struct Output {
    parser: vt100::Parser,
    bytes: Vec<u8>,
    ended: bool,
}

impl Output {
    fn screen_text(&self) -> String {
        let screen = self.parser.screen();
        let (_, cols) = screen.size();
        let rows = screen.rows(0, cols.get());
        rows.map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    fn is_mid_frame(&self) -> bool {
        let mut windows = self.bytes.windows(FRAME_START.len());
        let last_marker = windows.rfind(|bytes| [FRAME_START, FRAME_END].contains(bytes));
        last_marker == Some(FRAME_START)
    }
}

struct SharedOutput {
    output: Mutex<Output>,
    changed: Condvar,
}

impl SharedOutput {
    fn read_to_end(&self, mut reader: impl Read) {
        let mut buffer = [0; 1 << 14];
        loop {
            // On Linux, reading fails once the program has exited.
            let read = reader.read(&mut buffer).unwrap_or(0);
            let mut output = self.output.lock().unwrap();
            output.parser.process(&buffer[..read]);
            output.bytes.extend(&buffer[..read]);
            output.ended = read == 0;
            self.changed.notify_all();
            if output.ended {
                break;
            }
        }
    }
}

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    shared: Arc<SharedOutput>,
}

fn spawn_in_pty(
    command: &Command,
    cols: u16,
    rows: u16,
) -> (Box<dyn MasterPty + Send>, Box<dyn Child + Send + Sync>) {
    let size = PtySize {
        rows,
        cols,
        ..PtySize::default()
    };
    let pty = native_pty_system().openpty(size).unwrap();
    let mut builder = CommandBuilder::new(command.get_program());
    builder.args(command.get_args());
    builder.cwd(command.get_current_dir().unwrap());
    builder.env_clear();
    for (name, value) in command.get_envs() {
        builder.env(name, value.unwrap_or_default());
    }
    let child = pty.slave.spawn_command(builder).unwrap();
    (pty.master, child)
}

impl Terminal {
    /// Runs `command`, closes its terminal once it has printed `text`, and waits for it to exit.
    pub fn close_after(command: &Command, text: &str) -> portable_pty::ExitStatus {
        let (master, mut child) = spawn_in_pty(command, 80, 24);
        let mut reader = master.try_clone_reader().unwrap();
        let mut printed = Vec::new();
        while !String::from_utf8_lossy(&printed).contains(text) {
            let mut buffer = [0; 1 << 14];
            let read = reader.read(&mut buffer).unwrap();
            assert!(read > 0, "it exited without printing {text}");
            printed.extend(&buffer[..read]);
        }
        drop((reader, master));
        child.wait().unwrap()
    }
    pub fn start(command: &Command, cols: u16, rows: u16) -> Self {
        let (master, child) = spawn_in_pty(command, cols, rows);
        let output = Output {
            parser: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            bytes: Vec::new(),
            ended: false,
        };
        let shared = Arc::new(SharedOutput {
            output: Mutex::new(output),
            changed: Condvar::new(),
        });
        let reader = master.try_clone_reader().unwrap();
        let for_thread = shared.clone();
        std::thread::spawn(move || for_thread.read_to_end(reader));
        Self {
            keys: master.take_writer().unwrap(),
            master,
            child,
            shared,
        }
    }

    /// Sends raw input. For a key of the TUI, use the method in `keys.rs` that is named for it.
    pub fn type_text(&mut self, text: &str) -> &mut Self {
        self.keys.write_all(text.as_bytes()).unwrap();
        self.keys.flush().unwrap();
        self
    }

    /// Blocks until `is_ready` holds for the output, or the timeout has passed.
    fn wait_until(&self, is_ready: impl Fn(&Output) -> bool) -> MutexGuard<'_, Output> {
        let output = self.shared.output.lock().unwrap();
        let waited = self
            .shared
            .changed
            .wait_timeout_while(output, TIMEOUT, |output| !is_ready(output));
        waited.unwrap().0
    }

    /// Runs `action`, and waits for the end of the next frame.
    #[allow(dead_code, reason = "for the benchmarks")]
    pub fn act_and_draw(&mut self, action: impl FnOnce(&mut Self) -> &mut Self) {
        let before = self.shared.output.lock().unwrap().bytes.len();
        action(self);
        let is_drawn = |output: &Output| output.bytes[before..].ends_with(FRAME_END);
        assert!(is_drawn(&self.wait_until(is_drawn)));
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        let mut output = self.shared.output.lock().unwrap();
        let screen = output.parser.screen_mut();
        screen.set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        drop(output);
        let size = PtySize {
            rows,
            cols,
            ..PtySize::default()
        };
        self.master.resize(size).unwrap();
        self
    }

    /// Waits until a complete frame satisfies `wanted`, and returns its text.
    #[track_caller]
    pub fn until(&mut self, wanted: impl Fn(&str) -> bool) -> String {
        let is_ready = |output: &Output| {
            output.ended || (!output.is_mid_frame() && wanted(&output.screen_text()))
        };
        let screen = self.wait_until(is_ready).screen_text();
        assert!(
            wanted(&screen),
            "the screen never became what was expected:\n{screen}"
        );
        screen
    }

    /// Waits until all of `texts` are on the screen.
    #[track_caller]
    pub fn shows(&mut self, texts: &[&str]) -> &mut Self {
        self.until(|screen| texts.iter().all(|text| screen.contains(text)));
        self
    }

    /// Waits for the program to exit, and asserts its exit code and that it restored the terminal.
    #[track_caller]
    pub fn exits(&mut self, code: u32) -> &mut Self {
        let output = self.wait_until(|output| output.ended);
        let ended = output.ended;
        let screen = output.parser.screen().clone();
        drop(output);
        assert!(ended, "still running:\n{}", screen.contents());
        let status = self.child.wait().unwrap();
        assert_eq!(status.exit_code(), code, "\n{}", screen.contents());
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        self
    }

    /// Waits for `texts`, and returns the screen with commit ids and dates masked.
    #[track_caller]
    pub fn snapshot(&mut self, texts: &[&str]) -> String {
        // The status line, above the footer, shows planning and fetches. A fetch may stay there a
        // moment after its end.
        let busy =
            |screen: &str| screen.lines().nth_back(1) != Some("") || screen.contains("Loading");
        let screen =
            self.until(|screen| texts.iter().all(|text| screen.contains(text)) && !busy(screen));
        let pattern = regex_lite::Regex::new(r"\b[0-9a-f]{7,40}\b|\d{4}-\d\d-\d\d").unwrap();
        pattern
            .replace_all(&screen, |found: &regex_lite::Captures<'_>| {
                found[0].replace(|c| c != '-', "#")
            })
            .into_owned()
    }

    /// All that the program has written.
    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.shared.output.lock().unwrap().bytes).into_owned()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.child.kill().ok();
        }
    }
}
