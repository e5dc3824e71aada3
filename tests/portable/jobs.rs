use std::fs;

use serde_json::json;

use crate::served;
use crate::skills_world::{COPY, DEFINITION, LOCK, definition, files, hash};
use crate::support::{A, B, World};

/// A link, or a copy on a disk that has no links.
const FOR_CLAUDE: &str = ".claude/skills/one";

fn use_claude(w: &World) {
    fs::create_dir(w.project.join(".claude")).unwrap();
}

#[test]
fn install_gives_every_agent_the_skill_through_the_built_in_client() {
    let (w, host) = served();
    use_claude(&w);
    w.install_first();
    w.assert_copy(COPY, "first");
    w.assert_copy(FOR_CLAUDE, "first");
    assert!(!host.has_met_system_git());

    let installed = w.files();
    w.ok(&["install", "--locked", "--offline"]);
    assert_eq!(w.files(), installed);
    assert_eq!(w.first_package()["presence"], "installed");
}

#[test]
fn an_update_keeps_an_edit_and_an_undo_keeps_it_too() {
    let (w, _host) = served();
    use_claude(&w);
    w.install_first();
    let first_lock = w.read(LOCK);
    w.edit(DEFINITION, "The end.", "Our end.");
    let edited = |text| definition("one", text).replace("The end.", "Our end.");

    let second = w.release("second");
    w.ok(&["update", "--yes"]);
    assert_eq!(w.locked_skill("one")["ref"], second);
    assert_eq!(w.read(DEFINITION), edited("second"));
    let notes = format!("{FOR_CLAUDE}/references/notes.md");
    assert_eq!(w.read(&notes), "Notes on second\n");

    w.ok(&["undo"]);
    assert_eq!(w.read(LOCK), first_lock);
    assert_eq!(w.read(DEFINITION), edited("first"));
    assert_eq!(w.read(&notes), "Notes on first\n");
}

#[test]
fn a_skill_is_added_removed_and_brought_back() {
    let (w, _host) = served();
    use_claude(&w);
    w.release("first");
    w.ok(&["add", "acme/skills", "--skill", "one"]);
    let entry = w.locked_skill("one");
    assert_eq!(entry["skillPath"], "skills/one/SKILL.md");
    assert_eq!(entry["computedHash"], hash(&files("one", "first")));
    w.assert_copy(FOR_CLAUDE, "first");

    w.ok(&["remove", "one"]);
    assert!(!w.exists(COPY) && !w.exists(FOR_CLAUDE));
    assert!(!w.project.join(FOR_CLAUDE).is_symlink());

    w.ok(&["undo"]);
    w.assert_copy(COPY, "first");
    w.assert_copy(FOR_CLAUDE, "first");
}

#[test]
fn clones_are_installed_with_what_they_need() {
    let (w, host) = served();
    let beta = w.package(B, &[]);
    let alpha = w.package(A, &[B]);
    w.needs(&[A]);
    w.ok(&["install"]);
    w.assert_installed(&[(A, &alpha), (B, &beta)]);

    let newer = w.package(B, &[]);
    w.ok(&["update", "--yes"]);
    w.assert_installed(&[(A, &alpha), (B, &newer)]);
    w.ok(&["undo"]);
    w.assert_installed(&[(A, &alpha), (B, &beta)]);
    assert!(!host.has_met_system_git());
}

#[test]
fn a_moved_project_gets_its_links_back() {
    let (mut w, _host) = served();
    use_claude(&w);
    w.install_first();
    let moved = w.top.join("moved");
    fs::rename(&w.project, &moved).unwrap();
    w.project = moved;
    w.ok(&["install"]);
    w.assert_copy(FOR_CLAUDE, "first");
}

#[test]
fn a_link_that_git_checked_out_as_text_is_reported_and_left() {
    for (link, target) in [
        (FOR_CLAUDE, "../../.agents/skills/one"),
        (".claude/skills", "../.agents/skills"),
        (".claude", ".agents"),
        ("skills/one", "../.agents/skills/one"),
    ] {
        let (w, _host) = served();
        w.release("first");
        w.lock_one("first", json!({}));
        w.write(link, target);
        for command in ["install", "tree"] {
            w.ok(&[command])
                .says(&["out as a text file", link, "core.symlinks"]);
        }
        assert_eq!(w.read(link), target);
        w.assert_copy(COPY, "first");
    }
}

#[test]
fn a_text_link_in_the_place_of_the_main_copy_stops_the_install() {
    let (w, _host) = served();
    w.release("first");
    w.lock_one("first", json!({}));
    w.write(".agents/skills", "../.claude/skills");
    w.fails(&["install"])
        .says(&[".agents/skills is a symlink that git checked out as a text file"]);
}

#[test]
fn a_text_link_goes_with_its_skill() {
    let (w, _host) = served();
    w.install_first();
    w.write(FOR_CLAUDE, "../../.agents/skills/one");
    w.ok(&["remove", "one"]).never_says("core.symlinks");
    assert!(!w.exists(FOR_CLAUDE));
    w.ok(&["undo"]);
    assert_eq!(w.read(FOR_CLAUDE), "../../.agents/skills/one");
}

#[test]
fn a_copy_of_an_unknown_version_reaches_every_agent() {
    let (w, _host) = served();
    use_claude(&w);
    w.release("first");
    w.lock_one("never published", json!({}));
    w.write_copy(COPY, "never published");
    w.ok(&["install"]).says(&["stays as it is", FOR_CLAUDE]);
    w.assert_copy(FOR_CLAUDE, "never published");
}

#[test]
fn a_read_only_file_is_updated() {
    let (w, _host) = served();
    w.install_first();
    let path = w.project.join(DEFINITION);
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    for text in ["second", "third"] {
        w.release(text);
        w.ok(&["update", "--yes"]).never_says("could not clean up");
        w.assert_copy(COPY, text);
    }
}
