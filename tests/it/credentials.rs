//! Private repos on the built-in client: how often git is asked, and where a credential goes.

use std::fs;

use crate::support::*;

/// `me:hunter2`.
const MINE: &str = "Basic bWU6aHVudGVyMg==";
/// `me:other`.
const OTHER: &str = "Basic bWU6b3RoZXI=";

/// A project that needs A, B and C, which all want [`MINE`].
fn private_repos() -> (World, Host) {
    let w = World::new();
    let host = w.serve();
    for repo in [A, B, C] {
        w.package(repo, &[]);
        host.set(repo, Fault::Private(MINE));
    }
    w.needs(&[A, B, C]);
    (w, host)
}

/// A helper that logs each action, and answers with what `answer` prints. In that, `$asked` is
/// git's question.
fn helper(w: &World, name: &str, answer: &str) -> String {
    w.script(
        name,
        &format!("asked=$(cat); echo $1 >> ~/log\nif [ $1 = get ]; then {answer}; fi"),
    )
}

fn use_helper(w: &World, answer: &str) {
    w.configure(&format!(
        "[credential]\nhelper = {}",
        helper(w, "helper", answer)
    ));
}

fn logged(w: &World, action: &str) -> usize {
    fs::read_to_string(w.home.join("log"))
        .unwrap_or_default()
        .lines()
        .filter(|line| line.starts_with(action))
        .count()
}

#[test]
fn a_helper_is_asked_once_for_a_host_and_told_once_that_it_worked() {
    let (w, host) = private_repos();
    use_helper(&w, "echo username=me; echo password=hunter2");
    w.ok(&["install", "--jobs", "1"]);
    assert_eq!(
        ["get", "store", "erase"].map(|action| logged(&w, action)),
        [1, 1, 0]
    );
    // One is turned away; then each repo is greeted, lists its refs and sends a pack.
    assert_eq!(host.take_requests().len(), 1 + 3 * 3);
    assert!(!host.has_met_system_git());

    fs::remove_file(w.home.join("log")).unwrap();
    w.ok(&["update"]);
    assert_eq!(
        ["get", "store", "erase"].map(|action| logged(&w, action)),
        [1, 1, 0]
    );
}

#[test]
fn a_public_repo_asks_for_nothing() {
    let (w, host) = private_repos();
    for repo in [A, B, C] {
        host.clear_fault(repo);
    }
    use_helper(&w, "echo username=me; echo password=hunter2");
    w.ok(&["install"]);
    assert_eq!(logged(&w, "get"), 0);
    assert!(host.authorizations().is_empty());
}

#[test]
fn under_use_http_path_each_repo_gets_its_own_credential() {
    let (w, host) = private_repos();
    host.set(B, Fault::Private(OTHER));
    use_helper(
        &w,
        "echo username=me; case $asked in *beta*) echo password=other;; *) echo password=hunter2;; esac",
    );
    w.configure("useHttpPath = true");
    w.ok(&["install", "--jobs", "1"]);
    assert_eq!(
        ["get", "store", "erase"].map(|action| logged(&w, action)),
        [3, 3, 0]
    );
    assert!(!host.has_met_system_git(), "a wrong credential was sent");
}

#[test]
fn a_helper_for_one_path_or_one_remote_url_serves_that_repo_alone() {
    let scopes: [fn(&World, &Host, String); 2] = [
        |w, host, settings| {
            w.configure(&format!(
                "[credential \"{}/{B}.git\"]\n{settings}",
                host.url
            ));
        },
        |w, _, settings| {
            fs::write(w.home.join("work"), format!("[credential]\n{settings}")).unwrap();
            w.configure(&format!(
                "[includeIf \"hasconfig:remote.*.url:https://{B}*\"]\npath = ~/work"
            ));
        },
    ];
    for scope in scopes {
        let (w, host) = private_repos();
        host.set(B, Fault::Private(OTHER));
        use_helper(&w, "echo username=me; echo password=hunter2");
        let other = helper(&w, "other", "echo username=me; echo password=other");
        scope(&w, &host, format!("helper =\nhelper = {other}\n"));
        w.ok(&["install", "--jobs", "1"]);
        assert!(!host.has_met_system_git(), "a wrong credential was sent");
    }
}

#[test]
fn a_wrong_credential_is_erased_and_never_stored() {
    let (w, _host) = private_repos();
    use_helper(&w, "echo username=me; echo password=stale");
    w.fails(&["install"])
        .says(&["needs credentials"])
        .never_says("stale");
    assert_eq!(logged(&w, "store"), 0);
    assert!(logged(&w, "erase") > 0);
}

#[test]
fn a_credential_goes_to_no_other_host() {
    let (w, host) = private_repos();
    let first_authority = fs::read_to_string(&host.ca_file).unwrap();
    let elsewhere = Host::start(&w.remotes);
    let second_authority = fs::read_to_string(&elsewhere.ca_file).unwrap();
    fs::write(&host.ca_file, first_authority + &second_authority).unwrap();

    // A comes first, so the request for B carries its credential. B has moved to the other host,
    // where C is too.
    host.set(B, Fault::MovedToHost(elsewhere.url.clone()));
    w.configure(&format!(
        "[url \"{}/{C}\"]\ninsteadOf = https://{C}",
        elsewhere.url
    ));
    let mine = helper(&w, "helper", "echo username=me; echo password=hunter2");
    w.configure(&format!("[credential \"{}\"]\nhelper = {mine}", host.url));
    w.ok(&["install", "--jobs", "1"]);

    assert!(elsewhere.take_requests().contains(&format!("GET {B}")));
    let leaked = elsewhere.authorizations();
    assert!(leaked.is_empty(), "{leaked:?}");
}

#[test]
fn a_token_in_a_rewritten_url_is_used_by_the_built_in_client() {
    let (w, host) = private_repos();
    // `hunter2`, with a letter escaped.
    w.configure(&format!(
        "[url \"{}/git.\"]\ninsteadOf = https://git.",
        host.url.replace("//", "//me:%68unter2@")
    ));
    w.ok(&["install", "--jobs", "1"]);
    assert!(!host.has_met_system_git());
}

const ASKPASS: &str = "echo ask >> ~/log; case $1 in Username*) echo me;; *) echo hunter2;; esac";

#[test]
fn an_askpass_program_is_asked_once_however_it_is_named() {
    for name in ["GIT_ASKPASS", "SSH_ASKPASS", "core.askPass"] {
        let (mut w, _host) = private_repos();
        let askpass = w.script("askpass", ASKPASS);
        match name {
            "core.askPass" => w.configure(&format!("[core]\naskPass = {askpass}")),
            variable => drop(w.env.insert(variable.into(), askpass)),
        }
        w.env.insert("GIT_TERMINAL_PROMPT".into(), "0".into());
        w.ok(&["install"]);
        assert_eq!(
            logged(&w, "ask"),
            2,
            "{name}: once for the user and once for the password"
        );
    }
}

#[test]
fn the_network_timeout_does_not_apply_to_an_askpass_prompt() {
    for client in CLIENTS {
        let (mut w, _host) = private_repos();
        w.configure(client);
        let askpass = w.script(
            "askpass",
            &format!("case $1 in Password*) sleep 3;; esac; {ASKPASS}"),
        );
        w.env.insert("GIT_ASKPASS".into(), askpass);
        w.env.insert("PROSEDEPS_HTTP_TIMEOUT".into(), "2".into());
        w.ok(&["install"]);
    }
}

#[test]
fn opening_the_tree_runs_no_askpass_program() {
    let (mut w, _host) = private_repos();
    let askpass = w.script("askpass", ASKPASS);
    w.env.insert("GIT_ASKPASS".into(), askpass);
    w.needs(&[A]);
    w.write(
        "prose.lock",
        lock_text(&[(A, &w.git(&w.remote(A), &["rev-parse", "main"]))]),
    );
    let mut terminal = w.terminal(&[]);
    terminal.shows(&["needs credentials"]);
    assert_eq!(logged(&w, "ask"), 0);
    terminal.install().shows(&["current"]).quit().exits(0);
    assert!(logged(&w, "ask") > 0);
}
