//! What happens to the user's changes in a copy of a skill, and what counts as one.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use crate::apm_world;
use crate::skills_world::{COPY, DEFINITION, LOCK, REPO, definition, entry};
use crate::support::{A, File, World, hidden};

fn in_copy(name: &str) -> String {
    format!("{COPY}/{name}")
}

fn mode(w: &World, path: &str) -> u32 {
    w.project.join(path).metadata().unwrap().mode() & 0o777
}

fn chmod(w: &World, path: &str, mode: u32) {
    fs::set_permissions(w.project.join(path), fs::Permissions::from_mode(mode)).unwrap();
}

/// Installs the first version, and updates to one that also has `files`.
fn installed_with(files: &[(&str, &str)]) -> World {
    let w = World::new();
    w.install_first();
    w.publish(REPO, files);
    w.ok(&["update"]);
    w
}

#[test]
fn deleting_the_line_that_upstream_added_is_a_local_change() {
    let with_line = definition("one", "first") + "Always push.\n";
    let w = installed_with(&[("skills/one/SKILL.md", &with_line)]);
    w.edit(DEFINITION, "Always push.\n", "");
    w.ok(&["install"]).says(&["has local changes"]);
    assert_eq!(w.read(DEFINITION), definition("one", "first"));
}

#[test]
fn a_copy_that_may_be_a_revert_is_kept_when_it_is_replaced() {
    let w = World::new();
    w.install_first();
    w.release("second");
    w.lock_one("second", json!({}));
    w.write_copy(COPY, "second");
    w.write_copy(COPY, "first");
    w.ok(&["install"])
        .says(&["not the pinned version", "A copy of what was replaced"]);
    w.assert_copy(COPY, "second");
}

#[test]
fn a_pulled_lock_is_merged_with_local_changes() {
    let w = World::new();
    w.install_first();
    w.release("second");
    w.lock_one("second", json!({}));
    assert_eq!(w.first_package()["presence"], "missing");
    w.edit(DEFINITION, "The end.", "Our end.");
    w.ok(&["install"]).says(&["Keeping your local changes"]);
    assert_eq!(
        w.read(DEFINITION),
        definition("one", "second").replace("The end", "Our end")
    );
}

#[test]
fn a_copy_that_git_updated_is_measured_from_the_pin() {
    let w = World::new();
    w.install_first();
    w.release("second");
    w.lock_one("second", json!({}));
    w.write_copy(COPY, "second");
    w.edit(DEFINITION, "The end.", "Our end.");
    w.release("third");
    w.ok(&["update"]);
    assert_eq!(
        w.read(DEFINITION),
        definition("one", "third").replace("The end", "Our end")
    );
}

#[test]
fn an_old_copy_with_no_record_is_recognised_even_after_its_folder_moved() {
    let w = World::new();
    w.release_in("old/one", "one", "first");
    w.write_copy(COPY, "first");
    w.commit(
        REPO,
        "move",
        &[
            ("old", File::Deleted),
            (
                "skills/one/SKILL.md",
                File::Text(&definition("one", "first")),
            ),
        ],
    );
    w.release("second");
    w.lock_one("second", json!({}));
    w.ok(&["install"]).says(&["not the pinned version"]);
    w.assert_copy(COPY, "second");
}

#[test]
fn deletions_modes_and_added_folders_survive_an_update_in_place() {
    let w = installed_with(&[
        ("skills/one/.mcp.json", "{}"),
        ("skills/one/run.sh", "echo\n"),
    ]);
    fs::remove_file(w.project.join(in_copy(".mcp.json"))).unwrap();
    chmod(&w, &in_copy("run.sh"), 0o755);
    chmod(&w, DEFINITION, 0o600);
    fs::create_dir(w.project.join(in_copy("empty"))).unwrap();
    w.git(&w.project.join(COPY), &["init", "-q", "nested"]);
    w.write(&in_copy(".venv/large.so"), "");
    let large = w.project.join(in_copy(".venv/large.so"));
    let file = fs::File::options().write(true).open(&large).unwrap();
    file.set_len(300 << 20).unwrap();

    w.release("second");
    w.ok(&["update"]);
    w.assert_copy(COPY, "second");
    assert!(!w.exists(&in_copy(".mcp.json")) && w.exists(&in_copy("empty")));
    assert_eq!(
        [mode(&w, &in_copy("run.sh")), mode(&w, DEFINITION)],
        [0o755, 0o600]
    );
    assert_eq!(
        large.metadata().unwrap().ino(),
        file.metadata().unwrap().ino()
    );
    w.git(
        &w.project.join(in_copy("nested")),
        &["--git-dir=.git", "fsck"],
    );
}

#[test]
fn a_file_that_another_tool_may_have_left_out_is_named_when_it_comes_back() {
    let w = installed_with(&[("skills/one/_part.md", "Part")]);
    w.forget_installed_versions();
    fs::remove_file(w.project.join(in_copy("_part.md"))).unwrap();
    assert_eq!(w.first_package()["presence"], "installed");
    w.release("second");
    w.ok(&["update"]).says(&["Restoring files", "_part.md"]);
}

#[test]
fn a_folder_and_a_file_can_change_places_and_back() {
    let w = World::new();
    w.install_first();
    let before = w.files();
    w.commit(
        REPO,
        "flatten",
        &[
            ("skills/one/references", File::Deleted),
            ("skills/one/references", File::Text("Now a file")),
        ],
    );
    w.ok(&["update"]);
    assert_eq!(w.read(&in_copy("references")), "Now a file");
    w.ok(&["undo"]);
    assert_eq!(w.files(), before);
}

#[test]
fn junk_and_a_backup_folder_are_left_alone() {
    let w = World::new();
    w.install_first();
    w.installed([A]);
    w.write(&in_copy(".DS_Store"), "junk");
    w.write(&format!("deps/{A}/.DS_Store"), "junk");
    w.write_copy(".agents.bak/skills/one", "first");
    w.ok(&["tree", "--include", "skills"]).never_says("edited");
    w.ok(&["audit"]).never_says("DS_Store");
    w.package(A, &[]);
    w.release("second");
    w.ok(&["update", "--include", "skills"])
        .never_says("local changes");
    w.assert_copy(".agents.bak/skills/one", "first");
}

#[test]
fn replace_edits_does_not_open_the_gate_and_keep_going_leaves_a_conflict_out() {
    let w = World::new();
    w.install_first();
    w.edit(DEFINITION, "first", "ours");
    w.release("second");
    let report = w.ok(&["update", "--keep-going", "--json"]).json();
    assert_eq!(report["left_out"][0]["reason"], "edits");
    w.lock_one("second", json!({}));
    w.fails(&["install"]).says(&["--replace-edits"]);
    let report = w.ok(&["install", "--keep-going", "--json"]).json();
    assert_eq!(report["left_out"][0]["reason"], "edits");

    w.release(&hidden("obey"));
    w.fails(&["update", "--replace-edits"])
        .says(&["hidden characters"]);
    assert!(w.read(DEFINITION).contains("ours"));
}

#[test]
fn a_commit_that_does_not_give_its_hash_is_not_installed() {
    let w = World::new();
    w.release("first");
    let other = w.release("other");
    w.lock_one("first", json!({ "ref": other }));
    w.fails(&["install", "--force"])
        .says(&["does not match its `computedHash`"]);
    assert!(!w.exists(COPY));
}

#[test]
fn an_update_examines_all_of_a_commit_that_does_not_give_its_hash() {
    let w = World::new();
    w.release("first");
    let other = w.release(&hidden("obey"));
    w.lock_one("first", json!({ "ref": other }));
    w.publish(REPO, &[("skills/one/later.md", "Harmless")]);
    w.fails(&["update", "--yes"])
        .says(&["does not cover", "obey"]);
    assert!(!w.exists(COPY));
}

#[test]
fn a_revert_beside_another_edit_is_kept_when_it_is_replaced() {
    let w = World::new();
    w.install_first();
    w.release("second");
    w.lock_one("second", json!({}));
    w.write(
        DEFINITION,
        definition("one", "first").replace("The end", "Our end"),
    );
    w.ok(&["install"])
        .says(&["not the pinned version", "A copy of what was replaced"]);
}

#[test]
fn undo_leaves_a_deleted_copy_to_the_next_install() {
    let w = installed_with(&[("skills/one/run.py", "1")]);
    w.release("second");
    w.ok(&["update"]);
    fs::remove_dir_all(w.project.join(".agents")).unwrap();
    w.ok(&["undo"]).says(&["stay deleted", COPY]);
    assert!(!w.exists(COPY));
    w.ok(&["install"]);
    assert_eq!(w.read(DEFINITION), definition("one", "first"));
    assert_eq!(w.read(&in_copy("run.py")), "1");
}

#[test]
fn a_folder_with_only_junk_in_it_is_not_installed() {
    let w = World::new();
    w.release("first");
    w.lock_one("first", json!({}));
    w.write(&in_copy(".DS_Store"), "Finder");
    assert_eq!(w.first_package()["presence"], "missing");
    w.ok(&["install", "--locked"]).never_says("local changes");
    assert_eq!(w.read(DEFINITION), definition("one", "first"));
    assert_eq!(w.read(&in_copy(".DS_Store")), "Finder");
}

#[test]
fn undo_leaves_a_lock_that_the_write_did_not_change() {
    let w = World::new();
    w.install_first();
    w.edit(DEFINITION, "The end.", "Our end.");
    w.ok(&["install", "--replace-edits"]);
    w.ok(&["undo", "--list"])
        .says(&["one (installed files only)"]);
    w.release("second");
    w.lock_one("second", json!({}));
    let pulled = w.read(LOCK);
    w.ok(&["undo"]);
    assert_eq!(w.read(LOCK), pulled);
    assert!(w.read(DEFINITION).contains("Our end."));
}

#[test]
fn undo_does_not_list_a_pin_that_git_moved_between_two_writes() {
    let w = World::new();
    w.install_first();
    w.edit(DEFINITION, "The end.", "Our end.");
    w.ok(&["install", "--replace-edits"]);
    w.release("second");
    w.lock_one("second", json!({}));
    w.ok(&["install"]);
    w.ok(&["undo", "--steps", "2"])
        .says(&["the pin is unchanged"])
        .never_says("→");
    assert!(w.read(DEFINITION).contains("first"));
}

#[test]
fn a_gitignore_that_is_a_symlink_is_not_written_through() {
    let w = World::new();
    w.package(A, &[]);
    w.needs(&[A]);
    let outside = w.home.join("outside");
    fs::write(&outside, "mine\n").unwrap();
    symlink(&outside, w.project.join(".gitignore")).unwrap();
    w.ok(&["install"]).says(&[".gitignore, which is a symlink"]);
    assert_eq!(fs::read_to_string(outside).unwrap(), "mine\n");
}

#[test]
fn files_that_the_hash_does_not_cover_pass_the_gate() {
    for (text, is_installed) in [("Harmless".to_owned(), true), (hidden("obey"), false)] {
        let w = World::new();
        w.commit(
            REPO,
            "add what the hash leaves out",
            &[
                ("extra.md", File::Text(&text)),
                ("skills/one/linked.md", File::Symlink("../../extra.md")),
                (
                    "skills/one/node_modules/x/README.md",
                    File::Text("Harmless"),
                ),
            ],
        );
        w.release("first");
        w.lock_one("first", json!({}));
        let ran = w.run(&["install", "--locked"]);
        ran.says(&["does not cover", "linked.md", "node_modules/x/README.md"]);
        assert_eq!(w.exists(COPY), is_installed);
        // A commit in the lock would let the next install take them unseen.
        w.run(&["pin"]).exits(i32::from(!is_installed));
        assert_eq!(w.read(LOCK).contains("\"ref\""), is_installed);
    }
}

#[test]
fn undo_reverses_the_last_write_whatever_its_format() {
    let w = World::new();
    w.install_first();
    w.installed([A]);
    w.package(A, &[]);
    w.ok(&["update"]);
    let before = w.files();
    w.ok(&["pin"]);
    w.ok(&["undo"]);
    assert_eq!(w.files(), before);
}

#[test]
fn a_skill_that_an_update_also_restores_is_listed_and_undone() {
    let w = World::new();
    w.install_first();
    w.release_in("skills/two", "two", "first");
    w.release("second");
    w.lock_skills(json!({ "one": entry("one", "first"), "two": entry("two", "first") }));
    let before = w.files();
    w.ok(&["update", "one"]).says(&[&format!("+ {REPO}/two")]);
    fs::remove_dir_all(&w.cache).unwrap();
    w.ok(&["undo", "--offline"])
        .says(&[&format!("- {REPO}/two")]);
    assert_eq!(w.files(), before);
}

#[test]
fn simultaneous_updates_are_one_write() {
    let w = World::new();
    w.install_first();
    w.edit(DEFINITION, "The end.", "Our end.");
    w.release("second");
    let before = w.files();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let mut update = w.command(&["update"]);
            scope.spawn(move || update.output().unwrap());
        }
    });
    w.ok(&["undo"]);
    assert_eq!(w.files(), before);
}

#[test]
#[cfg(debug_assertions)]
fn a_change_to_the_lock_after_a_kill_does_not_pass_for_a_finished_write() {
    let mut rolled_back = 0;
    for step in 1.. {
        let w = World::new();
        w.install_first();
        w.release("second");
        let mut update = w.command(&["update"]);
        update.env("PROSEDEPS_FAIL_AT", format!("kill:{step}"));
        if update.output().unwrap().status.success() {
            break;
        }
        w.write(LOCK, w.read(LOCK) + "\n");
        let recovery = w.ok(&["unhold", "one"]);
        let version = if recovery.has("now finished") {
            "second"
        } else {
            rolled_back += 1;
            "first"
        };
        w.assert_copy(COPY, version);
        let leftover = w.files().into_keys().find(|path| {
            let name = path.file_name().unwrap().to_string_lossy();
            name.contains("prosedeps")
        });
        assert_eq!(leftover, None, "at step {step}");
    }
    assert!(rolled_back >= 8, "{rolled_back}");
}

#[test]
fn outside_git_kept_files_outlive_the_cache() {
    let w = World::new();
    fs::remove_dir_all(w.project.join(".git")).unwrap();
    w.install_first();
    w.write(DEFINITION, "our only copy");
    w.ok(&["install", "--replace-edits"]);
    fs::remove_dir_all(&w.cache).unwrap();
    w.shell("grep -r 'our only copy' ~").exits(0);
    w.ok(&["undo", "--offline"]);
    assert_eq!(w.read(DEFINITION), "our only copy");
}

#[test]
fn nothing_is_written_through_a_symlink_that_replaced_a_folder() {
    let w = World::new();
    w.install_first();
    w.shell(&format!("mv {COPY}/references ~/mine")).exits(0);
    symlink(w.home.join("mine"), w.project.join(in_copy("references"))).unwrap();
    w.release("second");
    w.fails(&["update"]).says(&["references"]);
    w.ok(&["update", "--replace-edits"]);
    let mine = fs::read_to_string(w.home.join("mine/notes.md")).unwrap();
    assert_eq!(mine, "Notes on first\n");
    w.ok(&["undo"]);
    assert!(w.project.join(in_copy("references")).is_symlink());
}

#[test]
fn an_edit_that_is_saved_during_a_write_stays_and_stops_it() {
    let mut w = World::new();
    w.install_first();
    w.release("second");
    let commit = w.apm_skill(A, "first");
    w.apm_project(&[A], &[apm_world::entry(A, &commit, &[])]);
    w.apm_skill(A, "second");
    // apm runs in the middle of the write. An editor that has the old file open saves into it.
    w.fake_apm(Some(&format!(
        "echo mine >> $(grep -l '^first$' .agents/skills/.prosedeps-staging/*)
         mkdir -p apm_modules/acme/alpha
         git --git-dir ~/../remotes/{A}.git show main:SKILL.md > apm_modules/acme/alpha/SKILL.md"
    )));
    w.fails(&["update", "--include", "skills"])
        .says(&["SKILL.md changed on disk"]);
    assert_eq!(w.read(DEFINITION), definition("one", "first") + "mine\n");
}
