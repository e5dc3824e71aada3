//! Skills that call other skills, and what a skill costs the agent.

use serde_json::json;

use crate::skills_world::entry;
use crate::support::World;

const CALL: &str = "Hand the draft to `/critique`.";

/// `one` is installed, and its new version calls `critique`, which calls `style`.
fn with_a_new_call() -> World {
    let w = World::new();
    w.install_first();
    w.release_in("skills/style", "style", "first");
    w.release_in("skills/critique", "critique", "Use the `style` skill.");
    w.release(CALL);
    w
}

#[test]
fn a_new_call_of_a_missing_skill_is_flagged_and_nothing_is_added_unseen() {
    let w = with_a_new_call();
    let flag = &w.first_change()["flags"][0];
    assert_eq!(flag["kind"], "needs-skill");
    assert_eq!(
        [&flag["file"], &flag["line"]],
        [&json!("skills/one/SKILL.md"), &json!(6)]
    );
    let skipped = w.ok(&["update", "--skip-flagged", "--json"]).json();
    assert_eq!(skipped["left_out"][0]["reason"], "flagged");

    w.ok(&["update"]).says(&["Calls the skill critique"]);
    assert_eq!(w.locked_names(), ["one"]);
    w.ok(&["tree"]).says(&["needs critique"]);
    w.release(&format!("{CALL} Then stop."));
    assert_eq!(w.first_change()["flags"], json!([]), "the call is not new");
}

#[test]
fn a_call_is_not_flagged_if_the_agent_has_the_skill_or_the_repo_does_not() {
    let w = with_a_new_call();
    w.write(".claude/skills/critique/SKILL.md", "Our own\n");
    assert_eq!(w.first_change()["flags"], json!([]));
    w.release("Run `/compact` first.");
    assert_eq!(w.first_change()["flags"], json!([]));
}

#[test]
fn the_review_adds_what_an_accepted_update_calls_unless_that_is_skipped() {
    let w = with_a_new_call();
    let mut terminal = w.terminal(&["update"]);
    terminal.shows(&["3 skipped", "Calls the skill critique"]);
    terminal.toggle().shows(&["3 accepted"]);
    terminal
        .go_to_bottom()
        .shows(&["Called by critique"])
        .toggle();
    // Without it, `critique` has a flag to accept.
    terminal
        .shows(&["1 undecided"])
        .up()
        .toggle()
        .shows(&["2 accepted"]);
    terminal.write().exits(0);
    assert_eq!(w.locked_names(), ["critique", "one"]);
    w.ok(&["audit", "--ci"]);
}

#[test]
fn calls_are_edges_and_remove_warns_of_them() {
    let w = World::new();
    w.release_in("skills/critique", "critique", "Go back to /one.");
    w.release(CALL);
    let critique = entry("critique", "Go back to /one.");
    w.lock_skills(json!({ "critique": critique, "one": entry("one", CALL) }));
    w.ok(&["install"]);
    let called = w.first_package();
    assert_eq!(called["requires"], json!(["github.com/acme/skills/one"]));
    w.ok(&["why", "critique"])
        .says(&["skills/one → ", "skills/one/SKILL.md:6"]);
    w.ok(&["tree"]).says(&["└── critique"]);
    w.ok(&["tree", "--invert"]).says(&["your-project"]);
    w.ok(&["remove", "critique"])
        .says(&["critique is called by one"]);
}

#[test]
fn the_tree_says_how_much_text_a_skill_costs() {
    let w = World::new();
    w.install_first();
    let description = "Use for the sample task.".len();
    let instructions = "first\n\nThe middle.\n\nThe end.".len();
    assert_eq!(
        w.first_package()["cost"],
        json!({
            "description": { "characters": description, "estimated_tokens": 6 },
            "instructions": { "characters": instructions, "estimated_tokens": 7 },
        })
    );
}

#[test]
fn in_the_tui_the_skills_that_one_calls_start_folded() {
    let w = World::new();
    w.release_in("skills/style", "style", "first");
    w.release("Use /style.");
    w.lock_skills(json!({ "one": entry("one", "Use /style."), "style": entry("style", "first") }));
    let mut terminal = w.terminal(&[]);
    terminal.shows(&["▸ one"]).unfold();
    terminal.until(|screen| screen.matches("─ style").count() == 2);
    terminal.quit().exits(0);
}

#[test]
fn a_skill_to_choose_from_is_flagged_only_once_the_one_it_calls_is_skipped() {
    let w = World::new();
    w.release_in("skills/critique", "critique", "first");
    w.release(CALL);
    let mut terminal = w.terminal(&["add", "acme/skills"]);
    let screen = terminal.snapshot(&["critique", "one"]);
    assert!(!screen.contains("flagged"), "{screen}");

    terminal.accept_all().shows(&["2 accepted"]);
    terminal.skip_all().shows(&["1 flagged"]);
    terminal.until(|screen| !screen.contains("[x]"));
}
