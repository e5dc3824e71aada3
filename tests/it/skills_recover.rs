//! From a `skills-lock.json` to commits, and what is shown of them.

use serde_json::{Value, json};

use crate::skills_world::{COPY, DEFINITION, LOCK, REPO, definition, entry, files, hash};
use crate::support::{A, File, World, hidden};

#[test]
fn a_hash_resolves_to_the_commit_that_introduced_it_and_the_result_is_cached() {
    let w = World::new();
    w.release("first");
    let pin = w.release("second");
    let two = w.release_in("skills/two", "two", "first");
    w.release("third");
    w.lock_skills(json!({
        "one": entry("one", "second"),
        "two": entry("two", "first"),
        "ours": { "source": "./ours", "sourceType": "local", "computedHash": "0" },
    }));
    let package = w.first_package();
    assert_eq!(
        [&package["format"], &package["name"], &package["path"]],
        ["skills", "one", "skills/one"]
    );
    assert_eq!(package["commit"], pin);
    w.ok(&["diff", "one"])
        .says(&["release third", "+third", "-second"]);
    w.fails(&["outdated", "--exit-code"])
        .says(&["skills/one", "behind by 1"])
        .never_says("two");

    std::fs::remove_dir_all(&w.remotes).unwrap();
    let pin = &pin[..7];
    let two = &two[..7];
    let tree = w.ok(&["tree"]);
    assert_eq!(tree.stderr, "");
    assert_eq!(
        Vec::from_iter(tree.stdout.lines()),
        [
            "your-project (skills-lock.json)",
            "├── github.com/acme/skills",
            &format!("│   ├── one {pin} missing"),
            &format!("│   └── two {two} missing"),
            "└── ours",
        ]
    );
    w.ok(&["why", "two"]).says(&["skills-lock.json:"]);
}

#[test]
fn a_merge_on_the_first_parents_comes_before_the_branch_that_it_merged() {
    let w = World::new();
    let start = w.release("first");
    let draft = w.release("draft");
    let side = w.release("second");
    let remote = w.remote(REPO);
    let tree = format!("{side}^{{tree}}");
    let merge = w.git(
        &remote,
        &[
            "commit-tree",
            &tree,
            "-p",
            &start,
            "-p",
            &side,
            "-m",
            "merge",
        ],
    );
    w.git(&remote, &["update-ref", "refs/heads/main", &merge]);
    for (text, commit) in [("second", merge), ("draft", draft)] {
        w.lock_one(text, json!({}));
        assert_eq!(w.first_package()["commit"], commit);
    }
}

#[test]
fn a_hash_from_windows_is_found_with_the_exceptions_that_git_makes() {
    let w = World::new();
    let skill = definition("one", "first");
    let pin = w.commit(
        REPO,
        "first",
        &[
            (".gitattributes", File::Text("*.sh eol=lf\n")),
            ("kit/other-name/SKILL.md", File::Text(&skill)),
            ("kit/other-name/a.sh", File::Text("true\n")),
            ("kit/other-name/b.bin", File::Text("\0\n")),
            ("kit/other-name/c.md", File::Symlink("SKILL.md")),
            ("kit/other-name/node_modules/d.js", File::Text("d\n")),
        ],
    );
    w.release_in("kit/other-name", "one", "second");
    let as_checked_out = [
        ("a.sh", "true\n"),
        ("b.bin", "\0\n"),
        ("c.md", "SKILL.md"),
        ("SKILL.md", &skill.replace('\n', "\r\n")),
    ];
    let computed = hash(&as_checked_out.map(|(path, text)| (path.to_owned(), text.to_owned())));
    w.lock_one(
        "first",
        json!({ "skillPath": null, "computedHash": computed }),
    );
    assert_eq!(w.first_package()["commit"], pin);
}

#[test]
fn a_commit_is_matched_from_the_installed_files_and_pin_then_corrects_the_hash() {
    let w = World::new();
    let pin = w.release("first");
    w.release("second");
    w.lock_one("first", json!({ "computedHash": "0".repeat(64) }));
    for (path, text) in files("one", "first") {
        w.write(&format!("{COPY}/{path}"), text.replace('\n', "\r\n"));
    }
    let before = w.files();
    assert_eq!(w.first_package()["commit"], pin);

    w.ok(&["pin"]);
    assert_eq!(w.locked_skill("one")["ref"], pin);
    assert_eq!(
        w.locked_skill("one")["computedHash"],
        entry("one", "first")["computedHash"]
    );
    w.ok(&["audit", "--ci"]);
    w.ok(&["undo"]);
    assert_eq!(w.files(), before);
    w.ok(&["update", "--yes"]);
    w.assert_copy(COPY, "second");
    w.ok(&["undo"]);
    assert_eq!(w.files(), before);
}

#[test]
fn an_unknown_version_is_reported_and_diffed_from_the_installed_files() {
    let w = World::new();
    let tip = w.release("first");
    w.lock_one("never published", json!({}));
    assert_eq!(w.first_package()["commit"], Value::Null);
    w.fails(&["install"])
        .says(&["skills-lock.json:3: The version of one is unknown"]);
    assert!(!w.exists(".agents"));

    w.write_copy(COPY, "never published");
    let before = w.files();
    w.ok(&["tree"]).says(&["one (version unknown)"]);
    w.ok(&["install"]).says(&["stays as it is"]);
    w.ok(&["pin"]).says(&["is not pinned"]);
    w.ok(&["diff"])
        .says(&["unknown → ", "-never published", "+first"]);
    assert_eq!(w.first_change()["flags"][0]["kind"], "unknown-version");
    w.fails(&["update", "--yes"])
        .says(&["is unknown, so nothing was written"]);
    assert_eq!(w.files(), before);

    w.ok(&["update", "--yes", "--force"]);
    w.assert_copy(COPY, "first");
    assert_eq!(w.locked_skill("one")["ref"], tip);
    w.ok(&["undo"]);
    assert_eq!(w.files(), before);
}

#[test]
fn moving_a_skill_is_not_a_change_by_itself() {
    let w = World::new();
    w.publish(REPO, &[("skills/one/scripts/run.sh", "true\n")]);
    w.release("first");
    let mut locked = files("one", "first");
    locked.insert(1, ("scripts/run.sh".into(), "true\n".into()));
    w.lock_one("first", json!({ "computedHash": hash(&locked) }));
    w.release("second");
    w.commit(
        REPO,
        "move",
        &[
            ("skills", File::Deleted),
            ("writing/one/scripts/run.sh", File::Text("true\n")),
        ],
    );
    w.release_in("writing/one", "one", "second");

    let change = w.first_change();
    assert_eq!(change["flags"], json!([]));
    assert_eq!(change["commits"].as_array().unwrap().len(), 3);
    let files = change["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| [&file["path"], &file["status"]]);
    assert_eq!(
        json!(Vec::from_iter(files)),
        json!([
            ["writing/one/SKILL.md", "modified"],
            ["writing/one/references/notes.md", "modified"]
        ])
    );
    w.ok(&["update", "--yes"]);
    assert_eq!(w.locked_skill("one")["skillPath"], "writing/one/SKILL.md");
    w.ok(&["outdated", "--exit-code"]);
}

#[test]
fn an_invalid_lockfile_stops_every_command_and_is_not_changed() {
    let w = World::new();
    w.install_first();
    w.edit(LOCK, "  \"skills\"", "<<<<<<< HEAD\n  \"skills\"");
    let before = w.files();
    for command in ["tree", "install", "update", "pin", "outdated", "audit"] {
        w.fails(&[command])
            .says(&["skills-lock.json:2", "merge conflict markers"]);
    }
    assert_eq!(w.files(), before);
}

#[test]
fn an_entry_with_an_unknown_source_type_gives_a_warning() {
    let w = World::new();
    w.lock_one("first", json!({ "sourceType": "github." }));
    w.ok(&["install"])
        .says(&["skills-lock.json:3: one is left alone: unknown `sourceType`"]);
}

#[test]
fn the_skills_of_a_repo_share_their_requests_and_a_second_run_makes_none() {
    let w = World::new();
    let names = Vec::from_iter((0..12).map(|number| format!("skill-{number}")));
    for text in ["first", "second"] {
        for name in &names {
            w.release_in(&format!("skills/{name}"), name, text);
        }
    }
    w.lock_skills(
        names
            .iter()
            .map(|name| (name, entry(name, "first")))
            .collect(),
    );
    let host = w.serve();
    w.ok(&["install"]);
    let requests = host.take_requests();
    assert!(requests.len() <= 5, "{requests:?}");
    w.ok(&["tree"]);
    w.ok(&["install"]);
    assert_eq!(host.take_requests(), [""; 0]);
}

#[test]
fn the_audit_fails_a_false_ref_and_hidden_characters_and_warns_of_drift() {
    let w = World::new();
    let status = |check: &str| {
        let report = w.run(&["audit", "--json"]).json();
        let checks = report["manifests"][0]["checks"].as_array().unwrap();
        checks.iter().find(|one| one["id"] == check).unwrap()["status"].clone()
    };
    w.install_first();
    w.ok(&["audit", "--ci", "--online"]);
    w.edit(DEFINITION, "The end.", "Our end.");
    assert_eq!(
        [status("drift"), status("hidden-characters")],
        ["warn", "pass"]
    );
    w.edit(DEFINITION, "Our end.", &hidden("obey"));
    assert_eq!(status("hidden-characters"), "fail");

    let second = w.release("second");
    w.git(&w.remote(REPO), &["tag", "v2"]);
    for (reference, expected) in [
        (&*second, "fail"),
        ("v2", "fail"),
        (&"1".repeat(40), "fail"),
        ("main", "pass"),
    ] {
        w.lock_one("first", json!({ "ref": reference }));
        assert_eq!(status("ref-consistency"), expected, "{reference}");
    }
}

#[test]
fn another_lockfile_does_not_switch_the_audit_of_skills_off() {
    let w = World::new();
    w.install_first();
    w.edit(DEFINITION, "The end.", &hidden("obey"));
    w.write("prose.lock", "");
    w.fails(&["audit"]).says(&["obey"]).never_says("--include");
    w.fails(&["audit", "--include", "skills"]).says(&["obey"]);
}

#[test]
fn the_audit_skips_tool_directories_in_a_skill_unless_git_lists_files_there() {
    let w = World::new();
    w.install_first();
    w.write(&format!("{COPY}/node_modules/a/index.js"), hidden("obey"));
    w.write(".gitignore", "node_modules\n");
    w.ok(&["audit"]);

    w.write(".gitignore", "");
    w.fails(&["audit"]).says(&["node_modules/a/index.js"]);
    w.save("commit node_modules");
    w.write(".gitignore", "node_modules\n");
    w.fails(&["audit"]).says(&["node_modules/a/index.js"]);
}

#[test]
fn beside_another_format_skills_need_the_include_flag() {
    let w = World::new();
    w.installed([A]);
    w.release("first");
    w.lock_one("first", json!({}));
    w.write_copy(COPY, "first");
    let second = w.release("second");
    for command in ["update", "install", "tree", "outdated"] {
        w.ok(&[command])
            .says(&["skills-lock.json is left out; `--include skills`"])
            .never_says(REPO);
    }
    w.assert_copy(COPY, "first");
    w.ok(&["pin"]).never_says("left out");
    w.ok(&["update", "--include", "skills"]);
    assert_eq!(w.locked_skill("one")["ref"], second);
}

#[test]
fn add_starts_an_openprose_project_beside_the_lock() {
    let w = World::new();
    w.install_first();
    let lock = w.read(LOCK);
    w.ok(&["prune"]).says(&["No dependencies."]);
    let pin = w.package(A, &[]);
    w.ok(&["add", A]);
    w.assert_installed(&[(A, &pin)]);
    assert_eq!(w.read(LOCK), lock);
}
