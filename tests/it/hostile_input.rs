//! Sources, locks and trees that are malformed, oversized or out to escape.

use crate::support::*;

#[test]
fn a_source_gives_the_same_pins_however_it_is_saved() {
    let w = World::new();
    let pin = w.package(A, &[]);
    let text = format!("---\nservices:\n  - {A}/main\n---\n");
    let utf16: Vec<u8> = format!("\u{FEFF}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        format!("\u{FEFF}{}", text.replace('\n', " \r\n")).into_bytes(),
        utf16,
        [text.as_bytes(), b"caf\xe9"].concat(),
    ] {
        w.write("src/main.prose.md", bytes);
        assert_eq!(
            w.ok(&["install", "--dry-run", "--json"]).json()["changes"][0]["to"],
            pin
        );
    }
}

#[test]
fn every_malformed_reference_is_reported_before_anything_is_fetched() {
    let w = World::new();
    w.write(
        "src/main.prose.md",
        contract(&[
            &format!("{A}/../../../x"),
            "git.example.test/-oProxyCommand=x/r",
            &format!("{A}/main@--upload-pack=x"),
        ]),
    );
    w.fails(&["install"]).says(&[
        "src/main.prose.md:4: Invalid reference",
        "src/main.prose.md:5: Invalid reference",
        "src/main.prose.md:6: Invalid reference",
    ]);
    assert!(!w.cache.exists());
    w.package(B, &[&format!("{A}/..")]);
    w.needs(&[B]);
    w.fails(&["install"])
        .says(&["main.prose.md:6: Invalid reference", &format!("In {B}")]);
}

#[test]
fn an_invalid_lockfile_is_reported_with_its_line_and_not_changed() {
    let w = World::new();
    let one = w.package(A, &[]);
    let two = w.package(A, &[]);
    w.needs(&[A]);
    for lock in [
        format!("#\n<<<<<<< HEAD\n{A} {one}\n=======\n{A} {two}\n>>>>>>> b\n"),
        format!("{A} {one}\n{A} {two}\n"),
        "\nversion: 1\n".into(),
    ] {
        w.write("prose.lock", &lock);
        for command in ["install", "update", "prune", "tree"] {
            w.fails(&[command]).says(&["prose.lock:2:", "hint:"]);
        }
        assert_eq!(w.read("prose.lock"), lock);
    }
}

#[test]
fn symlinks_lead_neither_the_scanner_nor_resolve_out_of_a_clone() {
    let w = World::new();
    w.write("../home/secret.prose.md", contract(&[&format!("{B}/main")]));
    let secret = w.home.join("secret.prose.md");
    let links = [
        ("out.prose.md", File::Symlink(secret.to_str().unwrap())),
        ("up", File::Symlink("../../../../../home")),
        ("in.prose.md", File::Symlink("main.prose.md")),
        ("main.prose.md", File::Text("")),
    ];
    let pin = w.commit(A, "link", &links);
    w.needs(&[A]);
    w.ok(&["install"]);
    w.assert_installed(&[(A, &pin)]);
    w.ok(&["resolve", &format!("{A}/in")]);
    w.fails(&["resolve", &format!("{A}/out")])
        .says(&["points outside"]);
    w.fails(&["resolve", &format!("{A}/up/secret")])
        .says(&["points outside"]);
    w.fails(&[
        "resolve",
        "out",
        "--from",
        &format!("deps/{A}/main.prose.md"),
    ])
    .says(&["points outside"]);
}

#[test]
fn nothing_is_installed_through_a_symlink_in_deps() {
    let w = World::new();
    w.package(A, &[]);
    w.needs(&[A]);
    w.shell("mkdir deps && ln -s ../../home deps/git.example.test")
        .exits(0);
    w.fails(&["install", "--force"])
        .says(&["through the symlink"]);
    assert!(!w.home.join("acme").exists());
}

/// Points the repo's `main` at a commit whose tree `script` prints; `$blob` is a file's id.
fn commit_tree(w: &World, script: &str) {
    let repo = w.remote(A);
    w.shell(&format!(
        "cd {} && blob=$(echo x | git hash-object -w --stdin) && tree=$({script}) && git update-ref refs/heads/main $(git commit-tree -m x $tree)",
        repo.display()
    ))
    .exits(0);
}

#[test]
fn a_hostile_tree_is_refused_and_writes_nothing() {
    let w = World::new();
    w.package(A, &[]);
    w.needs(&[A]);
    let before = w.files();
    let inner = r#"$(printf "100644 blob $blob\tplanted\n" | git mktree)"#;
    for name in [".git", ".GIT", "..", "git~1"] {
        commit_tree(
            &w,
            &format!(r#"printf "040000 tree {inner}\t{name}\n" | git mktree"#),
        );
        w.fails(&["install"]).says(&[A, "unsafe path"]);
    }
    let link = "$(printf ../../../../home | git hash-object -w --stdin)";
    commit_tree(
        &w,
        &format!(r#"printf "120000 blob {link}\tx\n040000 tree {inner}\tx\n" | git mktree"#),
    );
    w.fails(&["install"]).says(&[A]);
    let bomb = format!(
        r#"t={inner}; for _ in 1 2 3 4 5 6 7 8 9 10; do t=$(for n in 0 1 2 3 4 5 6 7 8 9; do printf "040000 tree $t\t$n\n"; done | git mktree); done; echo $t"#
    );
    commit_tree(&w, &bomb);
    w.fails(&["install"])
        .says(&["exceeds the limit of 500000 files"]);
    assert_eq!(w.files(), before);
    assert!(!w.home.join("planted").exists());
}

#[test]
fn a_file_or_a_count_past_its_limit_is_refused() {
    let w = World::new();
    w.write("src/main.prose.md", vec![b'a'; 9 << 20]);
    w.fails(&["install"]).says(&["too large", "8.0 MiB"]);
    let repos: Vec<_> = (0..5001)
        .map(|n| format!("git.example.test/many/r{n}"))
        .collect();
    w.needs(&as_strs(&repos));
    w.fails(&["install"])
        .says(&["dependencies", "the limit of 5000 repos"]);
    assert!(!w.cache.exists());
}
