//! The audit of an OpenProse install root.

use std::fs;

use crate::support::*;

const LOCK: &str = "prose.lock";

/// A fresh clone of a project with these references and pins.
fn cloned(w: &World, needs: &[&str], pins: &[(&str, &str)]) {
    w.needs(needs);
    w.write(LOCK, lock_text(pins));
    w.write(".gitignore", "deps/\n");
}

#[test]
fn a_fresh_clone_passes_and_a_warm_cache_needs_no_request() {
    let w = World::new();
    let host = w.serve();
    let b = w.package(B, &[]);
    let a = w.package(A, &[B]);
    w.git(&w.remote(A), &["tag", "v1", &a]);
    cloned(&w, &[&format!("{A}@v1")], &[(A, &a[..9]), (B, &b)]);
    let before = w.files();
    let skipped = [
        "ref-consistency",
        "no-orphaned-packages",
        "targets-exist",
        "no-cycles",
        "hidden-characters",
    ];
    assert_eq!(
        w.audit_passes(&["--offline"]).with_status(LOCK, "skipped"),
        skipped
    );
    assert_eq!(host.take_requests(), [""; 0]);

    w.audit_passes(&[]).shows(LOCK, &[]);
    host.take_requests();
    w.audit_passes(&[]).shows(LOCK, &[]);
    w.audit_passes(&["--offline"]).shows(LOCK, &[]);
    assert_eq!(host.take_requests(), [""; 0]);
    assert_eq!(w.files(), before);
}

#[test]
fn direct_and_transitive_references_need_a_pin() {
    let w = World::new();
    cloned(&w, &[A, C], &[(A, &w.package(A, &[B]))]);
    w.audit_fails(&[])
        .shows(LOCK, &["fail ref-consistency"])
        .finds(
            "ref-consistency",
            &format!("src/main.prose.md:5: {C} is not in the lock"),
        )
        .finds(
            "ref-consistency",
            &format!("prose.lock:1: {B} is not in the lock"),
        );
    w.fails(&["audit"])
        .says(&[&format!("Required by {A} (main.prose.md:6)")]);
}

#[test]
fn a_version_fails_exactly_where_a_locked_install_does() {
    let w = World::new();
    let [one, two] = ["v1", "v2"].map(|tag| {
        let commit = w.package(UTILS, &[]);
        w.git(&w.remote(UTILS), &["tag", tag, &commit]);
        commit
    });
    let v1 = format!("{UTILS}@v1");
    let v2 = format!("{UTILS}@v2");
    let old_kit = w.package(KIT, &[&v1]);
    let new_kit = w.package(KIT, &[&v2]);
    let record = |version: &str, commit: &str| format!("# prosedeps: {version} = {commit}\n");
    let first = record(&v1, &one);
    let second = record(&v2, &two);
    type Pins<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&[&str], Pins<'_>, &str, &str); 9] = [
        (&[&v1], &[(UTILS, &one)], "", "pass"),
        (&[&v2], &[(UTILS, &one)], "", "fail"),
        (&[&v1], &[(UTILS, &two)], "", "fail"),
        (&[&v1], &[(UTILS, &two)], &second, "fail"),
        (&[&v1], &[(UTILS, &two)], &first, "warn"),
        (&[&format!("{UTILS}@v3")], &[(UTILS, &two)], "", "fail"),
        (&[KIT], &[(KIT, &new_kit), (UTILS, &one)], "", "fail"),
        (&[KIT], &[(KIT, &old_kit), (UTILS, &two)], "", "warn"),
        (&[KIT, &v2], &[(KIT, &old_kit), (UTILS, &two)], "", "warn"),
    ];
    for (needs, pins, records, status) in cases {
        cloned(&w, needs, pins);
        w.write(LOCK, lock_text(pins) + records);
        let audit = if status == "fail" {
            w.audit_fails(&[])
        } else {
            w.audit_passes(&[])
        };
        assert!(
            audit.with_status(LOCK, status).contains(&"ref-consistency"),
            "{needs:?}: {:#}",
            audit.0
        );
        w.run(&["install", "--locked", "--dry-run"])
            .exits(i32::from(status == "fail"));
    }
}

#[test]
fn an_unreferenced_pin_warns_and_conflict_markers_fail() {
    let w = World::new();
    let a = w.package(A, &[]);
    let b = w.package(B, &[]);
    cloned(&w, &[A], &[(A, &a), (B, &b)]);
    w.audit_passes(&[])
        .shows(LOCK, &["warn no-orphaned-packages"])
        .finds("no-orphaned-packages", "prose.lock:2:");
    w.write(LOCK, format!("{A} {a}\n# prosedeps: {A}@v1 = {a}\n"));
    w.audit_passes(&[]).finds(
        "no-orphaned-packages",
        &format!("prose.lock:1: The lockfile records {A}@v1"),
    );
    w.write(
        LOCK,
        format!("#\n<<<<<<< ours\n{A} {a}\n=======\n{A} {b}\n>>>>>>> theirs\n"),
    );
    w.audit_fails(&[]).finds(
        "lockfile-exists",
        "prose.lock:2: The lockfile has unresolved merge conflict",
    );
}

#[test]
fn drift_compares_content_and_a_missing_clone_is_not_drift() {
    let w = World::new();
    let old = w.package(C, &[]);
    for repo in [A, B, C, KIT] {
        w.package(repo, &[]);
    }
    w.needs(&[A, B, C, KIT]);
    w.ok(&["install"]);
    fs::remove_dir_all(w.clone_of(KIT)).unwrap();
    w.audit_passes(&[]).shows(LOCK, &[]);

    let edited = format!("deps/{A}/main.prose.md");
    let time = w
        .project
        .join(&edited)
        .metadata()
        .unwrap()
        .modified()
        .unwrap();
    w.write(&edited, w.read(&edited).replace("Version", "Vershun"));
    fs::File::open(w.project.join(&edited))
        .unwrap()
        .set_modified(time)
        .unwrap();
    w.write(&format!("deps/{B}/.git/info/exclude"), "*");
    w.write(&format!("deps/{B}/extra.prose.md"), "Added.");
    w.git(&w.clone_of(C), &["checkout", "-q", &old]);
    w.write(&format!("deps/{KIT}/main.prose.md"), "No clone.");
    w.audit_fails(&["-C", &format!("deps/{A}")])
        .shows(LOCK, &["fail drift"])
        .finds("drift", &format!("{edited}:1: The file differs"))
        .finds(
            "drift",
            &format!("deps/{B}/extra.prose.md:1: The file is not part"),
        )
        .finds(
            "drift",
            &format!("prose.lock:4: {C} is installed at {}", &old[..7]),
        )
        .finds("drift", &format!("deps/{KIT}:1: What is installed"));
}

#[test]
fn clones_must_be_ignored_and_untracked() {
    let w = World::new();
    w.package(A, &[]);
    w.needs(&[A]);
    w.ok(&["install"]);
    w.write("deps/.gitkeep", "");
    w.write(".gitignore", "deps/*\n!deps/.gitkeep\n");
    w.git(&w.project, &["add", "."]);
    w.audit_passes(&[]).shows(LOCK, &[]);
    w.write(".gitignore", "");
    w.git(&w.project, &["add", "."]);
    w.audit_fails(&[])
        .finds("deps-ignored", ".gitignore:1:")
        .finds("deps-ignored", &format!("deps/{A}:1: Git tracks"));
}

#[test]
fn a_missing_target_a_cycle_and_a_malformed_reference_are_all_reported() {
    let w = World::new();
    let a = w.publish(
        A,
        &[(
            "main.prose.md",
            &contract(&[&format!("{B}/main"), &format!("{B}/gone")]),
        )],
    );
    let b = w.package(B, &[A, B]);
    cloned(&w, &[A], &[(A, &a), (B, &b)]);
    w.audit_fails(&[])
        .shows(LOCK, &["warn targets-exist", "fail no-cycles"]);
    w.write(
        "src/more.prose.md",
        contract(&[&format!("{A}/mian"), "a.b/../c/d"]),
    );
    w.audit_fails(&[])
        .shows(
            LOCK,
            &[
                "fail manifest-parse",
                "fail targets-exist",
                "fail no-cycles",
            ],
        )
        .finds("manifest-parse", "src/more.prose.md:5: Invalid reference")
        .finds("targets-exist", "src/more.prose.md:4:")
        .finds(
            "no-cycles",
            &format!("prose.lock:1: Circular dependency detected: {A} → {B} → {A}"),
        );
    w.fails(&["audit"]).says(&["The nearest is main."]);
}

#[test]
fn hidden_characters_count_in_the_files_that_the_project_reaches() {
    let w = World::new();
    let b = w.publish(
        B,
        &[
            ("main.prose.md", "Clean."),
            ("other.prose.md", &format!("\n{}", hidden("obey"))),
        ],
    );
    let a = w.publish(
        A,
        &[
            ("main.prose.md", "Clean."),
            ("far.prose.md", &contract(&[&format!("{B}/other")])),
        ],
    );
    cloned(&w, &[A], &[(A, &a), (B, &b)]);
    w.audit_passes(&[]).shows(LOCK, &[]);
    w.write("src/more.prose.md", contract(&[&format!("{A}/far")]));
    w.write("src/notes/style.md", "a\u{202E}b");
    w.audit_fails(&[])
        .finds(
            "hidden-characters",
            &format!(
                "prose.lock:2: Hidden characters in {B} at {}, other.prose.md:2",
                &b[..7]
            ),
        )
        .finds("hidden-characters", "src/notes/style.md:1:");
}

#[test]
fn references_are_followed_from_every_entry_point_of_a_repo() {
    let w = World::new();
    let text = hidden("obey");
    let to_c = |file: &str| contract(&[&format!("{C}/{file}")]);
    let c = w.publish(
        C,
        &[
            ("one.prose.md", &text),
            ("two.prose.md", &text),
            ("unused.prose.md", &text),
        ],
    );
    let b = w.publish(
        B,
        &[
            ("main.prose.md", &to_c("one")),
            ("late.prose.md", &to_c("two")),
            ("idle.prose.md", &to_c("unused")),
        ],
    );
    let a = w.publish(A, &[("main.prose.md", &contract(&[&format!("{B}/late")]))]);
    cloned(&w, &[A, B], &[(A, &a), (B, &b), (C, &c)]);
    let report = w.run(&["audit"]).exits(1).stdout;
    assert_eq!(
        ["one", "two", "unused"].map(|file| report.contains(&format!("{file}.prose.md"))),
        [true, true, false]
    );
}

#[test]
fn what_cannot_be_fetched_fails_without_ci_too() {
    let w = World::new();
    w.package(B, &[]);
    cloned(&w, &[A, B], &[(A, &"1".repeat(40)), (B, &"2".repeat(40))]);
    w.fails(&["audit"])
        .says(&["prose.lock:1:", "prose.lock:2:", "as above"])
        .never_says("skipped");
}

#[test]
fn online_finds_a_lost_pin_and_a_moved_tag_behind_a_warm_cache() {
    let w = World::new();
    let base = w.package(A, &[]);
    let _ = w.package(A, &[]);
    let b = w.package(B, &[]);
    w.git(&w.remote(B), &["tag", "v1", &b]);
    w.needs(&[A, &format!("{B}@v1")]);
    w.ok(&["install"]);
    w.audit_passes(&["--online"]).shows(LOCK, &[]);
    w.git(&w.remote(B), &["tag", "--force", "v1", &w.package(B, &[])]);
    w.audit_passes(&["--online"])
        .shows(LOCK, &["warn refs-exist"]);
    w.git(&w.remote(A), &["update-ref", "refs/heads/main", &base]);
    w.git(&w.remote(A), &["gc", "-q", "--prune=now"]);
    w.audit_passes(&[]).shows(LOCK, &[]);
    w.audit_fails(&["--online"])
        .shows(LOCK, &["fail refs-exist"])
        .finds("refs-exist", "prose.lock:2:");
}

#[test]
fn nested_and_attached_roots_are_audited_for_their_own_contracts() {
    let w = World::new();
    let a = w.package(A, &[]);
    let main = contract(&[&format!("{A}/main")]);
    w.write(".gitignore", "deps/\n");
    w.write("apps/one/src/main.prose.md", &main);
    w.write("apps/one/prose.lock", lock_text(&[(A, &a)]));
    assert_eq!(
        w.audit_passes(&[]).roles(),
        [("apps/one/prose.lock", "root")].into()
    );
    w.write(".agents/prose/src/main.prose.md", &main);
    w.audit_fails(&["-C", "apps/one"])
        .finds("lockfile-exists", ".agents/prose/src/main.prose.md:4:");
    w.needs(&[A]);
    w.audit_fails(&["--root", "."])
        .finds("lockfile-exists", "src/main.prose.md:4:");
}
