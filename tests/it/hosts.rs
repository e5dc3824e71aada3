//! Hosts and machines as people really have them.

use std::fs;
use std::time::Duration;

use crate::support::*;

fn served(client: &str) -> (World, Host) {
    let w = World::new();
    let host = w.serve();
    w.configure(client);
    (w, host)
}

#[test]
fn azure_devops_and_sourcehut_are_asked_without_the_suffix() {
    let (w, host) = served("");
    let repos = ["dev.azure.com/acme/tools/_git/kit", "git.sr.ht/~acme/kit"];
    for repo in repos {
        host.set(repo, Fault::NoSuffix);
    }
    let [azure, sourcehut] = w.installed(repos);
    w.assert_installed(&[(repos[0], &azure), (repos[1], &sourcehut)]);
    assert_eq!(
        host.take_requests()
            .iter()
            .filter(|request| request.starts_with("GET"))
            .count(),
        2
    );
    for repo in repos {
        w.git(&w.clone_of(repo), &["fetch", "--quiet", "origin"]);
    }
}

#[test]
fn any_other_host_that_does_not_know_the_suffix_is_asked_again() {
    let (w, host) = served("");
    host.set(A, Fault::NoSuffix);
    let [pin] = w.installed([A]);
    w.assert_installed(&[(A, &pin)]);
}

#[test]
fn pins_and_tags_are_found_where_head_names_no_branch() {
    for client in CLIENTS {
        let (w, _host) = served(client);
        let [a, b] = [A, B].map(|repo| w.package(repo, &[]));
        w.git(&w.remote(B), &["tag", "v1"]);
        for repo in [A, B] {
            w.git(
                &w.remote(repo),
                &["symbolic-ref", "HEAD", "refs/heads/gone"],
            );
        }
        w.needs(&[A, &format!("{B}@v1")]);
        w.write("prose.lock", lock_text(&[(A, &a)]));
        w.ok(&["install"]);
        w.assert_installed(&[(A, &a), (B, &b)]);
    }
}

#[test]
fn a_host_may_refuse_a_commit_by_id_in_any_way() {
    let refusals = [
        Refusal::Message("want is not valid"),
        Refusal::Message("object not found"),
        Refusal::Message("bad object"),
        Refusal::Status(400),
        Refusal::Status(403),
        Refusal::Status(404),
        Refusal::Status(500),
        Refusal::HangUp,
    ];
    for (refusal, client) in refusals
        .into_iter()
        .flat_map(|refusal| CLIENTS.map(|client| (refusal, client)))
    {
        let (w, host) = served(client);
        let pin = w.package(A, &[]);
        w.package(A, &[]);
        host.set(A, Fault::RefusesIds(refusal));
        w.needs(&[A]);
        w.write("prose.lock", lock_text(&[(A, &pin)]));
        let ran = w.run(&["install"]);
        assert_eq!(
            ran.code,
            Some(0),
            "{refusal:?} under {client:?}: {}",
            ran.stderr
        );
        w.assert_installed(&[(A, &pin)]);
    }
}

#[test]
fn a_missing_repo_is_not_reported_as_a_missing_commit() {
    let (w, _host) = served("");
    w.needs(&[A]);
    w.write("prose.lock", lock_text(&[(A, &"1".repeat(40))]));
    w.fails(&["install"])
        .says(&["repository not found"])
        .never_says("has no commit");
}

#[test]
fn sha1_and_sha256_repos_are_fetched_over_protocol_v0() {
    for (hash, client) in ["sha1", "sha256"]
        .into_iter()
        .flat_map(|hash| CLIENTS.map(|client| (hash, client)))
    {
        let (w, host) = served(client);
        let format = format!("--object-format={hash}");
        w.git(
            &w.top,
            &[
                "init",
                "-q",
                "--bare",
                "-b",
                "main",
                &format,
                w.remote(A).to_str().unwrap(),
            ],
        );
        host.set(A, Fault::Protocol0);
        let [old] = w.installed([A]);
        let new = w.package(A, &[]);
        w.ok(&["update"]);
        w.assert_installed(&[(A, &new)]);

        w.shell("rm -r deps ../cache .git/prosedeps").exits(0);
        w.write("prose.lock", lock_text(&[(A, &old)]));
        w.ok(&["install"]);
        w.assert_installed(&[(A, &old)]);
    }
}

#[test]
fn a_shallow_remote_gives_a_valid_clone() {
    let (w, _host) = served("");
    w.package(B, &[]);
    let pin = w.package(B, &[]);
    let [from, to] = [B, A].map(|repo| w.remote(repo).display().to_string());
    w.git(
        &w.top,
        &[
            "clone",
            "-q",
            "--bare",
            "--depth=1",
            &format!("file://{from}"),
            &to,
        ],
    );
    w.needs(&[A]);
    w.ok(&["install"]);
    w.assert_installed(&[(A, &pin)]);

    // The next commit takes its parent from this file, and a clone packs its refs.
    fs::write(w.remote(A).join("refs/heads/main"), format!("{pin}\n")).unwrap();
    let new = w.package(A, &[]);
    w.ok(&["update"]);
    w.assert_installed(&[(A, &new)]);
    w.git(&w.clone_of(A), &["fsck", "--full"]);
}

#[test]
fn settings_that_are_included_by_remote_url_apply_to_those_repos_alone() {
    for client in CLIENTS {
        let (w, _host) = served(client);
        let mirror = "git.example.test/mirror/alpha";
        let [a, b] = [mirror, B].map(|repo| w.package(repo, &[]));
        let rewrite = format!(
            "[url \"file://{}/git.example.test/mirror/\"]\n",
            w.remotes.display()
        );
        fs::write(
            w.home.join("work"),
            rewrite + "insteadOf = https://git.example.test/acme/\n",
        )
        .unwrap();
        w.configure("[includeIf \"hasconfig:remote.*.url:https://git.example.test/acme/alpha*\"]\npath = ~/work");
        w.needs(&[A, B]);
        w.ok(&["install"]);
        w.assert_installed(&[(A, &a), (B, &b)]);
    }
}

/// Puts a script named `git` first on the PATH. In it, `$git` is the real one.
fn wrap_git(w: &mut World, script: &str) {
    let real = which::which("git").unwrap();
    fs::create_dir(w.top.join("bin")).unwrap();
    w.script("bin/git", &format!("git={}\n{script}", real.display()));
    let path = format!("{}:{}", w.top.join("bin").display(), w.env["PATH"]);
    w.env.insert("PATH".into(), path);
}

#[test]
fn the_system_configuration_of_a_git_outside_usr_is_read() {
    let (mut w, _host) = served("");
    // The built-in client would reach this one, were it blind to the rewrite.
    w.package(A, &[]);
    let mirrored = w.package(B, &[]);
    let system_file = w.top.join("gitconfig");
    fs::write(
        &system_file,
        format!(
            "[url \"{}\"]\ninsteadOf = https://{A}.git\n",
            w.remote(B).display()
        ),
    )
    .unwrap();
    w.env.remove("GIT_CONFIG_NOSYSTEM");
    wrap_git(
        &mut w,
        &format!(
            "GIT_CONFIG_SYSTEM={} exec $git \"$@\"",
            system_file.display()
        ),
    );
    w.needs(&[A]);
    w.ok(&["install"]);
    w.assert_installed(&[(A, &mirrored)]);
}

#[test]
fn a_git_that_is_too_old_is_reported_with_the_minimum_version() {
    let (mut w, _host) = served(CLIENTS[1]);
    w.package(A, &[]);
    w.needs(&[A]);
    let old_git = "case \"$*\" in --version) echo git version 2.25.1;; *) echo unknown option >&2; exit 129;; esac";
    wrap_git(&mut w, old_git);
    w.fails(&["install"])
        .says(&["git 2.25 is too old", "Install git 2.29 or later"]);
}

#[test]
fn many_repos_are_fetched_under_a_low_limit_of_open_files() {
    let (w, host) = served("");
    let repos: Vec<_> = (0..60)
        .map(|number| format!("git.example.test/acme/r{number}"))
        .collect();
    let names: Vec<_> = repos.iter().map(String::as_str).collect();
    for repo in &names {
        w.package(repo, &[]);
    }
    w.needs(&names);
    // Slow enough for all of them to be under way at once, if they may.
    host.set_round_trip(Duration::from_millis(100));
    w.shell("ulimit -n 128; exec \"$0\" install").exits(0);
    assert_eq!(w.pins().len(), repos.len());
}
