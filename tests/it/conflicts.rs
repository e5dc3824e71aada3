//! Versions, conflicts, cycles, and choices that last.

use crate::support::*;

#[test]
fn the_newest_commit_wins_with_a_warning_and_then_stays_locked() {
    let w = World::new();
    let [old, new, kit] = w.conflict();
    let was = &old[..7];
    let now = &new[..7];
    let warning = format!(
        "[Warning] Version conflict for acme/utils:\n  Required by: your-project ({was})\n  Required by: acme/toolkit ({now})\n  Resolved to: {now} (newer, "
    );
    w.ok(&["install"]).says(&[&warning]);
    w.assert_installed(&[(UTILS, &new), (KIT, &kit)]);

    w.write("prose.lock", lock_text(&[(KIT, &kit), (UTILS, &old)]));
    w.ok(&["install"]).never_says("conflict");
    w.ok(&["install", "--locked"]);
    w.assert_installed(&[(UTILS, &old), (KIT, &kit)]);
    w.ok(&["tree"]).says(&[&format!("{was} conflict")]);
}

#[test]
fn dependencies_of_the_losing_commit_are_not_locked_and_may_be_missing() {
    let w = World::new();
    let old = w.package(UTILS, &[C]);
    let new = w.package(UTILS, &[]);
    let a = w.pinning(A, &[UTILS], &[(UTILS, &old)]);
    let b = w.pinning(B, &[UTILS], &[(UTILS, &new[..8]), (KIT, &old)]);
    w.needs(&[A, B]);
    w.ok(&["install"]);
    w.assert_installed(&[(A, &a), (B, &b), (UTILS, &new)]);
}

#[test]
fn the_date_decides_and_on_equal_dates_the_descendant() {
    for (second_day, winner) in [(5, 0), (10, 1)] {
        let w = World::new();
        let commits = [10, second_day].map(|day| {
            w.day.set(day);
            w.package(UTILS, &[])
        });
        w.pinning(A, &[UTILS], &[(UTILS, &commits[0])]);
        w.pinning(B, &[UTILS], &[(UTILS, &commits[1])]);
        w.needs(&[A, B]);
        w.ok(&["install"]);
        assert_eq!(w.pins()[UTILS], commits[winner]);
    }
}

#[test]
fn a_version_is_recorded_and_outlives_a_moved_tag_until_an_update() {
    let w = World::new();
    let first = w.package(A, &[]);
    w.git(&w.remote(A), &["tag", "-a", "v1", "-m", "v1"]);
    let second = w.package(A, &[]);
    w.needs(&[&format!("{A}@v1")]);
    w.ok(&["install"]);
    w.ok(&["update"]);
    w.assert_installed(&[(A, &first)]);
    assert!(
        w.read("prose.lock")
            .contains(&format!("# prosedeps: {A}@v1 = {first}"))
    );
    w.ok(&["resolve", &format!("{A}/main@v1")]);

    w.git(&w.remote(A), &["tag", "-f", "v1"]);
    w.ok(&["install"]);
    w.assert_installed(&[(A, &first)]);
    w.ok(&["update"]).says(&["The tag v1 moved"]);
    w.assert_installed(&[(A, &second)]);

    w.git(&w.remote(A), &["tag", "-d", "v1"]);
    w.ok(&["update"]).says(&["no longer has `v1`"]);
    w.assert_installed(&[(A, &second)]);
}

#[test]
fn a_new_version_in_the_sources_moves_the_pin_even_backwards() {
    let w = World::new();
    let first = w.package(A, &[]);
    let _ = w.package(A, &[]);
    w.needs(&[A]);
    w.ok(&["install"]);
    w.needs(&[&format!("{A}@{}", &first[..8])]);
    w.fails(&["install", "--locked"]);
    w.ok(&["install"])
        .says(&["This is a downgrade: 1 commit lost"]);
    w.assert_installed(&[(A, &first)]);
}

#[test]
fn a_lock_from_another_tool_passes_where_it_agrees_with_the_versions() {
    let w = World::new();
    let pin = w.package(A, &[]);
    w.git(&w.remote(A), &["tag", "v1"]);
    w.needs(&[&format!("{A}@v1")]);
    w.write("prose.lock", lock_text(&[(A, &pin)]));
    w.ok(&["install", "--locked"]);
    assert_eq!(w.read("prose.lock"), lock_text(&[(A, &pin)]));
    w.needs(&[&format!("{A}@v11")]);
    w.fails(&["install"]).says(&[
        "no tag, branch or commit `v11`",
        "src/main.prose.md:4",
        "The nearest tag is v1",
    ]);
}

#[test]
fn a_cycle_is_reported_and_nothing_is_written() {
    let w = World::new();
    for (repo, next) in [(KIT, A), (A, B), (B, C), (C, A)] {
        w.package(repo, &[next]);
    }
    w.needs(&[KIT]);
    let before = w.files();
    w.fails(&["install"]).says(&[&format!(
        "[Error] Circular dependency detected: {A} → {B} → {C} → {A}"
    )]);
    assert_eq!(w.files(), before);
}

#[test]
fn names_that_differ_only_in_case_are_an_error() {
    let w = World::new();
    w.package(A, &[]);
    w.needs(&[A, "git.example.test/Acme/alpha"]);
    w.fails(&["install"]).says(&[
        &format!("git.example.test/Acme/alpha and {A} differ only in letter case"),
        "src/main.prose.md:5",
    ]);
}

#[test]
fn a_held_pin_stays_through_updates_and_conflicts() {
    let w = World::new();
    let [old, _, kit] = w.conflict();
    w.ok(&["hold", "utils"]);
    w.ok(&["install"]).says(&["(held"]);
    w.ok(&["update"]);
    w.ok(&["update", "utils"]).says(&["is held"]);
    w.ok(&["outdated", "--exit-code"]).says(&["(held)"]);
    w.assert_installed(&[(UTILS, &old), (KIT, &kit)]);
    w.ok(&["unhold", "utils"]);
    w.ok(&["update"]);
    assert_eq!(
        w.pins()[UTILS],
        w.git(&w.remote(UTILS), &["rev-parse", "main"])
    );
}
