//! The audit of an APM install root, on locks that are written here as apm writes them.

use std::fs;

use sha2::{Digest, Sha256};

use crate::apm_world::*;
use crate::support::*;

const ROOT: &str = "apm.yml";
const DEPLOYED: &str = ".claude/skills/alpha/SKILL.md";
const COPY: &str = "apm_modules/acme/alpha";

pub fn sha256(text: &str) -> String {
    Sha256::digest(text)
        .iter()
        .fold("sha256:".to_owned(), |hex, byte| format!("{hex}{byte:02x}"))
}

/// A project with the skill `alpha` at `v1`, installed and deployed. Returns the commit.
fn installed(w: &World, text: &str) -> String {
    let commit = w.apm_skill(A, text);
    let text = skill("alpha", text);
    w.apm_tag(A, "v1", &commit);
    let fields = [
        "resolved_ref: v1",
        "package_type: claude_skill",
        &format!("deployed_files: [.claude/skills/alpha, {DEPLOYED}]"),
        &format!("deployed_file_hashes: {{{DEPLOYED}: '{}'}}", sha256(&text)),
        &format!("content_hash: {}", sha256(&format!("SKILL.md{text}"))),
    ];
    w.apm_project(&[&format!("{A}#v1")], &[entry(A, &commit, &fields)]);
    w.write(DEPLOYED, &text);
    w.write(&format!("{COPY}/SKILL.md"), &text);
    commit
}

pub fn replace(w: &World, path: &str, from: &str, to: &str) {
    let text = w.read(path);
    assert!(text.contains(from), "no {from:?} in {text}");
    w.write(path, text.replace(from, to));
}

#[test]
fn a_valid_root_passes_and_a_warm_cache_needs_no_request() {
    let w = World::new();
    let host = w.serve();
    installed(&w, "one");
    let before = w.files();
    w.audit_passes(&["--offline"])
        .shows(ROOT, &["skipped drift", "skipped hidden-characters"]);
    w.audit_passes(&["--online"]).shows(ROOT, &[]);
    assert_eq!(w.files(), before);
    host.take_requests();
    for path in [ROOT, "apm.lock.yaml"] {
        w.write(
            path,
            format!("\u{FEFF}{}", w.read(path).replace('\n', "\r\n")),
        );
    }
    replace(&w, DEPLOYED, "\n", "\r\n");
    replace(&w, &format!("{COPY}/SKILL.md"), "\n", "\r\n");
    w.audit_passes(&[]).shows(ROOT, &[]);
    assert_eq!(host.take_requests(), [""; 0]);
}

#[test]
fn the_manifest_and_the_lock_must_agree() {
    let w = World::new();
    installed(&w, "one");
    w.write(ROOT, manifest(&[&format!("{A}#v2"), B]));
    w.audit_fails(&[])
        .shows(ROOT, &["fail ref-consistency"])
        .finds(
            "ref-consistency",
            &format!("apm.yml:6: {A} asks for `v2`, but the lockfile has `v1`"),
        )
        .finds(
            "ref-consistency",
            &format!("apm.yml:7: {B} is not in the lock"),
        );
    w.write(ROOT, manifest(&[]));
    w.audit_fails(&[])
        .shows(ROOT, &["fail no-orphaned-packages"])
        .finds("no-orphaned-packages", "apm.lock.yaml:3:");
}

#[test]
fn a_malformed_entry_hides_no_other_failure() {
    let w = World::new();
    installed(&w, "one");
    w.write(ROOT, manifest(&["ref: v1", B]));
    w.write(DEPLOYED, "edited");
    let expected = [
        "fail manifest-parse",
        "fail ref-consistency",
        "skipped no-orphaned-packages",
        "fail content-integrity",
    ];
    w.audit_fails(&[])
        .shows(ROOT, &expected)
        .finds("content-integrity", &format!("{DEPLOYED}:1:"));
}

#[test]
fn a_deployed_file_may_be_absent_only_if_git_ignores_it() {
    let w = World::new();
    installed(&w, "one");
    for dir in [".claude", "apm_modules"] {
        fs::remove_dir_all(w.project.join(dir)).unwrap();
    }
    w.audit_fails(&[])
        .shows(ROOT, &["fail deployed-files-present"]);
    w.write(".gitignore", ".claude/\n");
    w.audit_passes(&[]).shows(ROOT, &[]);
    replace(&w, "apm.lock.yaml", DEPLOYED, "../home/.gitconfig");
    w.audit_fails(&[]).shows(
        ROOT,
        &[
            "fail deployed-files-present",
            "fail content-integrity",
            "warn drift",
        ],
    );
}

#[test]
fn a_changed_pin_with_stale_content_is_drift_with_or_without_a_copy() {
    let w = World::new();
    let old = installed(&w, "one");
    replace(&w, "apm.lock.yaml", &old, &w.apm_skill(A, "two"));
    w.audit_fails(&[])
        .shows(ROOT, &["fail drift"])
        .finds("drift", &format!("{COPY}/SKILL.md:1: The file differs"));
    fs::remove_dir_all(w.project.join("apm_modules")).unwrap();
    w.audit_fails(&[])
        .shows(ROOT, &["fail drift"])
        .finds("drift", "apm.lock.yaml:3: The lockfile's `content_hash`");
}

#[test]
fn hidden_characters_are_found_in_the_pin_and_in_files_that_the_lock_omits() {
    let w = World::new();
    installed(&w, &hidden("obey"));
    for dir in [".claude", "apm_modules"] {
        fs::remove_dir_all(w.project.join(dir)).unwrap();
    }
    w.write(".gitignore", ".claude/\n");
    w.audit_fails(&[])
        .shows(ROOT, &["fail hidden-characters"])
        .finds("hidden-characters", "apm.lock.yaml:3:");

    installed(&w, "clean");
    w.write("src/right_to_left.rs", "\u{202E}");
    w.audit_passes(&[]).shows(ROOT, &[]);
    w.write(".claude/rules/stray.md", hidden("obey"));
    w.write(".apm/instructions/own.instructions.md", hidden("obey"));
    w.audit_fails(&[])
        .finds("content-integrity", ".claude/rules/stray.md:1:")
        .finds(
            "hidden-characters",
            ".apm/instructions/own.instructions.md:1:",
        );
}

#[test]
fn online_finds_a_lost_tag_and_warns_of_a_moved_one() {
    let w = World::new();
    installed(&w, "one");
    w.apm_tag(A, "v1", &w.apm_skill(A, "two"));
    w.audit_passes(&["--online"])
        .shows(ROOT, &["warn refs-exist"]);
    w.git(&w.remote(A), &["tag", "--delete", "v1"]);
    w.audit_passes(&[]).shows(ROOT, &[]);
    w.audit_fails(&["--online"])
        .shows(ROOT, &["fail refs-exist"])
        .finds("refs-exist", "apm.yml:6:");
}

#[test]
fn a_checkout_with_crlf_has_the_commits_content() {
    let w = World::new();
    let attributes = "*.bat eol=crlf\n";
    let commit = w.publish(
        A,
        &[
            (".gitattributes", attributes),
            ("SKILL.md", "a\n"),
            ("bin/x.bat", "b\n"),
        ],
    );
    let marked = format!(".gitattributes{attributes}SKILL.mda\nbin/x.batb");
    for (hashed, passes) in [
        (format!("{marked}\r\n"), true),
        (format!("{marked}\n").replace('\n', "\r\n"), true),
        (marked, false),
    ] {
        let fields = [
            "package_type: claude_skill",
            &format!("content_hash: {}", sha256(&hashed)),
        ];
        w.apm_project(&[A], &[entry(A, &commit, &fields)]);
        if passes {
            w.audit_passes(&[]);
        } else {
            w.audit_fails(&[]);
        }
    }
}

#[test]
fn the_files_that_apm_adds_to_a_plugin_or_a_single_file_are_not_drift() {
    let w = World::new();
    let publish = |text| {
        w.publish(
            A,
            &[
                ("plug/plugin.json", "{}"),
                ("plug/skills/a/SKILL.md", text),
                ("a.prompt.md", text),
            ],
        )
    };
    let commit = publish("one");
    let files = [
        (".apm/skills/a/SKILL.md", "one"),
        ("apm.yml", "made"),
        ("plugin.json", "{}"),
        ("skills/a/SKILL.md", "one"),
    ];
    for (path, text) in &files {
        w.write(&format!("{COPY}/plug/{path}"), text);
    }
    w.write("apm_modules/acme/alpha-a/.apm/prompts/a.prompt.md", "one");
    w.write("apm_modules/acme/alpha-a/apm.yml", "made");
    let hash = format!(
        "content_hash: {}",
        sha256(&files.map(|(path, text)| format!("{path}{text}")).concat())
    );
    let locked = [
        entry(
            A,
            &commit,
            &["virtual_path: plug", "package_type: skill_bundle", &hash],
        ),
        entry(A, &commit, &["virtual_path: a.prompt.md"]),
    ];
    w.apm_project(&[&folder(A, "plug"), &folder(A, "a.prompt.md")], &locked);
    w.audit_passes(&[]).shows(ROOT, &[]);

    w.write(&format!("{COPY}/plug/.apm/skills/a/SKILL.md"), "edited");
    w.audit_fails(&[])
        .finds("drift", "apm.lock.yaml:3: The copy of");
    replace(&w, "apm.lock.yaml", &commit, &publish("two"));
    w.audit_fails(&[])
        .finds("drift", &format!("{COPY}/plug/skills/a/SKILL.md:1:"))
        .finds(
            "drift",
            "apm_modules/acme/alpha-a/.apm/prompts/a.prompt.md:1:",
        );
}

#[test]
fn a_lockfile_deployed_with_a_skill_is_not_an_install_root() {
    let w = World::new();
    installed(&w, "one");
    let nested = ".claude/skills/alpha/apm.yml";
    let lock = ".claude/skills/alpha/apm.lock.yaml";
    w.write(nested, manifest(&[B]));
    w.write(lock, "dependencies: []\n");
    assert_eq!(w.audit_fails(&[]).roles()[nested], "root");
    replace(
        &w,
        "apm.lock.yaml",
        "hashes: {",
        &format!("hashes: {{{lock}: '{}', ", sha256(&w.read(lock))),
    );
    // The pin has no such file, so claiming it makes the root above fail.
    w.audit_fails(&[])
        .shows(nested, &["waived lockfile-exists"])
        .shows(ROOT, &["fail drift"]);
}

#[test]
fn a_symlink_may_be_installed_as_a_copy_of_its_target() {
    let w = World::new();
    let links = [
        ("b.md", File::Symlink("SKILL.md")),
        ("docs", File::Symlink("real")),
        ("loop", File::Symlink("loop")),
    ];
    w.commit(A, "link", &links);
    let commit = w.publish(A, &[("SKILL.md", "a"), ("real/c.md", "c")]);
    let copied = [
        ("SKILL.md", "a"),
        ("b.md", "a"),
        ("docs/c.md", "c"),
        ("real/c.md", "c"),
    ];
    let hash = format!(
        "content_hash: {}",
        sha256(&copied.map(|(path, text)| format!("{path}{text}")).concat())
    );
    w.apm_project(
        &[A],
        &[entry(A, &commit, &["package_type: claude_skill", &hash])],
    );
    w.audit_passes(&[]).shows(ROOT, &[]);
    for (path, text) in &copied {
        w.write(&format!("{COPY}/{path}"), text);
    }
    w.audit_passes(&[]).shows(ROOT, &[]);
    for path in ["b.md", "docs/c.md"] {
        w.write(&format!("{COPY}/{path}"), "edited");
    }
    w.audit_fails(&[])
        .finds("drift", &format!("{COPY}/b.md:1:"))
        .finds("drift", &format!("{COPY}/docs/c.md:1:"));
}

#[test]
fn an_edited_copy_is_drift_even_without_its_commit() {
    let w = World::new();
    installed(&w, "one");
    w.write(&format!("{COPY}/SKILL.md"), "edited");
    w.audit_fails(&["--offline"])
        .shows(ROOT, &["fail drift", "skipped hidden-characters"]);
}

#[test]
fn a_deployed_file_that_was_edited_with_its_hash_is_drift() {
    let w = World::new();
    installed(&w, "one");
    let genuine = skill("alpha", "one");
    let forged = skill("alpha", "forged");
    w.write(DEPLOYED, &forged);
    replace(&w, "apm.lock.yaml", &sha256(&genuine), &sha256(&forged));
    w.audit_fails(&[]).shows(ROOT, &["fail drift"]).finds(
        "drift",
        &format!("{DEPLOYED}:1: The deployed file does not match"),
    );
    replace(&w, "apm.lock.yaml", "deployed_file_hashes:", "x:");
    w.audit_fails(&[]).shows(ROOT, &["fail drift"]);
    replace(&w, "apm.lock.yaml", &format!(", {DEPLOYED}]"), "]");
    w.audit_fails(&[]).shows(ROOT, &["fail drift"]);
}

/// A project without `apm_modules` or `content_hash`, whose lock records these deployed files.
fn deploy(w: &World, commit: &str, files: &[(&str, &str)]) {
    let hashes = Vec::from_iter(
        files
            .iter()
            .map(|(name, text)| format!("{name}: '{}'", sha256(text))),
    )
    .join(", ");
    w.apm_project(
        &[A],
        &[entry(
            A,
            commit,
            &[&format!("deployed_file_hashes: {{{hashes}}}")],
        )],
    );
    for (name, text) in files {
        w.write(name, text);
    }
}

#[test]
fn copied_files_are_compared_with_the_pin_and_converted_ones_are_counted() {
    let w = World::new();
    let source = [
        ("skills/one/SKILL.md", "See [this](../../docs/a.md).\n"),
        ("skills/two/SKILL.md", "two"),
        (".apm/instructions/style.instructions.md", "style"),
    ];
    let commit = w.publish(A, &source);
    let one = ".claude/skills/one/SKILL.md";
    let relinked = (
        one,
        "See [this](../../../apm_modules/acme/alpha/docs/a.md).\n",
    );
    deploy(
        &w,
        &commit,
        &[
            relinked,
            (".github/instructions/style.instructions.md", "style"),
        ],
    );
    w.audit_passes(&[]).shows(ROOT, &[]);
    deploy(
        &w,
        &commit,
        &[relinked, (".claude/rules/style.md", "converted")],
    );
    w.audit_passes(&[])
        .shows(ROOT, &["warn drift"])
        .finds("drift", "apm.lock.yaml:3: 1 of 2 deployed files");
    deploy(&w, &commit, &[]);
    w.audit_passes(&[]).finds(
        "drift",
        &format!("apm.lock.yaml:3: {A} could not be compared"),
    );
    for forged in [
        (one, "See [this](https://h.test/a.md).\n"),
        (one, "two"),
        (".claude/skills/one/more.md", "more"),
        (".github/instructions/style.instructions.md", "other"),
    ] {
        deploy(&w, &commit, &[forged]);
        w.audit_fails(&[]).shows(ROOT, &["fail drift"]);
    }
}

#[test]
fn a_hash_of_crlf_content_matches_either_line_ending() {
    let w = World::new();
    let text = skill("alpha", "one");
    deploy(
        &w,
        &w.apm_skill(A, "one"),
        &[(DEPLOYED, &text.replace('\n', "\r\n"))],
    );
    w.audit_passes(&[]).shows(ROOT, &[]);
    w.write(DEPLOYED, text);
    w.audit_passes(&[]).shows(ROOT, &[]);
    w.ok(&["tree"]).never_says("edited");
}

#[test]
fn changes_made_by_lfs_and_ident_filters_are_not_drift() {
    let w = World::new();
    let attributes = "*.bin filter=lfs\n*.md ident\n";
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid {}\nsize 4\n",
        sha256("data")
    );
    let commit = w.publish(
        A,
        &[
            (".gitattributes", attributes),
            ("SKILL.md", "$Id$\n"),
            ("a.bin", &pointer),
        ],
    );
    let expanded = format!(
        "$Id: {} $\n",
        w.git(&w.remote(A), &["rev-parse", "main:SKILL.md"])
    );
    let copied = [
        (".gitattributes", attributes),
        ("SKILL.md", &expanded),
        ("a.bin", "data"),
    ];
    deploy(
        &w,
        &commit,
        &[
            (DEPLOYED, &expanded),
            (".claude/skills/alpha/a.bin", "data"),
        ],
    );
    let hash = sha256(&copied.map(|(path, text)| format!("{path}{text}")).concat());
    w.write(
        "apm.lock.yaml",
        w.read("apm.lock.yaml")
            + &format!("  package_type: claude_skill\n  content_hash: {hash}\n"),
    );
    w.audit_passes(&[]).shows(ROOT, &[]);
    for (path, text) in &copied {
        w.write(&format!("{COPY}/{path}"), text);
    }
    w.audit_passes(&[]).shows(ROOT, &[]);
    w.write(&format!("{COPY}/a.bin"), "other");
    w.audit_fails(&[])
        .finds("drift", &format!("{COPY}/a.bin:1:"));
}

#[test]
fn committed_exclusions_leave_out_anything_but_the_top_level_root() {
    let w = World::new();
    w.write(ROOT, manifest(&[]));
    w.write("tests/fixtures/bad/apm.yml", "broken: [");
    w.audit_fails(&[]);
    w.write(
        ".prosedeps-exclude",
        "\u{FEFF}# Broken on purpose.\r\n tests/fixtures/ \r\n",
    );
    assert_eq!(w.audit_passes(&["-C", "tests"]).roles().len(), 1);

    w.write(".prosedeps-exclude", "**\n");
    w.write(ROOT, manifest(&[A]));
    w.write("src/main.prose.md", contract(&[]));
    w.write("src/notes.md", hidden("obey"));
    w.audit_fails(&[])
        .finds("lockfile-exists", "apm.yml:6:")
        .finds("hidden-characters", "src/notes.md:1:");
    w.write(".prosedeps-exclude", "\n[a\n");
    w.fails(&["audit"]).says(&[".prosedeps-exclude:2"]);
}

#[test]
fn tool_directories_in_a_deployed_skill_are_searched_only_if_git_lists_files_there() {
    let w = World::new();
    w.apm_project(&[], &[]);
    w.write(".claude/skills/own/.venv/lib.py", hidden("obey"));
    w.fails(&["audit"]).says(&[".venv/lib.py"]);
    w.write(".gitignore", ".venv\n");
    w.ok(&["audit"]);

    // Outside git they are always skipped, but a skill with such a name is not.
    std::fs::remove_dir_all(w.project.join(".git")).unwrap();
    w.ok(&["audit"]);
    w.write(".claude/skills/venv/SKILL.md", hidden("obey"));
    w.fails(&["audit"]).says(&["skills/venv/SKILL.md"]);
}
