//! A program in a pseudo-terminal, and the screen that it draws.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(40);

struct Output {
    parser: vt100::Parser,
    bytes: Vec<u8>,
    ended: bool,
}

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    output: Arc<(Mutex<Output>, Condvar)>,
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
        let output = Arc::new((Mutex::new(output), Condvar::new()));
        let (mut reader, shared) = (master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            loop {
                let read = reader.read(&mut buffer).unwrap_or(0);
                let mut output = shared.0.lock().unwrap();
                output.parser.process(&buffer[..read]);
                output.bytes.extend(&buffer[..read]);
                output.ended = read == 0;
                shared.1.notify_all();
                if output.ended {
                    break;
                }
            }
        });
        Self {
            keys: master.take_writer().unwrap(),
            master,
            child,
            output,
        }
    }

    /// Types `keys`: `\r` is Enter, `\x03` Ctrl-C.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keys
            .write_all(keys.as_bytes())
            .and_then(|()| self.keys.flush())
            .unwrap();
        self
    }

    /// Types `keys`, and waits for the end of the next frame.
    #[allow(dead_code, reason = "for the benchmarks")]
    pub fn press_and_draw(&mut self, keys: &str) {
        let before = self.output.0.lock().unwrap().bytes.len();
        self.press(keys);
        let drawing = |output: &mut Output| !output.bytes[before..].ends_with(b"\x1b[?2026l");
        assert!(
            !self
                .output
                .1
                .wait_timeout_while(self.output.0.lock().unwrap(), PATIENCE, drawing)
                .unwrap()
                .1
                .timed_out()
        );
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.output
            .0
            .lock()
            .unwrap()
            .parser
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master
            .resize(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
        self
    }

    /// Waits until a whole frame satisfies `wanted`, and gives its text.
    #[track_caller]
    pub fn until(&mut self, wanted: impl Fn(&str) -> bool) -> String {
        let text = |output: &Output| {
            let screen = output.parser.screen();
            screen
                .rows(0, screen.size().1.get())
                .map(|row| row.trim_end().to_owned() + "\n")
                .collect::<String>()
        };
        // The program brackets each frame as a synchronized update.
        let mid_frame = |output: &Output| {
            output
                .bytes
                .windows(8)
                .rev()
                .find(|bytes| bytes.starts_with(b"\x1b[?2026"))
                == Some(b"\x1b[?2026h")
        };
        let waiting =
            |output: &mut Output| !output.ended && (mid_frame(output) || !wanted(&text(output)));
        let screen = text(
            &self
                .output
                .1
                .wait_timeout_while(self.output.0.lock().unwrap(), PATIENCE, waiting)
                .unwrap()
                .0,
        );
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

    /// Waits for the program's end, and asserts its exit code and that it gave the terminal back.
    #[track_caller]
    pub fn exits(&mut self, code: u32) -> &mut Self {
        let output = self
            .output
            .1
            .wait_timeout_while(self.output.0.lock().unwrap(), PATIENCE, |output| {
                !output.ended
            })
            .unwrap()
            .0;
        let (ended, screen) = (output.ended, output.parser.screen().clone());
        drop(output);
        assert!(ended, "still running:\n{}", screen.contents());
        assert_eq!(
            self.child.wait().unwrap().exit_code(),
            code,
            "\n{}",
            screen.contents()
        );
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        self
    }

    /// Clicks the first place where `text` stands; with `button` 65, turns the wheel down there.
    #[track_caller]
    pub fn mouse(&mut self, button: u8, text: &str) -> &mut Self {
        let screen = self.until(|screen| screen.contains(text));
        let (row, line) = screen
            .lines()
            .enumerate()
            .find(|(_, line)| line.contains(text))
            .unwrap();
        let column = line[..line.find(text).unwrap()].chars().count();
        self.press(&format!("\x1b[<{button};{};{}M", column + 1, row + 1))
    }

    /// Waits for `texts`, and gives the screen with what differs between runs, ids and dates, made the same.
    #[track_caller]
    pub fn snapshot(&mut self, texts: &[&str]) -> String {
        // The status line, above the footer, shows planning and fetches. A fetch may stay there a moment after its end.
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
        String::from_utf8_lossy(&self.output.0.lock().unwrap().bytes).into_owned()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.child.kill().ok();
        }
    }
}
