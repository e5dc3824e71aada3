//! Runs another program and reads its output line by line.

use std::io;
use std::io::Read;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::platform::Child;
use super::sync::Cancel;

/// How often to check for an exit or a cancellation while there is no output.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub enum Ending {
    Exited(ExitStatus),
    /// It was killed because the run was cancelled.
    Cancelled,
    /// It was killed because it printed nothing for too long.
    Silent,
}

/// Runs `command`, and calls `on_line` for each line of its stdout and stderr. A carriage return
/// also ends a line, since that is how progress is written.
pub fn run(
    mut command: Command,
    cancel: &Cancel,
    longest_silence: Option<Duration>,
    mut on_line: impl FnMut(&str),
) -> io::Result<Ending> {
    let (output, input) = io::pipe()?;
    command.stdout(input.try_clone()?).stderr(input);
    // This drops `command`, which would hold the pipe's write end open.
    let mut child = Child::spawn(command)?;

    let chunks = read_in_background(output);
    let mut unfinished = Vec::new();
    let mut last_output = Instant::now();
    let status = loop {
        let is_silent = longest_silence.is_some_and(|limit| last_output.elapsed() > limit);
        if cancel.is_cancelled() || is_silent {
            child.kill()?;
            return Ok(if is_silent {
                Ending::Silent
            } else {
                Ending::Cancelled
            });
        }
        // Checked before the pipe is read, so that no last line is missed.
        let status = child.try_wait()?;
        match (chunks.recv_timeout(POLL_INTERVAL), status) {
            (Ok(chunk), _) => {
                last_output = Instant::now();
                unfinished.extend(chunk);
                take_lines(&mut unfinished, &mut on_line);
            }
            // A program that it started, such as an ssh master connection, may keep the pipe open.
            (Err(_), Some(status)) => break status,
            (Err(RecvTimeoutError::Disconnected), None) => {
                std::thread::sleep(Duration::from_millis(1));
            }
            (Err(RecvTimeoutError::Timeout), None) => {}
        }
    };
    unfinished.push(b'\n');
    take_lines(&mut unfinished, &mut on_line);
    Ok(Ending::Exited(status))
}

fn read_in_background(mut output: io::PipeReader) -> Receiver<Vec<u8>> {
    let (sender, chunks) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = output.read(&mut buffer) {
            if sender.send(buffer[..length].to_vec()).is_err() {
                break;
            }
        }
    });
    chunks
}

/// Removes every complete line from `bytes`, and passes on those that are not blank.
fn take_lines(bytes: &mut Vec<u8>, on_line: &mut impl FnMut(&str)) {
    let Some(last_end) = bytes.iter().rposition(|byte| matches!(byte, b'\r' | b'\n')) else {
        return;
    };
    let whole: Vec<u8> = bytes.drain(..=last_end).collect();
    for line in String::from_utf8_lossy(&whole).split(['\r', '\n']) {
        if !line.trim().is_empty() {
            on_line(line.trim_end());
        }
    }
}
