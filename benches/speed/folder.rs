//! One small folder of a large repo, against git with a filter.

use std::time::Duration;

use crate::apm_world::{entry, folder};
use crate::support::{A, World};
use crate::timing::{self, Comparison};

/// 100 commits that each add 1 MiB which does not compress. Every tenth also changes a skill.
const LARGE_REPO: &str = "git init -q ../large && cd ../large && mkdir -p media skills/one \
    && for n in $(seq 100); do \
        head -c 1048576 /dev/urandom >media/$n.bin; \
        case $n in *1) echo Rule $n. >>skills/one/SKILL.md;; esac; \
        git add . && git commit -qm $n; \
    done && git repack -adq --window=0";

/// `source` is a local repository and a folder in it; with none, a repo of 100 MiB is made.
pub fn run(source: Option<(&str, &str)>) {
    let w = World::new();
    let (repo, path) = match source {
        Some((repo, path)) => (std::path::absolute(repo).unwrap(), path),
        None => {
            w.shell(LARGE_REPO).exits(0);
            (w.top.join("large"), "skills/one")
        }
    };
    w.git(
        &w.top,
        &[
            "clone",
            "-q",
            "--bare",
            repo.to_str().unwrap(),
            w.remote(A).to_str().unwrap(),
        ],
    );
    let versions = w.git(
        &w.remote(A),
        &["log", "--first-parent", "--format=%H", "--", path],
    );
    let pin = versions
        .lines()
        .nth(1)
        .expect("the folder has two versions");
    w.apm_project(
        &[&folder(A, path)],
        &[entry(
            A,
            pin,
            &[&format!("virtual_path: {path}"), "is_virtual: true"],
        )],
    );
    let host = w.serve();
    host.set_round_trip(Duration::from_millis(50));

    println!(
        "{path} of {}, cold, 50 ms round trip, median of {}",
        repo.display(),
        timing::RUNS
    );
    let clone = format!("git clone -q --bare --filter=blob:none https://{A}.git peer");
    let log = format!("{clone} && git -C peer log {pin}..HEAD -- {path}");
    let diff = format!("{log} && git -C peer diff {pin} HEAD -- {path}");
    for (command, git) in [("outdated", log), ("diff", diff)] {
        let ours = format!(r#""$0" {command}"#);
        Comparison {
            name: command,
            remove_first: "peer ../cache",
            ours: &ours,
            other_tool: "git",
            theirs: &git,
        }
        .run(&w);

        let [our_bytes, git_bytes] = [ours, git].map(|script| {
            w.shell("rm -rf peer ../cache").exits(0);
            host.take_bytes_sent();
            w.shell(&script).exits(0);
            host.take_bytes_sent()
        });
        println!(
            "{:24} {:7} KiB git {:7} KiB",
            "  downloaded",
            our_bytes / 1024,
            git_bytes / 1024
        );
    }
}
