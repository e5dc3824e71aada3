//! Skills in the tree and in the review, in a real pseudo-terminal.

use serde_json::json;

use crate::skills_world::{COPY, DEFINITION, LOCK};
use crate::support::{A, World};

#[test]
fn the_tree_recovers_the_pins_from_a_cold_cache_also_beside_another_format() {
    let w = World::new();
    w.installed([A]);
    let pin = w.release("first");
    w.release("second");
    w.lock_one("first", json!({}));
    w.write_copy(COPY, "first");
    let mut terminal = w.terminal(&[]);
    terminal.shows(&["acme/skills", "─ one", &pin[..7], "behind by 1"]);
    terminal.quit().exits(0);
}

#[test]
fn the_review_says_whether_local_changes_are_kept() {
    let w = World::new();
    w.install_first();
    w.release("second");
    w.edit(DEFINITION, "The end.", "Our end.");
    w.terminal(&["update"])
        .shows(&[
            "Your local changes will be kept.",
            "modified: .agents/skills/one/SKILL.md",
        ])
        .write()
        .exits(0);
    assert!(
        w.read(DEFINITION)
            .ends_with("second\n\nThe middle.\n\nOur end.\n")
    );

    w.edit(DEFINITION, "second", "our wording");
    w.release("third");
    w.terminal(&["update"])
        .shows(&["Your local changes conflict with upstream's in SKILL.md."])
        .discard()
        .exits(1);
}

#[test]
fn an_unknown_version_starts_skipped_and_can_be_accepted() {
    let w = World::new();
    let tip = w.release("first");
    w.lock_one("never published", json!({}));
    w.write_copy(COPY, "never published");
    let lock = w.read(LOCK);
    let mut terminal = w.terminal(&["update"]);
    terminal.shows(&["unknown → ", "1 skipped"]);
    assert_eq!(w.read(LOCK), lock);
    terminal.toggle().shows(&["1 accepted"]).write().exits(0);
    assert_eq!(w.locked_skill("one")["ref"], tip);
    w.assert_copy(COPY, "first");
}

#[test]
fn a_write_with_a_warning_is_not_shown_as_a_failure() {
    let w = World::new();
    w.install_first();
    w.release("second");
    w.edit(DEFINITION, "The end.", "Our end.");
    let mut terminal = w.terminal(&[]);
    terminal.shows(&["behind by 1"]).update();
    terminal.shows(&["[x]"]).write();
    let screen = terminal.until(|screen| screen.contains("See 1 warning"));
    assert!(
        screen.contains("Wrote the lockfile") && screen.contains("│ ! "),
        "{screen}"
    );
    assert!(!screen.contains('✗'), "{screen}");
}

#[test]
fn a_repo_that_takes_several_requests_is_reported_as_fetched_once() {
    let w = World::new();
    let _host = w.serve();
    w.release("first");
    w.release("second");
    w.lock_one("first", json!({}));
    let ran = w.ok(&["install"]);
    assert_eq!(ran.stderr.matches("Fetched").count(), 1, "{}", ran.stderr);
}
