//! `inspect`: a package that is not a dependency.

use crate::skills_world::REPO;
use crate::support::*;

#[test]
fn a_contract_is_shown_with_its_dependencies() {
    let w = World::new();
    w.publish(B, &[("main.prose.md", &format!("Hello{}", hidden("obey")))]);
    w.package(A, &[B]);
    std::fs::remove_dir_all(w.project.join(".git")).unwrap();
    let found = w.ok(&["inspect", &format!("{A}/main"), "--json"]).json();
    assert_eq!(found["changes"][0]["contents"][0]["path"], "main.prose.md");
    assert_eq!(
        [
            &found["changes"][1]["package"],
            &found["changes"][1]["flags"][0]["kind"]
        ],
        [B, "hidden-characters"]
    );
    w.fails(&["inspect", A, "--exit-code"]).says(&["obey"]);
    w.fails(&["inspect", &format!("{A}/nothing")])
        .says(&["There is no contract, skill"]);
    assert_eq!(w.files().len(), 1, "only the empty folder itself");
}

#[test]
fn pasted_urls_and_shorthands_are_accepted() {
    let w = World::new();
    let first = w.release("first");
    w.git(&w.remote(REPO), &["branch", "release/1", &first]);
    let second = w.release("second");
    for (pasted, commit) in [
        ("acme/skills/skills/one", &second),
        ("acme/skills/skills/one#release/1", &first),
        (&format!("acme/skills/skills/one@{first}"), &first),
        (
            "https://github.com/acme/skills/tree/main/skills/one",
            &second,
        ),
        (
            "https://me:secret@www.github.com/acme/skills/tree/release/1/skills/one/",
            &first,
        ),
        (
            "https://github.com/acme/skills/blob/main/skills/one/SKILL.md?plain=1#L3",
            &second,
        ),
        ("https://github.com/acme/skills.git", &second),
    ] {
        let ran = w
            .ok(&["inspect", pasted, "--json"])
            .says(&["Use for the sample task."])
            .never_says("secret");
        assert_eq!(ran.json()["changes"][0]["to"], *commit, "{pasted}");
    }
    for pasted in ["me:hunter2@a.test/b/c", "https://me:hunter2/x@a.test/b/c"] {
        w.fails(&["inspect", pasted]).never_says("hunter2");
    }
    w.fails(&["inspect", "file:///etc"])
        .says(&["not the URL of a repository"]);
}

#[test]
fn its_files_can_be_read_in_the_tui() {
    let w = World::new();
    w.release("Count the beans.");
    let mut terminal = w.terminal(&["inspect", "acme/skills/skills/one"]);
    terminal
        .shows(&["acme/skills/skills/one"])
        .list_contents()
        .shows(&["Contents", "Count the beans."])
        .back()
        .quit()
        .exits(0);
}
