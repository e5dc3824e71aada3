//! `outdated` and `audit --ci` on 30 repos, against apm's own.

use crate::support::World;
use crate::timing;

pub fn run() {
    if which::which("apm").is_err() {
        return println!("apm is not on the PATH, so the comparison with it is left out");
    }
    let mut w = World::new();
    let repos: Vec<_> = (0..30)
        .map(|n| format!("git.example.test/bench/r{n}"))
        .collect();
    repos
        .iter()
        .for_each(|repo| _ = w.apm_package(repo, "First.", &[]));
    w.apm_install(&repos.iter().map(String::as_str).collect::<Vec<_>>());
    repos
        .iter()
        .step_by(3)
        .for_each(|repo| _ = w.apm_package(repo, "Second.", &[]));
    assert_eq!(w.ok(&["outdated"]).stdout.lines().count(), 10);

    println!(
        "30 APM packages, 10 of them behind, over file://, median of {}",
        timing::RUNS
    );
    timing::compare(
        &w,
        "outdated, cold cache",
        "../cache",
        r#""$0" outdated"#,
        ("apm", "apm outdated"),
    );
    timing::compare(
        &w,
        "outdated, warm cache",
        "",
        r#""$0" outdated"#,
        ("apm", "apm outdated"),
    );
    timing::compare(
        &w,
        "audit --ci, warm cache",
        "",
        r#""$0" audit --ci"#,
        ("apm", "apm audit --ci"),
    );
}
