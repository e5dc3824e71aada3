//! Installs and updates, against a git script that is told every repo in advance and runs 8 at a time.

use std::time::Duration;

use crate::support::{Fault, World, contract, lock_text};
use crate::timing;

const CLONE: &str =
    r#"git clone -qn "https://$0.git" "peer/$0" && git -C "peer/$0" checkout -q "$1""#;
const VERIFY: &str = r#"test "$(git -C "peer/$0" rev-parse HEAD)" = "$1""#;
const LIST: &str = r#"git ls-remote "https://$0.git" HEAD"#;

/// Its name, what is removed first, the command, and git's way to do the same.
const CASES: [(&str, &str, &str, &str); 5] = [
    (
        "cold, no lock",
        "peer deps ../cache prose.lock",
        "install",
        CLONE,
    ),
    (
        "cold, locked",
        "peer deps ../cache",
        "install --locked",
        CLONE,
    ),
    ("warm cache", "peer deps", "install --locked", CLONE),
    ("nothing to do", "", "install", VERIFY),
    ("update, nothing new", "", "update", LIST),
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

/// A fifth of the repos are direct, and each of those uses four more. Each holds 20 contracts of 500 words.
fn build(w: &World, count: usize) -> Vec<String> {
    let repos: Vec<_> = (0..count)
        .map(|n| format!("git.example.test/bench/r{n}"))
        .collect();
    let direct = count.div_ceil(5);
    let mut pins = String::new();
    for (n, repo) in repos.iter().enumerate() {
        let prose = |file: usize| {
            (0..500)
                .map(|word| {
                    format!(
                        "{:x} ",
                        (n * 31 + file * 977 + word * word * 7) % 2_003 * 40_503
                    )
                })
                .collect::<String>()
        };
        let mut files: Vec<_> = (0..19)
            .map(|file| (format!("lib/c{file}.prose.md"), prose(file)))
            .collect();
        let uses: Vec<_> = repos
            .iter()
            .skip(direct + 4 * n)
            .take(4)
            .map(|repo| format!("{repo}/main"))
            .collect();
        files.push((
            "main.prose.md".into(),
            contract(&uses.iter().map(String::as_str).collect::<Vec<_>>()),
        ));
        let pin = w.publish(
            repo,
            &files
                .iter()
                .map(|(path, text)| (path.as_str(), text.as_str()))
                .collect::<Vec<_>>(),
        );
        w.git(&w.remote(repo), &["repack", "-adq"]);
        pins += &lock_text(&[(repo, &pin)]);
    }
    w.needs(
        &repos[..direct]
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>(),
    );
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
        repos
            .iter()
            .for_each(|repo| host.set(repo, Fault::Private(SIGNED_IN)));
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
    for (name, stale, arguments, script) in CASES {
        let git = format!("xargs -P8 -L1 sh -c '{script}' <pins");
        timing::compare(
            &w,
            name,
            stale,
            &format!(r#""$0" {arguments}"#),
            ("git", &git),
        );
        assert_eq!(w.pins().len(), count);
    }
    timing::memory(&w);
}
