//! The shell steps of `docs/ci.md`, run as a fresh runner would, against a local remote and a
//! stand-in `gh`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

const PAGE: &str = include_str!("../../docs/ci.md");
const GH: &str = r#"echo "$1 $2" >> "$HOME/gh.log"
case "$2" in
  list) if [ -e "$HOME/body" ]; then echo 7; fi ;;
  create | edit) for last; do :; done; cp "$last" "$HOME/body" ;;
esac"#;

/// The scripts in the page's YAML block of that number, except those that install programs.
fn scripts(block: usize) -> Vec<String> {
    let from_block = PAGE.split("```yaml\n").nth(block + 1).unwrap();
    let (yaml, _) = from_block.split_once("```").unwrap();
    let document: Value = serde_saphyr::from_str(yaml).unwrap();
    // A block is either a workflow with one job, or a bare list of steps.
    let steps = match document["jobs"].as_object() {
        Some(jobs) => &jobs.values().next().unwrap()["steps"],
        None => &document,
    };
    let mut scripts = Vec::new();
    for step in steps.as_array().unwrap() {
        let name = step["name"].as_str().unwrap_or_default();
        if !name.starts_with("Install")
            && let Some(script) = step["run"].as_str()
        {
            scripts.push(script.to_owned());
        }
    }
    scripts
}

/// Runs a workflow in a new clone of `branch`, with an empty cache. Returns the folder that was
/// `$RUNNER_TEMP`.
fn run(w: &World, block: usize, branch: &str, code: i32) -> tempfile::TempDir {
    let temp = tempfile::tempdir().unwrap();
    let checkout = temp.path().join("checkout");
    w.git(
        &w.top,
        &[
            "clone",
            "--quiet",
            "--branch",
            branch,
            "origin.git",
            checkout.to_str().unwrap(),
        ],
    );
    let programs = Path::new(env!("CARGO_BIN_EXE_prosedeps")).parent().unwrap();
    let mut last: Option<Ran> = None;
    for script in [scripts(3), scripts(block)].concat() {
        // Only the last script may fail.
        if let Some(previous) = last.take() {
            previous.exits(0);
        }
        let mut bash = w.program("bash");
        bash.current_dir(&checkout).args(["-e", "-c", &script]);
        bash.env(
            "PATH",
            format!(
                "{}:{}:{}",
                w.top.display(),
                programs.display(),
                w.env["PATH"]
            ),
        );
        bash.env("PROSEDEPS_CACHE_DIR", temp.path().join("cache"))
            .env("RUNNER_TEMP", temp.path());
        bash.env("GITHUB_STEP_SUMMARY", temp.path().join("summary.md"))
            .env("GITHUB_BASE_REF", "main");
        last = Some(bash.output().unwrap().into());
    }
    last.unwrap().exits(code);
    temp
}

/// `release` publishes a version with that text, and returns its commit.
fn run_each_twice(w: &World, lock: &str, release: impl Fn(&str) -> String) {
    w.save("Start");
    w.git(
        &w.top,
        &["clone", "--quiet", "--bare", "project", "origin.git"],
    );
    w.script("gh", GH);
    let identity = fs::read_to_string(w.home.join(".gitconfig")).unwrap();
    let without = identity.replace(
        "name = Test\nemail = test@example.test",
        "useConfigOnly = true",
    );
    fs::write(w.home.join(".gitconfig"), without).unwrap();

    run(w, 2, "main", 0);
    assert!(
        !w.home.join("gh.log").exists(),
        "with nothing new there is no pull request"
    );
    for text in ["second", "third"] {
        let commit = release(text);
        run(w, 2, "main", 0);
        assert!(
            w.git(
                &w.top.join("origin.git"),
                &["show", &format!("update-pins:{lock}")]
            )
            .contains(&commit)
        );
        assert!(
            fs::read_to_string(w.home.join("body"))
                .unwrap()
                .contains(&commit[..7])
        );

        let reviewed = run(w, 1, "update-pins", 0);
        assert!(
            fs::read_to_string(reviewed.path().join("summary.md"))
                .unwrap()
                .contains(&commit[..7])
        );
        let audited = run(w, 0, "update-pins", 0);
        let sarif: Value =
            serde_json::from_slice(&fs::read(audited.path().join("audit.sarif")).unwrap()).unwrap();
        let rule = &sarif["runs"][0]["tool"]["driver"]["rules"][0];
        assert!(rule["fullDescription"]["text"].is_string() && rule["help"]["text"].is_string());
    }
    assert_eq!(
        fs::read_to_string(w.home.join("gh.log")).unwrap(),
        "pr list\npr create\npr list\npr edit\n"
    );
}

#[test]
fn the_workflows_run_in_an_openprose_project() {
    let w = World::new();
    w.installed([A]);
    run_each_twice(&w, "prose.lock", |_| w.package(A, &[]));
}

#[test]
fn the_workflows_run_in_a_skills_project() {
    let w = World::new();
    let first = w.release("first");
    w.lock_one("first", json!({ "ref": first }));
    w.ok(&["install"]);
    run_each_twice(&w, "skills-lock.json", |text| w.release(text));
}

#[test]
#[ignore = "needs apm on the PATH"]
fn the_workflows_run_in_an_apm_project() {
    let mut w = World::new();
    w.apm_skill(A, "first");
    w.apm_install(&[A]);
    run_each_twice(&w, "apm.lock.yaml", |text| w.apm_skill(A, text));
}
