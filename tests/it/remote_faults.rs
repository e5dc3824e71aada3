//! The remote is not what it was.

use std::fs;

use crate::support::*;

/// Replaces the repo's whole history, and returns the new tip.
fn rewrite(w: &World, repo: &str) -> String {
    fs::remove_dir_all(w.remote(repo)).unwrap();
    w.package(repo, &[])
}

#[test]
fn a_missing_repo_is_reported_with_its_chain() {
    let w = World::new();
    let _host = w.serve();
    w.package(A, &[B]);
    w.needs(&[A, C]);
    let before = w.files();
    let chain = format!(
        "Required by {A} (main.prose.md:6)\n  Required by your-project (src/main.prose.md:4)"
    );
    w.fails(&["install"]).says(&[
        &format!("Cannot fetch {B}: repository not found"),
        &chain,
        C,
        "hint:",
    ]);
    assert_eq!(
        w.run(&["install", "--json"]).json()["errors"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(w.files(), before);
}

#[test]
fn an_empty_repo_is_reported_as_empty() {
    for config in CLIENTS {
        let w = World::new();
        let _host = w.serve();
        w.configure(config);
        w.git(
            &w.top,
            &["init", "-q", "--bare", w.remote(A).to_str().unwrap()],
        );
        w.needs(&[A]);
        w.fails(&["install"]).says(&[&format!("{A} is empty")]);
    }
}

#[test]
fn a_pinned_commit_that_is_gone_is_an_error_that_an_update_fixes() {
    let w = World::new();
    let _host = w.serve();
    let old = w.package(A, &[]);
    w.needs(&[A]);
    let new = rewrite(&w, A);
    for pin in [&*old, &old[..8]] {
        w.write("prose.lock", lock_text(&[(A, pin)]));
        w.fails(&["install"])
            .says(&[&format!("{A} has no commit {pin}"), "prosedeps update"]);
        assert!(!w.exists("deps"));
    }
    w.ok(&["update"]).says(&["no longer has the pinned commit"]);
    w.assert_installed(&[(A, &new)]);
}

#[test]
fn rewritten_history_is_flagged_with_the_commits_lost() {
    let w = World::new();
    let [old] = w.installed([A]);
    let new = rewrite(&w, A);
    w.ok(&["diff"])
        .says(&["History was rewritten", &format!("lost {}", &old[..7])]);
    w.ok(&["update"]).says(&["1 commit lost"]);
    w.assert_installed(&[(A, &new)]);
}

#[test]
fn a_renamed_default_branch_is_followed() {
    for client in CLIENTS {
        let w = World::new();
        w.configure(client);
        w.installed([A]);
        let new = w.package(A, &[]);
        w.git(&w.remote(A), &["branch", "-m", "main", "trunk"]);
        w.ok(&["update"]);
        w.assert_installed(&[(A, &new)]);
        w.git(&w.remote(A), &["symbolic-ref", "HEAD", "refs/heads/gone"]);
        w.fails(&["update"])
            .says(&["default branch does not exist"]);
    }
}

#[test]
fn a_pin_that_no_branch_reaches_is_fetched_by_its_id() {
    let w = World::new();
    let _host = w.serve();
    let first = w.package(A, &[]);
    let loose = w.package(A, &[]);
    w.git(&w.remote(A), &["update-ref", "refs/heads/main", &first]);
    w.write("prose.lock", lock_text(&[(A, &loose)]));
    w.ok(&["install"]);
    w.assert_installed(&[(A, &loose)]);
}

#[test]
fn a_warning_says_that_submodules_and_lfs_files_are_not_fetched() {
    let w = World::new();
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
    let pin = w.commit(
        A,
        "big",
        &[
            ("vendor", File::Submodule),
            (".gitattributes", File::Text("*.bin filter=lfs\n")),
            ("model.bin", File::Text(pointer)),
        ],
    );
    w.ok(&["add", A]).says(&[
        "submodules are not fetched",
        "Git LFS; that content is not fetched",
    ]);
    w.assert_installed(&[(A, &pin)]);
    w.ok(&["install", "--force"]).says(&["Nothing to change"]);
}
