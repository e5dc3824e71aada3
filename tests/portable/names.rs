//! Names that only some disks can hold. Where the disk can, they must still be installed.

use std::fs;

use serde_json::json;

use crate::skills_world::{COPY, REPO};
use crate::support::{A, File, World, lock_text};
use crate::{binary_is_for_windows, served};

fn ignores_case(w: &World) -> bool {
    binary_is_for_windows() || w.home.join(".GITCONFIG").exists()
}

/// Runs the command, which must either refuse with `refusal` and write nothing, or succeed.
#[track_caller]
fn run_expecting(w: &World, command: &[&str], is_refused: bool, refusal: &[&str]) {
    if !is_refused {
        w.ok(command);
        return;
    }
    let before = w.files();
    w.fails(command).says(refusal);
    assert_eq!(w.files(), before);
}

#[test]
fn an_update_whose_file_differs_from_another_only_in_case() {
    let (w, _host) = served();
    w.install_first();
    w.publish(REPO, &[("skills/one/references/NOTES.md", "Other notes\n")]);
    let refusal = [
        "references/NOTES.md",
        "references/notes.md",
        "case-insensitive",
    ];
    run_expecting(&w, &["update", "--yes"], ignores_case(&w), &refusal);
    w.assert_copy(COPY, "first");
}

#[test]
fn a_clone_with_directories_that_differ_only_in_case() {
    let (w, _host) = served();
    w.package(A, &[]);
    w.publish(A, &[("Docs/a.md", "A\n"), ("docs/b.md", "B\n")]);
    w.needs(&[A]);
    run_expecting(&w, &["install"], ignores_case(&w), &["Docs and docs"]);
    assert_eq!(w.exists("prose.lock"), !ignores_case(&w));
}

#[test]
fn a_skill_with_a_name_that_windows_does_not_allow() {
    for name in ["aux.md", "what?.md", "etc./notes.md", "a:b.md"] {
        let (w, _host) = served();
        w.release("first");
        // Git for Windows would refuse to commit it.
        w.configure("[core]\nprotectNTFS = false");
        w.publish(REPO, &[(&format!("skills/one/{name}"), "Text\n")]);
        let add = ["add", "acme/skills", "--skill", "one"];
        let refusal = [
            "Windows does not allow the name",
            name.split('/').next().unwrap(),
        ];
        run_expecting(&w, &add, binary_is_for_windows(), &refusal);
        assert_eq!(w.exists(COPY), !binary_is_for_windows());
    }
}

#[test]
fn a_directory_follows_a_change_of_case() {
    let (w, _host) = served();
    w.install_first();
    w.write(&format!("{COPY}/references/.DS_Store"), "junk");
    let renamed = [
        ("skills/one/references/notes.md", File::Deleted),
        ("skills/one/References/notes.md", File::Text("Notes\n")),
    ];
    w.commit(REPO, "rename", &renamed);
    w.ok(&["update", "--yes"]);
    let mut entries = fs::read_dir(w.project.join(COPY)).unwrap();
    assert!(entries.any(|entry| entry.unwrap().file_name() == "References"));
    assert_eq!(w.first_package()["presence"], "installed");

    w.ok(&["undo"]);
    w.assert_copy(COPY, "first");
    assert_eq!(w.first_package()["presence"], "installed");
}

#[test]
fn a_clone_stays_when_its_name_changes_case() {
    let (w, _host) = served();
    let [commit] = w.installed([A]);
    let respelled = A.replace("acme", "Acme");
    // The host knows both spellings, as GitHub does.
    if !w.remote(&respelled).exists() {
        let [from, to] = [A, &respelled].map(|repo| w.remote(repo).display().to_string());
        w.git(&w.top, &["clone", "--quiet", "--bare", &from, &to]);
    }
    w.needs(&[&respelled]);
    w.write("prose.lock", lock_text(&[(&respelled, &commit)]));
    w.ok(&["install", "--yes"]);
    let is_there = |repo| w.clone_of(repo).join("main.prose.md").exists();
    assert!(is_there(&respelled) || (ignores_case(&w) && is_there(A)));
}

#[test]
fn tags_and_branches_need_not_be_valid_file_names() {
    let (w, host) = served();
    let first = w.release("first");
    let second = w.release("second");
    let refs = format!(
        "{second} refs/heads/fix/aux\n{first} refs/tags/Stable\n{second} refs/tags/stable\n"
    );
    fs::write(w.remote(REPO).join("packed-refs"), refs).unwrap();
    w.lock_one("first", json!({ "ref": "Stable" }));
    w.ok(&["install"]);
    w.assert_copy(COPY, "first");
    w.ok(&["outdated", "--exit-code"]);
    w.ok(&["update", "one@stable", "--yes"]);
    w.assert_copy(COPY, "second");
    assert!(!host.has_met_system_git());
}

#[test]
fn owners_that_differ_only_in_case_share_a_directory() {
    let (w, _host) = served();
    w.installed([A, "git.example.test/Acme/beta"]);
    let installed = w.files();
    w.ok(&["install", "--locked"]);
    assert_eq!(w.files(), installed);
}

#[test]
fn a_git_directory_in_a_copy_does_not_stop_an_update() {
    let (w, _host) = served();
    w.install_first();
    w.git(&w.project.join(COPY), &["init", "--quiet"]);
    w.release("second");
    w.ok(&["update", "--yes"]);
    w.assert_copy(COPY, "second");
}
