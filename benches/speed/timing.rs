//! Two commands, timed in turns.

use std::time::{Duration, Instant};

use crate::support::World;

pub const RUNS: usize = 5;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints the median times of two shell scripts, in which `$0` is the binary. `stale` is removed before each turn.
pub fn compare(w: &World, case: &str, stale: &str, ours: &str, (peer, theirs): (&str, &str)) {
    let seconds = |script| {
        let began = Instant::now();
        w.shell(script).exits(0);
        began.elapsed().as_secs_f64()
    };
    let turn = |_| {
        w.shell(&format!("rm -rf {stale}")).exits(0);
        (seconds(ours), seconds(theirs))
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..RUNS).map(turn).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    println!(
        "{case:24} {ours:7.3} s   {peer} {theirs:7.3} s   ratio {:.3}",
        ours / theirs
    );
}

/// Prints the peak memory of a cold install: all that was resident, and the part that was not a mapped file.
/// Linux's `/proc` is read every millisecond.
pub fn memory(w: &World) {
    w.shell("rm -rf deps ../cache").exits(0);
    let mut child = w.command(&["-q", "install"]).spawn().unwrap();
    let mut peaks = [("VmHWM:", 0), ("RssAnon:", 0)];
    while child.try_wait().unwrap().is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        for (name, peak) in &mut peaks {
            let kib = status
                .split_whitespace()
                .skip_while(|word| word != name)
                .nth(1);
            *peak = kib
                .map_or(0, |kib| kib.parse::<u64>().unwrap() / 1024)
                .max(*peak);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success());
    match peaks {
        [(_, 0), _] => println!("peak memory was not measured: there is no /proc"),
        [(_, all), (_, own)] => {
            println!(
                "{:24} {all:7} MiB resident, {own} MiB less mapped files",
                "peak memory, cold"
            )
        }
    }
}
