//! The handover, with scripts in apm's place that fail, lie or hang.

use sha2::{Digest, Sha256};

use crate::apm_world::*;
use crate::support::*;

const DEPLOYED: &str = ".claude/skills/alpha/SKILL.md";

/// A clone with `alpha` deployed at its tag `v1`. Gives that commit, and the one at `v2`.
fn behind(script: Option<&str>) -> (World, String, String) {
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
    let (w, ..) = behind(None);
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
fn apm_is_handed_the_new_pin_and_every_other_byte() {
    let script = "[ -e ~/apm.yml ] || { cp apm.yml apm.lock.yaml ~; echo \"$* ${GIT_DIR-unset}\" > ~/call; }; exit 1";
    let (mut w, old, new) = behind(Some(script));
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
    let handed = |name| std::fs::read_to_string(w.home.join(name)).unwrap();
    assert_eq!(handed("apm.yml"), manifest.replace("#v1", "#v2"));
    assert_eq!(
        handed("apm.lock.yaml"),
        lock.replace(&old, &new)
            .replace("ref: v1", "ref: v2")
            .replace("  content_hash: sha256:00\r\n", "")
    );
    assert_eq!(handed("call"), "install unset\n");
}

#[test]
fn whatever_goes_wrong_is_named_and_taken_back() {
    let copy = "mkdir -p apm_modules/acme/alpha .claude/skills/alpha; cd apm_modules/acme/alpha";
    let reviewed =
        format!("({copy}; git --git-dir ~/../remotes/{A}.git show v2:SKILL.md > SKILL.md)");
    let cases = [
        (
            "mkdir -p .claude/skills/x; echo > .claude/skills/x/y; echo > apm.yml; echo 'no https://me:secret@h/x' >&2; exit 3",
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
        let (w, ..) = behind(Some(script));
        let before = w.apm_files();
        w.fails(&["update", "--yes"])
            .says(&[words, "are as they were"])
            .never_says("secret");
        assert_eq!(w.apm_files(), before, "{script}");
        w.fails(&["undo"]).says(&["nothing to undo"]);
    }
}

#[test]
fn an_interrupt_ends_apm_and_takes_everything_back() {
    let (w, ..) = behind(Some("echo > apm.lock.yaml; echo working; exec sleep 600"));
    let before = w.apm_files();
    w.terminal(&["update", "--yes"])
        .shows(&["working"])
        .interrupt()
        .exits(130);
    assert_eq!(w.apm_files(), before);
}

#[test]
fn edits_in_a_package_that_moves_stop_the_write() {
    let (w, ..) = behind(Some("touch ~/ran; exit 1"));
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
fn a_lock_cannot_have_files_outside_the_project_removed() {
    let (w, ..) = behind(Some("exit 1"));
    std::fs::write(w.home.join("SKILL.md"), skill("alpha", "v1")).unwrap();
    std::os::unix::fs::symlink(&w.home, w.project.join("link")).unwrap();
    let lock = w.read("apm.lock.yaml");
    for name in ["../home/SKILL.md", "link/SKILL.md"] {
        w.write("apm.lock.yaml", lock.replace(DEPLOYED, name));
        let written = w
            .home
            .join("SKILL.md")
            .metadata()
            .unwrap()
            .modified()
            .unwrap();
        w.fails(&["update", "--yes", "--force"])
            .says(&["`apm install` failed"]);
        assert_eq!(
            w.home
                .join("SKILL.md")
                .metadata()
                .unwrap()
                .modified()
                .unwrap(),
            written
        );
    }
}
