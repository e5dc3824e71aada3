//! `outdated` and `audit --ci` on 30 repos, against apm's own.

use crate::support::{World, as_strs};
use crate::timing::{self, Comparison};

pub fn run() {
    if which::which("apm").is_err() {
        return println!("apm is not on the PATH, so the comparison with it is left out");
    }
    let mut w = World::new();
    let repos: Vec<_> = (0..30)
        .map(|n| format!("git.example.test/bench/r{n}"))
        .collect();
    for repo in &repos {
        w.apm_package(repo, "First.", &[]);
    }
    w.apm_install(&as_strs(&repos));
    for repo in repos.iter().step_by(3) {
        w.apm_package(repo, "Second.", &[]);
    }
    assert_eq!(w.ok(&["outdated"]).stdout.lines().count(), 10);

    println!(
        "30 APM packages, 10 of them behind, over file://, median of {}",
        timing::RUNS
    );
    Comparison {
        name: "outdated, cold cache",
        remove_first: "../cache",
        ours: r#""$0" outdated"#,
        other_tool: "apm",
        theirs: "apm outdated",
    }
    .run(&w);
    Comparison {
        name: "outdated, warm cache",
        remove_first: "",
        ours: r#""$0" outdated"#,
        other_tool: "apm",
        theirs: "apm outdated",
    }
    .run(&w);
    Comparison {
        name: "audit --ci, warm cache",
        remove_first: "",
        ours: r#""$0" audit --ci"#,
        other_tool: "apm",
        theirs: "apm audit --ci",
    }
    .run(&w);
}
