//! Logs and renames, against what git itself says.

use crate::apm_world::{entry, folder, skill};
use crate::support::*;

const FOLDERS: [&str; 4] = ["skills/a", "skills/b", "skills/deep/c", "d"];

/// Side branches that are merged as they are, or with their changes dropped; modes that change; a
/// folder that goes and comes back. It prints the commits to pin.
const TANGLED_HISTORY: &str = r#"set -e
git init -q -b main ../work && cd ../work
n=0
save() {
    n=$((n + 1))
    export GIT_COMMITTER_DATE="$((1700000000 + n * 100)) +0000"
    git add -A && git commit -q --allow-empty -m "step $n"
}
edit() { mkdir -p $1 && echo $n >> $1/$2.md && save; }
for folder in skills/a skills/b skills/deep/c d; do edit $folder SKILL; done
for round in 1 2 3 4; do
    git rev-parse HEAD
    git switch -qc side$round
    edit skills/a side; edit skills/deep/c side; edit skills/deeper other
    git switch -q main
    edit skills/b main; edit skills/a main$round
    [ $round = 2 ] && strategy=ours || strategy=ort
    git merge -q --no-commit -s $strategy side$round >/dev/null 2>&1; save
    git rm -rq d; save; edit d SKILL
    chmod +x skills/b/main.md; save; chmod -x skills/b/main.md; save
done"#;

#[test]
fn each_folder_of_a_repo_has_the_commits_that_git_log_gives() {
    let w = World::new();
    let pins: Vec<_> = w
        .shell(TANGLED_HISTORY)
        .exits(0)
        .stdout
        .lines()
        .map(str::to_owned)
        .collect();
    w.git(
        &w.top,
        &[
            "clone",
            "-q",
            "--bare",
            "work",
            w.remote(A).to_str().unwrap(),
        ],
    );

    for shift in 0..pins.len() {
        let pin_of = |index: usize| &pins[(index + shift) % pins.len()];
        let declared = FOLDERS.map(|path| folder(A, path));
        let locked = FOLDERS.iter().enumerate().map(|(index, path)| {
            entry(
                A,
                pin_of(index),
                &[&format!("virtual_path: {path}"), "is_virtual: true"],
            )
        });
        w.apm_project(
            &declared.each_ref().map(String::as_str),
            &locked.collect::<Vec<_>>(),
        );
        let plan = w.ok(&["update", "--dry-run", "--json"]).json();

        for (index, path) in FOLDERS.iter().enumerate() {
            let range = format!("{}..main", pin_of(index));
            let expected = w.git(&w.remote(A), &["log", "--format=%H", &range, "--", path]);
            let changes = plan["changes"].as_array().unwrap();
            let change = changes
                .iter()
                .find(|change| change["package"] == format!("{A}/{path}"))
                .unwrap();
            let commits = change["commits"]
                .as_array()
                .unwrap()
                .iter()
                .map(|commit| commit["id"].as_str().unwrap());
            assert_eq!(
                commits.collect::<Vec<_>>(),
                expected.lines().collect::<Vec<_>>(),
                "{range} -- {path}"
            );
        }
    }
}

#[test]
fn renames_are_found_within_a_directory_but_not_into_or_out_of_it() {
    let w = World::new();
    let text = |name: &str| {
        (0..40)
            .map(|line| format!("Rule {line} of {name}{name}{name}.\n"))
            .collect::<String>()
    };
    let [moved, edited, leaving] = ["moved", "edited", "leaving"].map(text);
    let pin = w.publish(
        A,
        &[
            ("one/SKILL.md", &skill("one", "")),
            ("one/a.md", &moved),
            ("one/b.md", &edited),
            ("one/c.md", &leaving),
        ],
    );
    w.apm_project(
        &[&folder(A, "one")],
        &[entry(A, &pin, &["virtual_path: one", "is_virtual: true"])],
    );
    w.commit(
        A,
        "shuffle",
        &[
            ("one/a.md", File::Deleted),
            ("one/b.md", File::Deleted),
            ("one/c.md", File::Deleted),
            ("one/x.md", File::Text(&moved)),
            ("one/y.md", File::Text(&format!("{edited}One more.\n"))),
            ("two/c.md", File::Text(&leaving)),
        ],
    );
    w.ok(&["diff"])
        .says(&[
            "a/one/a.md b/one/x.md",
            "a/one/b.md b/one/y.md",
            "+One more.",
            "-Rule 0 of leaving",
        ])
        .never_says("-Rule 0 of edited")
        .never_says("two/c.md");
}

#[test]
fn among_very_many_files_only_those_that_keep_their_content_or_name_are_paired() {
    let w = World::new();
    let text = |number: usize| format!("{number:04} is the number of this rule.\n").repeat(40);
    let old: Vec<_> = (0..800)
        .map(|number| (format!("one/old{number}.md"), text(number)))
        .collect();
    let pin = w.publish(
        A,
        &old.iter()
            .map(|(path, text)| (path.as_str(), text.as_str()))
            .collect::<Vec<_>>(),
    );
    w.apm_project(
        &[&folder(A, "one")],
        &[entry(A, &pin, &["virtual_path: one", "is_virtual: true"])],
    );

    let mut new: Vec<_> = (2..800)
        .map(|number| (format!("one/new{number}.md"), text(number) + "More.\n"))
        .collect();
    new.push(("one/same.md".into(), text(0)));
    new.push(("one/moved/old1.md".into(), text(1) + "More.\n"));
    let deleted = old.iter().map(|(path, _)| (path.as_str(), File::Deleted));
    let added = new
        .iter()
        .map(|(path, text)| (path.as_str(), File::Text(text)));
    w.commit(A, "rename all", &deleted.chain(added).collect::<Vec<_>>());

    w.ok(&["diff"]).says(&[
        "a/one/old0.md b/one/same.md",
        "a/one/old1.md b/one/moved/old1.md",
        "a/one/old2.md b/one/old2.md",
    ]);
}
