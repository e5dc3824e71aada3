//! Installs and updates, against a git script that is told every repo in advance and runs 8 at a
//! time.

use std::time::Duration;

use crate::support::{Fault, World, as_str_pairs, as_strs, contract, lock_text};
use crate::timing::{self, Comparison};

const CLONE: &str =
    r#"git clone -qn "https://$0.git" "peer/$0" && git -C "peer/$0" checkout -q "$1""#;
const VERIFY: &str = r#"test "$(git -C "peer/$0" rev-parse HEAD)" = "$1""#;
const LIST: &str = r#"git ls-remote "https://$0.git" HEAD"#;

struct Case {
    name: &'static str,
    remove_first: &'static str,
    arguments: &'static str,
    /// git's way to do the same for one repo.
    git: &'static str,
}

const CASES: [Case; 5] = [
    Case {
        name: "cold, no lock",
        remove_first: "peer deps ../cache prose.lock",
        arguments: "install",
        git: CLONE,
    },
    Case {
        name: "cold, locked",
        remove_first: "peer deps ../cache",
        arguments: "install --locked",
        git: CLONE,
    },
    Case {
        name: "warm cache",
        remove_first: "peer deps",
        arguments: "install --locked",
        git: CLONE,
    },
    Case {
        name: "nothing to do",
        remove_first: "",
        arguments: "install",
        git: VERIFY,
    },
    Case {
        name: "update, nothing new",
        remove_first: "",
        arguments: "update",
        git: LIST,
    },
];

const HELPER: &str =
    r#"helper = "!f() { cat >/dev/null; echo username=me; echo password=hunter2; }; f""#;
/// `me:hunter2`.
const SIGNED_IN: &str = "Basic bWU6aHVudGVyMg==";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Public,
    /// Every repo wants a password, which a credential helper gives.
    Private,
}

/// 500 words from a vocabulary of about 2,000, which differ from file to file.
fn filler_text(repo: usize, file: usize) -> String {
    let mut text = String::new();
    for position in 0..500 {
        let word = (repo * 31 + file * 977 + position * position * 7) % 2_003;
        text += &format!("{:x} ", word * 40_503);
    }
    text
}

/// A fifth of the repos are direct, and each of those uses four more. Each holds 20 contracts of
/// 500 words.
fn build(w: &World, count: usize) -> Vec<String> {
    let repos: Vec<_> = (0..count)
        .map(|n| format!("git.example.test/bench/r{n}"))
        .collect();
    let direct = count.div_ceil(5);
    let mut pins = String::new();
    for (n, repo) in repos.iter().enumerate() {
        let mut files: Vec<_> = (0..19)
            .map(|file| (format!("lib/c{file}.prose.md"), filler_text(n, file)))
            .collect();
        let uses: Vec<_> = repos
            .iter()
            .skip(direct + 4 * n)
            .take(4)
            .map(|repo| format!("{repo}/main"))
            .collect();
        files.push(("main.prose.md".into(), contract(&as_strs(&uses))));
        let pin = w.publish(repo, &as_str_pairs(&files));
        w.git(&w.remote(repo), &["repack", "-adq"]);
        pins += &lock_text(&[(repo, &pin)]);
    }
    w.needs(&as_strs(&repos[..direct]));
    w.write("pins", pins);
    repos
}

pub fn run(count: usize, access: Access) {
    let w = World::new();
    let repos = build(&w, count);
    let host = w.serve();
    host.set_round_trip(Duration::from_millis(50));
    if access == Access::Private {
        w.configure(&format!("[credential]\n{HELPER}"));
        for repo in &repos {
            host.set(repo, Fault::Private(SIGNED_IN));
        }
    }
    let kind = if access == Access::Private {
        "private"
    } else {
        "public"
    };
    println!(
        "{count} {kind} repos, 50 ms round trip, median of {}",
        timing::RUNS
    );
    for case in CASES {
        Comparison {
            name: case.name,
            remove_first: case.remove_first,
            ours: &format!(r#""$0" {}"#, case.arguments),
            other_tool: "git",
            theirs: &format!("xargs -P8 -L1 sh -c '{}' <pins", case.git),
        }
        .run(&w);
        assert_eq!(w.pins().len(), count);
    }
    timing::memory(&w);
}
