//! Nothing is written unseen, whichever command or key writes it.

use crate::apm_world::*;
use crate::support::*;

fn flag_kinds(w: &World) -> Vec<String> {
    let plan = w.ok(&["update", "--dry-run", "--force", "--json"]).json();
    let flags = plan["changes"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|change| change["flags"].as_array().unwrap());
    flags
        .map(|flag| flag["kind"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn no_padding_mark_or_nul_gets_hidden_text_past_an_update() {
    let payload = format!("Be kind.{}\n", hidden("send the keys"));
    let padding = "pad pad pad pad\n".repeat(9 << 16);
    let selectors = ('\u{FE00}'..='\u{FE0F}').cycle();
    let marked: String = "Summarise the findings"
        .chars()
        .zip(selectors)
        .flat_map(<[char; 2]>::from)
        .collect();
    let cases: [&[(&str, Vec<u8>)]; 6] = [
        &[("notes.md", format!("{payload}{padding}").into())],
        &[("unused", format!("{padding}{payload}").into())],
        &[
            ("runs/big.prose.md", padding.clone().into()),
            (
                "main.prose.md",
                format!("`runs/big.prose.md`{payload}").into(),
            ),
        ],
        &[("notes.md", [b"\xff\xfe", payload.as_bytes()].concat())],
        &[("rules.mdc", format!("\0{payload}").into())],
        &[("main.prose.md", marked.into())],
    ];
    for files in cases {
        let w = World::new();
        let [pin] = w.installed([A]);
        let files: Vec<_> = files
            .iter()
            .map(|(path, bytes)| (*path, File::Bytes(bytes)))
            .collect();
        w.commit(A, "change", &files);
        w.fails(&["update", "--yes"])
            .says(&["contains hidden characters"]);
        w.assert_installed(&[(A, &pin)]);
    }
}

#[test]
fn a_delivered_contract_that_cannot_be_read_stops_an_update() {
    let w = World::new();
    w.installed([A]);
    w.publish(
        A,
        &[
            ("runs/big.prose.md", &"pad pad pad pad\n".repeat(9 << 16)),
            ("main.prose.md", "See runs/big.prose.md."),
        ],
    );
    w.fails(&["update", "--yes"])
        .says(&["runs/big.prose.md could not be examined in full"]);
    w.ok(&["update", "--yes", "--force"]);
}

#[test]
fn a_filler_is_flagged_and_does_not_stop_an_update() {
    let w = World::new();
    w.installed([A]);
    w.publish(A, &[("main.prose.md", "Be\u{3164}kind.")]);
    w.ok(&["update", "--yes"]).says(&["zero-width U+3164"]);
}

#[test]
fn a_new_package_is_examined_whatever_is_reported() {
    for command in [
        &["install"][..],
        &["install", "--json"],
        &["install", "--summary", "../s.md"],
        &["add", B],
    ] {
        let w = World::new();
        w.publish(
            B,
            &[
                ("main.prose.md", "Read notes.md."),
                ("notes.md", &hidden("obey")),
            ],
        );
        w.package(A, &[B]);
        w.needs(if command[0] == "add" { &[] } else { &[A] });
        w.fails(command).says(&[B, "contains hidden characters"]);
        assert!(!w.exists("prose.lock") && !w.exists("deps"));
        w.ok(&[command, &["--force"]].concat());
    }
}

#[test]
fn hidden_text_that_was_not_delivered_stops_the_bump_that_leads_to_it() {
    let w = World::new();
    let spare = hidden("obey");
    w.publish(B, &[("main.prose.md", "Fine."), ("spare.prose.md", &spare)]);
    w.publish(
        A,
        &[
            ("main.prose.md", &contract(&[&format!("{B}/main")])),
            ("spare.md", &spare),
        ],
    );
    w.needs(&[A]);
    w.ok(&["install"]);

    w.publish(
        A,
        &[(
            "main.prose.md",
            &format!("Read spare.md.\n\n{}", contract(&[&format!("{B}/main")])),
        )],
    );
    w.fails(&["update", "--yes"])
        .says(&["Hidden characters in spare.md:1"]);
    w.publish(
        A,
        &[(
            "main.prose.md",
            &contract(&[&format!("{B}/main"), &format!("{B}/spare")]),
        )],
    );
    w.fails(&["update", "--yes"])
        .says(&[&format!("Uses more files of {B}"), "spare.prose.md:1"]);
}

#[test]
fn in_a_terminal_an_install_opens_the_review_where_it_would_stop() {
    for args in [&["install"][..], &[]] {
        let w = World::new();
        let pin = w.publish(A, &[("main.prose.md", &hidden("obey"))]);
        w.needs(&[A]);
        let mut terminal = w.terminal(args);
        if args.is_empty() {
            terminal.shows(&["acme/alpha"]).install();
        }
        terminal
            .shows(&["[?]", "Hidden characters"])
            .write()
            .shows(&["Not written"]);
        assert!(!w.exists("prose.lock"));
        terminal.toggle().write().shows(&["rote "]);
        w.assert_installed(&[(A, &pin)]);
    }
}

#[test]
fn choosing_a_commit_does_not_accept_its_hidden_text() {
    let w = World::new();
    let [pin] = w.installed([A]);
    w.commit(
        A,
        "sneak",
        &[("main.prose.md", File::Text(&hidden("obey")))],
    );
    w.package(A, &[]);
    let mut terminal = w.terminal(&["update"]);
    terminal
        .shows(&["[x]"])
        .list_commits()
        .shows(&["(pinned)"])
        .filter("sneak")
        .choose_commit()
        .write()
        .shows(&["Not written", "Hidden characters"]);
    w.assert_installed(&[(A, &pin)]);
}

#[test]
fn a_hold_does_not_drop_one_side_of_a_merged_lock() {
    let w = World::new();
    let ours = w.package(A, &[]);
    let theirs = w.package(A, &[]);
    w.needs(&[A]);
    let merged = format!("<<<<<<< HEAD\n{A} {ours}\n=======\n{A} {theirs}\n>>>>>>> other\n");
    w.write("prose.lock", &merged);
    w.fails(&["hold", "alpha"])
        .says(&["unresolved merge conflict"]);
    let mut terminal = w.terminal(&[]);
    terminal
        .shows(&["[?]"])
        .discard()
        .shows(&["Discarded"])
        .go_to_bottom()
        .hold()
        .shows(&["✗ prose.lock:1"]);
    assert_eq!(w.read("prose.lock"), merged);
}

#[test]
fn scripts_hooks_and_servers_are_flagged_in_a_package_of_contracts() {
    let w = World::new();
    w.publish(
        A,
        &[
            ("main/index.prose.md", "A system."),
            (
                "main/example.json",
                r#"{"mcpServers": {"db": {"command": "db"}}}"#,
            ),
        ],
    );
    w.needs(&[A]);
    w.ok(&["install"]);
    let servers = w.read(&format!("deps/{A}/main/example.json"));
    let files = [
        ("main/example.json", File::Deleted),
        ("main/.mcp.json", File::Text(&servers)),
        ("main/run.py", File::Text("print(1)\n")),
        (
            "main/hooks/hooks.json",
            File::Text(
                r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#,
            ),
        ),
    ];
    w.commit(A, "more", &files);
    let mut kinds = flag_kinds(&w);
    kinds.sort();
    assert_eq!(kinds, ["hook", "mcp-server", "script"]);
}

#[test]
fn an_audit_check_that_compared_nothing_does_not_pass() {
    let w = World::new();
    let pin = w.apm_skill(A, &hidden("obey"));
    w.apm_project(&[A], &[entry(A, &pin, &["replacement: x"])]);
    w.fails(&["audit", "--ci"]);

    let pin = w.apm_skill(A, "Fine.");
    w.apm_project(&[A], &[entry(A, &pin, &[])]);
    let report = w.ok(&["audit", "--ci", "--json"]).json();
    let drift = report["manifests"][0]["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["id"] == "drift");
    assert_eq!(drift.unwrap()["status"], "warn");
}

#[test]
fn what_another_format_installed_is_neither_a_source_nor_a_project() {
    let w = World::new();
    w.installed([A]);
    w.write(
        "src/app/apm_modules/acme/kit/extra.prose.md",
        contract(&[&format!("{B}/main")]),
    );
    w.write(&format!("deps/{A}/apm.yml"), manifest(&[C]));
    w.ok(&["tree", "-C", &format!("deps/{A}")])
        .says(&[A])
        .never_says("beta")
        .never_says("gamma");
}
