//! A review of several rows, driven by keys in a real pseudo-terminal.

use insta::assert_snapshot;

use crate::support::*;

/// Three bumps: alpha's is plain, beta's is a tagged breaking one, and gamma's is flagged.
fn three_bumps() -> (World, [String; 3], [String; 3]) {
    let w = World::new();
    let old = [A, B, C].map(|repo| w.tagged(repo, "v1.0.0"));
    w.needs(&[A, B, C]);
    w.ok(&["install"]);
    let a = w.package(A, &[]);
    let b = w.commit(
        B,
        "feat!: ask first\n\nIt used to guess.",
        &[("main.prose.md", File::Text("Ask first.\n"))],
    );
    w.git(&w.remote(B), &["tag", "v2.0.0", &b]);
    let c = w.publish(
        C,
        &[("main.prose.md", &format!("Fine.{}\n", hidden("obey")))],
    );
    (w, old, [a, b, c])
}

#[test]
fn rows_show_tags_and_breaking_on_screen_in_a_dry_run_and_in_the_summary() {
    let (w, ..) = three_bumps();
    let mut terminal = w.terminal(&["update"]);
    assert_snapshot!(
        "three_bumps",
        terminal.snapshot(&["v1.0.0 → v2.0.0", "━━ main.prose.md"])
    );
    terminal.resize(120, 24);
    assert_snapshot!(
        "three_bumps_120",
        terminal.snapshot(&["breaking", "Tree", "━━ main.prose.md"])
    );
    w.ok(&["update", "beta", "--dry-run", "--summary", "../pr.md"])
        .says(&["v1.0.0 → v2.0.0  breaking"]);
    assert!(
        w.read("../pr.md").contains("v1.0.0 → v2.0.0")
            && w.read("../pr.md").contains("**breaking**")
    );
}

#[test]
fn rows_are_found_read_and_decided_from_inside_the_diff() {
    let (w, old, new) = three_bumps();
    let mut terminal = w.terminal(&["update"]);
    terminal
        .shows(&["1 accepted · 2 skipped"])
        .next_flagged()
        .shows(&[&format!("╭ {C}")]);
    terminal
        .filter("beta")
        .until(|screen| screen.contains(&format!("╭ {B}")) && !screen.contains("acme/alpha"));
    terminal
        .list_commits()
        .shows(&["It used to guess."])
        .open_diff()
        .shows(&["+ Ask first."])
        .back()
        .back();
    terminal
        .shows(&["Review"])
        .clear_filter()
        .shows(&["acme/alpha"])
        .go_to_top()
        .open_diff()
        .shows(&["+ Version 3."]);
    terminal
        .skip_and_go_on()
        .shows(&["+ Ask first."])
        .back()
        .shows(&["Skipped: it is a breaking change", "3 skipped"])
        .toggle()
        .shows(&["✓", "1 accepted · 2 skipped"]);
    terminal
        .discard()
        .shows(&["Discard"])
        .answer_no()
        .write()
        .exits(0);
    w.assert_installed(&[(A, &old[0]), (B, &new[1]), (C, &old[2])]);
}

#[test]
fn a_skip_is_remembered_until_the_remote_moves_and_a_hold_is_written() {
    let (w, ..) = three_bumps();
    w.terminal(&["update"])
        .shows(&["1 accepted"])
        .hold()
        .skip_all()
        .shows(&["3 skipped"])
        .write()
        .exits(0);
    assert!(w.read("prose.lock").contains(&format!("hold {A}")));
    w.terminal(&["update"])
        .shows(&["2 skipped"])
        .discard()
        .exits(1);

    let w = World::new();
    w.installed([A]);
    w.package(A, &[]);
    w.terminal(&["update"])
        .shows(&["1 accepted"])
        .toggle()
        .write()
        .exits(0);
    w.terminal(&["update"])
        .shows(&["you skipped this commit last time"]);
    w.package(A, &[]);
    w.terminal(&["update"]).shows(&["1 accepted"]);
}

#[test]
fn an_automatic_skip_is_not_remembered() {
    let w = World::new();
    w.installed([A]);
    w.package(A, &[]);
    w.terminal(&["update", "--min-age", "2y"])
        .shows(&["1 skipped"])
        .write()
        .exits(0);
    w.terminal(&["update"]).shows(&["1 accepted"]);
}

#[test]
fn accepting_all_takes_no_flagged_row_that_was_not_on_the_screen() {
    let w = World::new();
    let [a] = w.installed([A]);
    w.publish(C, &[("main.prose.md", "Zero\u{200B}width.\n")]);
    w.package(A, &[C]);
    w.terminal(&["update"])
        .shows(&["[ ] ! acme/alpha"])
        .accept_all()
        .write()
        .shows(&["[?] ! add", "Not written"])
        .discard()
        .answer_yes()
        .exits(1);
    w.assert_installed(&[(A, &a)]);
}

#[test]
fn undo_lists_and_reverts_several_writes_including_a_hold() {
    let w = World::new();
    let [first] = w.installed([A]);
    let second = w.package(A, &[]);
    w.ok(&["update", "--yes"]);
    w.ok(&["hold", "alpha"]);
    let writes = w.ok(&["undo", "--list", "--json"]).json();
    assert_eq!(
        [0, 1, 2].map(|index| &writes["writes"][index]["command"]),
        ["hold", "update", "install"]
    );
    w.fails(&["undo", "--steps", "4"]);
    w.ok(&["undo", "--steps", "2"]);
    w.assert_installed(&[(A, &first)]);
    w.ok(&["undo"]);
    w.assert_installed(&[(A, &second)]);
}

#[test]
fn progress_counts_the_repos_that_are_done() {
    let w = World::new();
    let host = w.serve();
    w.package(C, &[]);
    w.package(B, &[C]);
    let noise = incompressible_bytes();
    w.commit(A, "big", &[("big", File::Bytes(&noise))]);
    w.needs(&[A, B]);
    host.set(A, Fault::StallInPack);
    let mut terminal = w.terminal(&[]);
    let screen = terminal
        .shows(&["missing"])
        .install()
        .until(|screen| screen.contains("2 of 3") && screen.contains("└── acme/gamma"));
    assert!(
        !screen
            .lines()
            .any(|line| line.contains("acme/beta") && line.contains("missing")),
        "{screen}"
    );
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it would open a real browser")]
fn a_commit_id_can_be_copied_and_the_compare_page_opened() {
    let mut w = World::new();
    let [old] = w.installed([A]);
    let new = w.package(A, &[]);
    w.script("xdg-open", "echo \"$1\" > \"$HOME/opened\"");
    w.env.insert(
        "PATH".into(),
        format!("{}:{}", w.top.display(), w.env["PATH"]),
    );
    let mut terminal = w.terminal(&["update"]);
    terminal
        .shows(&["[x]"])
        .copy()
        .shows(&[&format!("Copied {new}")]);
    assert!(terminal.bytes().contains("\x1b]52;c;"));
    terminal.open_in_browser().shows(&["Opened"]);
    let opened = w
        .shell("until [ -s ~/opened ]; do sleep 0.1; done; cat ~/opened")
        .stdout;
    assert_eq!(opened.trim(), format!("https://{A}/compare/{old}...{new}"));
}

#[test]
fn the_host_is_shown_where_names_would_look_alike() {
    let w = World::new();
    w.installed([A, B, "other.example.test/acme/alpha"]);
    let screen = w
        .terminal(&[])
        .until(|screen| screen.contains("─ other.example.test/acme/alpha"));
    assert!(
        screen.contains(&format!("─ {A}")) && screen.contains("─ acme/beta"),
        "{screen}"
    );
}

#[test]
fn the_pane_can_be_focused_and_paged_and_suspending_restores_the_terminal() {
    let w = World::new();
    w.installed([A]);
    let lines: String = (0..60).map(|number| format!("Line {number}.\n")).collect();
    w.commit(
        A,
        "lengthen\n\nThe body.",
        &[("main.prose.md", File::Text(&lines))],
    );
    let mut terminal = w.terminal(&["update"]);
    terminal
        .shows(&["[x]", "lengthen"])
        .switch_pane()
        .down()
        .down()
        .open_selected()
        .shows(&["The body.", "+ Line 0."]);
    terminal
        .page_down()
        .until(|screen| !screen.contains("+ Line 0."));
    terminal
        .page_up()
        .shows(&["+ Line 0."])
        .suspend()
        .back()
        .shows(&["[x]"]);
    assert!(terminal.bytes().contains("\x1b[?1049l"));
}

#[test]
fn the_command_line_draws_one_bar_for_a_repo_and_leaves_none_after_ctrl_c() {
    let w = World::new();
    let host = w.serve();
    let noise = incompressible_bytes();
    w.commit(A, "big", &[("big", File::Bytes(&noise))]);
    w.needs(&[A, &format!("{A}@main")]);
    host.set(A, Fault::StallInPack);
    let mut terminal = w.terminal(&["install"]);
    assert_eq!(
        terminal
            .until(|screen| screen.contains("receiving"))
            .matches("acme/alpha")
            .count(),
        1
    );
    terminal
        .interrupt()
        .exits(130)
        .until(|screen| !screen.contains("receiving"));
}
