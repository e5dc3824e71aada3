//! Times two commands alternately, and measures memory.

use std::time::{Duration, Instant};

use crate::support::World;

pub const RUNS: usize = 5;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The same work, done by prosedeps and by another tool. Both are shell scripts, in which `$0` is
/// prosedeps.
pub struct Comparison<'a> {
    pub name: &'a str,
    /// The paths to remove before each pair of runs, separated by spaces.
    pub remove_first: &'a str,
    pub ours: &'a str,
    pub other_tool: &'a str,
    pub theirs: &'a str,
}

impl Comparison<'_> {
    /// Prints the median time of each script.
    pub fn run(&self, w: &World) {
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for _ in 0..RUNS {
            w.shell(&format!("rm -rf {}", self.remove_first)).exits(0);
            ours.push(seconds(w, self.ours));
            theirs.push(seconds(w, self.theirs));
        }
        let ours = median(ours);
        let theirs = median(theirs);
        let ratio = ours / theirs;
        let Self {
            name, other_tool, ..
        } = self;
        println!("{name:24} {ours:7.3} s   {other_tool} {theirs:7.3} s   ratio {ratio:.3}");
    }
}

fn seconds(w: &World, script: &str) -> f64 {
    let began = Instant::now();
    w.shell(script).exits(0);
    began.elapsed().as_secs_f64()
}

/// Prints the peak memory of a cold install: all that was resident, and the part that was not a
/// mapped file. Linux's `/proc` is read every millisecond.
pub fn memory(w: &World) {
    w.shell("rm -rf deps ../cache").exits(0);
    let mut child = w.command(&["-q", "install"]).spawn().unwrap();
    let mut resident = 0;
    let mut anonymous = 0;
    while child.try_wait().unwrap().is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        resident = mebibytes(&status, "VmHWM:").max(resident);
        anonymous = mebibytes(&status, "RssAnon:").max(anonymous);
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success());
    if resident == 0 {
        return println!("peak memory was not measured: there is no /proc");
    }
    let name = "peak memory, cold";
    println!("{name:24} {resident:7} MiB resident, {anonymous} MiB less mapped files");
}

/// A field of `/proc/PID/status`, or 0 if it is missing.
fn mebibytes(status: &str, field: &str) -> u64 {
    let mut words = status.split_whitespace().skip_while(|word| *word != field);
    match words.nth(1) {
        Some(kibibytes) => kibibytes.parse::<u64>().unwrap() / 1024,
        None => 0,
    }
}
