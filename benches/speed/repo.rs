//! The cold install of one large repo, against `git clone` and a checkout.

use std::time::Duration;

use crate::support::{A, World, lock_text};
use crate::timing::{self, Comparison};

/// 500 files of 1 MiB that do not compress.
const RANDOM_FILES: &str = "git init -q ../large && cd ../large \
    && for n in $(seq 500); do head -c 1048576 /dev/urandom >$n.bin; done \
    && git add . && git commit -qm large && git repack -adq --window=0";

/// `source` is a local repository; with none, one of 500 MiB is made.
pub fn run(source: Option<&str>) {
    let w = World::new();
    let path = match source {
        Some(path) => std::path::absolute(path).unwrap(),
        None => {
            w.shell(RANDOM_FILES).exits(0);
            w.top.join("large")
        }
    };
    w.git(
        &w.top,
        &[
            "clone",
            "-q",
            "--bare",
            path.to_str().unwrap(),
            w.remote(A).to_str().unwrap(),
        ],
    );
    let pin = w.git(&w.remote(A), &["rev-parse", "HEAD"]);
    w.write("prose.lock", lock_text(&[(A, &pin)]));
    w.write("src/.gitkeep", "");
    let host = w.serve();
    println!(
        "{}, cold and locked, median of {}",
        source.unwrap_or("500 MiB"),
        timing::RUNS
    );
    let git = format!("git clone -qn https://{A}.git peer && git -C peer checkout -q {pin}");
    for delay in [0, 50] {
        host.set_round_trip(Duration::from_millis(delay));
        let case = format!("{delay} ms round trip");
        Comparison {
            name: &case,
            remove_first: "peer deps ../cache",
            ours: r#""$0" install --locked"#,
            other_tool: "git",
            theirs: &git,
        }
        .run(&w);
    }
    w.assert_installed(&[(A, &pin)]);
    timing::memory(&w);
}
