//! Writes to an APM project, with a fake apm that fails, installs the wrong thing or hangs.

use sha2::{Digest, Sha256};

use crate::apm_world::*;
use crate::support::*;

const DEPLOYED: &str = ".claude/skills/alpha/SKILL.md";

/// A project with `alpha` deployed at its tag `v1`. Also returns the commits of `v1` and `v2`.
fn outdated_project(script: Option<&str>) -> (World, String, String) {
    let mut w = World::new();
    w.fake_apm(script);
    let [old, new] = ["v1", "v2"].map(|tag| {
        let commit = w.apm_skill(A, tag);
        w.apm_tag(A, tag, &commit);
        commit
    });
    let hash: String = Sha256::digest(skill("alpha", "v1"))
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let fields = [
        "resolved_ref: v1 # ours",
        "package_type: claude_skill",
        &format!("deployed_files: [.claude/skills/alpha, {DEPLOYED}]"),
        &format!("deployed_file_hashes: {{{DEPLOYED}: 'sha256:{hash}'}}"),
        "content_hash: sha256:00",
        "x-future: 1",
    ];
    w.apm_project(&[&format!("{A}#v1  # why")], &[entry(A, &old, &fields)]);
    w.write(DEPLOYED, skill("alpha", "v1"));
    (w, old, new)
}

#[test]
fn without_apm_nothing_is_reviewed_or_written() {
    let (w, ..) = outdated_project(None);
    let before = w.files();
    w.ok(&["tree"]).never_says("missing");
    w.fails(&["update", "--yes"])
        .says(&["apm is not on the PATH"]);
    w.fails(&["install"]).says(&["apm is not on the PATH"]);
    w.terminal(&["update"])
        .exits(1)
        .shows(&["apm is not on the PATH"]);
    assert_eq!(w.files(), before);
}

#[test]
fn apm_gets_the_new_pin_with_the_rest_of_the_files_unchanged() {
    // Saves the files and the arguments of its first call.
    let script = r#"
        if [ ! -e ~/apm.yml ]; then
            cp apm.yml apm.lock.yaml ~
            echo "$* ${GIT_DIR-unset}" > ~/call
        fi
        exit 1"#;
    let (mut w, old, new) = outdated_project(Some(script));
    let [manifest, lock] = ["apm.yml", "apm.lock.yaml"].map(|name| {
        w.write(
            name,
            format!("\u{feff}# Ours\n{}", w.read(name)).replace('\n', "\r\n"),
        );
        w.read(name)
    });
    w.env.insert(
        "GIT_DIR".into(),
        w.project.join(".git").display().to_string(),
    );
    w.fails(&["update", "--yes"]);
    let seen_by_apm = |name| std::fs::read_to_string(w.home.join(name)).unwrap();
    assert_eq!(seen_by_apm("apm.yml"), manifest.replace("#v1", "#v2"));
    assert_eq!(
        seen_by_apm("apm.lock.yaml"),
        lock.replace(&old, &new)
            .replace("ref: v1", "ref: v2")
            .replace("  content_hash: sha256:00\r\n", "")
    );
    assert_eq!(seen_by_apm("call"), "install unset\n");
}

#[test]
fn every_failure_of_apm_is_reported_and_rolled_back() {
    let copy = "mkdir -p apm_modules/acme/alpha .claude/skills/alpha; cd apm_modules/acme/alpha";
    let reviewed =
        format!("({copy}; git --git-dir ~/../remotes/{A}.git show v2:SKILL.md > SKILL.md)");
    let cases = [
        (
            "mkdir -p .claude/skills/x; echo > .claude/skills/x/y; echo > apm.yml; \
             echo 'no https://me:secret@h/x' >&2; exit 3",
            "no https://***@h/x",
        ),
        ("true", "apm did not install"),
        (
            "sed -i.bak 's/commit: .*/commit: abcdef0/' apm.lock.yaml; rm apm.lock.yaml.bak",
            "but apm installed abcdef0",
        ),
        (
            "echo '- {repo_url: a/b, resolved_commit: abcdef0}' >> apm.lock.yaml",
            "github.com/a/b: apm installed abcdef0, which was not reviewed",
        ),
        ("echo '[' > apm.lock.yaml", "Invalid YAML"),
        (
            &format!("{copy}; echo other > SKILL.md"),
            "modified: SKILL.md",
        ),
        (&reviewed, "SKILL.md was not deployed"),
        (
            &format!("{reviewed}; echo other > {DEPLOYED}"),
            "does not match the hash",
        ),
        (
            &format!("{reviewed}; sed -i.bak /deployed_/d apm.lock.yaml; rm apm.lock.yaml.bak"),
            "none of its files was deployed",
        ),
    ];
    for (script, words) in cases {
        let (w, ..) = outdated_project(Some(script));
        let before = w.apm_files();
        w.fails(&["update", "--yes"])
            .says(&[words, "are as they were"])
            .never_says("secret");
        assert_eq!(w.apm_files(), before, "{script}");
        w.fails(&["undo"]).says(&["nothing to undo"]);
    }
}

#[test]
fn an_interrupt_stops_apm_and_rolls_back() {
    let (w, ..) = outdated_project(Some("echo > apm.lock.yaml; echo working; exec sleep 600"));
    let before = w.apm_files();
    w.terminal(&["update", "--yes"])
        .shows(&["working"])
        .interrupt()
        .exits(130);
    assert_eq!(w.apm_files(), before);
}

#[test]
fn edits_in_a_package_that_moves_stop_the_write() {
    let (w, ..) = outdated_project(Some("touch ~/ran; exit 1"));
    w.write(DEPLOYED, "mine");
    w.write(".claude/skills/alpha/notes.md", "mine too");
    let before = w.apm_files();
    w.ok(&["tree"]).says(&["edited"]);
    w.fails(&["update", "--yes"])
        .says(&[DEPLOYED, "--replace-edits"]);
    w.fails(&["update", "--yes", "--offline", "--force"])
        .says(&["offline"]);
    assert!(!w.home.join("ran").exists());
    w.fails(&["update", "--yes", "--force"])
        .says(&["`apm install` failed"]);
    assert_eq!(w.apm_files(), before);
}

#[test]
fn a_lockfile_cannot_cause_files_outside_the_project_to_be_removed() {
    let (w, ..) = outdated_project(Some("exit 1"));
    std::fs::write(w.home.join("SKILL.md"), skill("alpha", "v1")).unwrap();
    std::os::unix::fs::symlink(&w.home, w.project.join("link")).unwrap();
    let lock = w.read("apm.lock.yaml");
    let outside = w.home.join("SKILL.md");
    let modified = || outside.metadata().unwrap().modified().unwrap();
    for name in ["../home/SKILL.md", "link/SKILL.md"] {
        w.write("apm.lock.yaml", lock.replace(DEPLOYED, name));
        let before = modified();
        w.fails(&["update", "--yes", "--force"])
            .says(&["`apm install` failed"]);
        assert_eq!(modified(), before);
    }
}
