//! Two commands, timed in turns.

use std::time::Instant;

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
    println!("{case:24} {ours:7.3} s   {peer} {theirs:7.3} s   ratio {:.3}", ours / theirs);
}

/// Prints the peak resident memory of a cold install, where GNU time is there to tell it.
pub fn memory(w: &World) {
    let ran = w.shell(r#"rm -rf deps ../cache && env time -f %M "$0" -q install"#);
    match ran.stderr.trim().parse::<u64>().ok().filter(|_| ran.code == Some(0)) {
        Some(kib) => println!("{:24} {:7} MiB", "peak memory, cold", kib / 1024),
        None => println!("peak memory was not measured: {}", ran.stderr.trim()),
    }
}
