//! `outdated` and `update` agree about what upstream has for a skill.

use serde_json::json;

use crate::skills_world::{COPY, LOCK, REPO};
use crate::support::{File, World};

#[test]
fn a_removed_skill_is_gone_and_keeps_its_pin() {
    let w = World::new();
    w.install_first();
    w.commit(
        REPO,
        "remove",
        &[
            ("skills/one", File::Deleted),
            ("README.md", File::Text("Skills\n")),
        ],
    );
    let lock = w.read(LOCK);

    w.ok(&["outdated", "--exit-code"]).says(&["  gone ("]);
    let status = &w.ok(&["outdated", "--json"]).json()["packages"][0];
    assert_eq!(
        status["gone"],
        format!("{REPO} no longer has the skill one")
    );
    assert_eq!(status["tied"], false);

    let update = w.ok(&["update", "--json"]).json();
    assert_eq!(update["left_out"][0]["reason"], "gone");
    assert_eq!(update["changes"], json!([]));
    assert_eq!(w.read(LOCK), lock);
    w.assert_copy(COPY, "first");
}

#[test]
fn a_skill_is_outdated_when_the_target_of_its_symlink_changes() {
    let w = World::new();
    w.install_first();
    w.commit(
        REPO,
        "link",
        &[
            ("shared/notes.md", File::Text("First\n")),
            (
                "skills/one/notes.md",
                File::Symlink("../../shared/notes.md"),
            ),
        ],
    );
    w.ok(&["update"]);
    w.commit(
        REPO,
        "unrelated",
        &[("shared/other.md", File::Text("Other\n"))],
    );
    w.ok(&["outdated", "--exit-code"]);

    w.commit(
        REPO,
        "reword",
        &[("shared/notes.md", File::Text("Second\n"))],
    );
    w.fails(&["outdated", "--exit-code"]).says(&["behind by 1"]);
    w.ok(&["update"]);
    assert_eq!(w.read(&format!("{COPY}/notes.md")), "Second\n");
    w.ok(&["outdated", "--exit-code"]);
}
