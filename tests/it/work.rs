//! A clone that may have local changes is never deleted.

use std::fs;

use crate::support::*;

const COMMIT_AN_EDIT: &str = "echo mine > main.prose.md && git commit -qam mine";

fn main_of(w: &World, repo: &str) -> String {
    w.read(&format!("deps/{repo}/main.prose.md"))
}

#[test]
fn changes_that_exist_only_in_the_git_directory_stop_an_update() {
    for (work, expected) in [
        (
            format!("{COMMIT_AN_EDIT} && git tag mine && git checkout -q HEAD~ && rm -r .git/logs"),
            "local commit",
        ),
        (
            "git revert --no-edit HEAD && git checkout -q HEAD~".into(),
            "local commit",
        ),
        (
            "git cherry-pick --keep-redundant-commits HEAD && git reset -q --hard HEAD~".into(),
            "local commit",
        ),
        (
            format!(
                "git worktree add -q --detach ~/elsewhere && cd ~/elsewhere && {COMMIT_AN_EDIT}"
            ),
            "linked worktree",
        ),
        (
            "mv .git ~/moved && echo \"gitdir: $HOME/moved\" > .git".into(),
            "is a symlink or a file",
        ),
        (
            format!(
                "{COMMIT_AN_EDIT} && git branch mine && git checkout -q HEAD~ && echo broken > .git/config"
            ),
            "could not be read",
        ),
    ] {
        let w = World::new();
        w.package(A, &[]);
        w.installed([A]);
        w.shell(&format!("cd deps/{A} && {work}")).exits(0);
        w.package(A, &[]);
        let before = w.files();
        w.fails(&["update"])
            .says(&["would be overwritten", expected]);
        assert_eq!(w.files(), before);
    }
}

#[test]
fn a_local_commit_is_a_local_change_even_if_the_lockfile_pins_it() {
    let w = World::new();
    w.installed([A]);
    w.shell(&format!("cd deps/{A} && {COMMIT_AN_EDIT}"))
        .exits(0);
    w.write(
        "prose.lock",
        lock_text(&[(A, &w.git(&w.clone_of(A), &["rev-parse", "HEAD"]))]),
    );
    w.fails(&["update"]).says(&["local commit"]);
}

#[test]
fn a_branch_in_a_reftable_clone_is_kept() {
    let w = World::new();
    let pin = w.package(A, &[]);
    w.needs(&[A]);
    w.write("prose.lock", lock_text(&[(A, &pin)]));
    let clone = format!("git clone -q --ref-format=reftable https://{A}.git deps/{A}");
    // Git has had that format since 2.45.
    if w.shell(&clone).has("unknown option") {
        return;
    }
    w.shell(&format!(
        "cd deps/{A} && git switch -qc mine && {COMMIT_AN_EDIT} && git checkout -q {pin}"
    ))
    .exits(0);
    w.fails(&["install"]).says(&["local commit"]);
    assert_eq!(
        w.git(&w.clone_of(A), &["show", "mine:main.prose.md"]),
        "mine"
    );
}

#[test]
fn force_leaves_alone_what_an_update_does_not_move() {
    let w = World::new();
    w.installed([A, B]);
    w.write(&format!("deps/{B}/main.prose.md"), "mine");
    w.package(A, &[]);
    for command in [&["update", "alpha", "--force"][..], &["update", "--force"]] {
        w.ok(command).says(&["has local changes, and was left"]);
        assert_eq!(main_of(&w, B), "mine");
    }
}

#[test]
fn undo_restores_a_clone_whose_pin_did_not_move() {
    for work in ["echo mine > main.prose.md", COMMIT_AN_EDIT] {
        let w = World::new();
        let [pin] = w.installed([A]);
        w.shell(&format!("cd deps/{A} && {work}")).exits(0);
        w.ok(&["install", "--force"])
            .says(&["Replacing your local changes"]);
        w.assert_installed(&[(A, &pin)]);
        w.ok(&["undo"]);
        assert_eq!(main_of(&w, A), "mine\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn undo_restores_edits_across_file_systems() {
    let (w, elsewhere) = (World::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    std::os::unix::fs::symlink(elsewhere.path(), w.project.join("deps")).unwrap();
    w.installed([A]);
    w.write(&format!("deps/{A}/main.prose.md"), "mine");
    w.package(A, &[]);
    w.ok(&["update", "--force"]);
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 1);
    w.ok(&["undo"]);
    assert_eq!(main_of(&w, A), "mine");
}

#[test]
fn a_backup_outlives_the_undo_history() {
    let w = World::new();
    w.installed([A]);
    w.write(&format!("deps/{A}/notes"), "my only copy");
    w.ok(&["install", "--force"]);
    for _ in 0..6 {
        w.ok(&["hold", "alpha"]);
        w.ok(&["unhold", "alpha"]);
    }
    let records = fs::read_dir(w.project.join(".git/prosedeps/writes-v2")).unwrap();
    assert_eq!(records.count(), 10);
    w.shell("grep -r 'my only copy' .git/prosedeps/kept")
        .exits(0);
}

#[test]
fn a_file_that_is_saved_while_the_new_clone_is_built_is_kept() {
    let w = World::new();
    let [old] = w.installed([A]);
    w.package(A, &[]);
    w.ok(&["update", "--dry-run"]);
    // With the cache damaged, building the clone fetches again, and the fetch saves the file.
    let notes = w.clone_of(A).join("notes");
    let staging = w.project.join("deps/.prosedeps-staging");
    let save = format!(
        "[ -d '{}' ] && echo mine > '{}'\nexec \"$@\"",
        staging.display(),
        notes.display()
    );
    w.configure(&format!(
        "[uploadpack]\npackObjectsHook = {}",
        w.script("hook", &save)
    ));
    let overwrite_index_checksums = r"
        for index in ../cache/git-v1/*/objects/pack/*.idx; do
            cp $index x
            printf '!!!!!!!!!!!!!!!!!!!!' | dd of=x bs=1 seek=$(($(wc -c < x) - 20)) conv=notrunc
            mv -f x $index
        done";
    w.shell(overwrite_index_checksums).exits(0);
    w.fails(&["update"])
        .says(&["changed on disk while the write was being prepared"]);
    assert_eq!(w.pins()[A], old);
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine\n");
}

#[test]
fn a_deps_that_is_a_symlink_is_ignored_with_its_target() {
    let w = World::new();
    w.write(".gitignore", "deps/\n");
    fs::create_dir(w.project.join("vendor")).unwrap();
    std::os::unix::fs::symlink("vendor", w.project.join("deps")).unwrap();
    w.installed([A]);
    assert_eq!(
        w.git(&w.project, &["status", "--porcelain"]),
        "?? .gitignore\n?? prose.lock\n?? src/"
    );
    w.ok(&["audit", "--ci"]);
}
