//! apm's settings for reaching a host: its tokens, and its preference for ssh.

use std::fs;

use crate::apm_world::*;
use crate::support::*;

/// `x-access-token:s3cret` and `oauth2:s3cret`.
const AS_GITHUB: &str = "Basic eC1hY2Nlc3MtdG9rZW46czNjcmV0";
const AS_GITLAB: &str = "Basic b2F1dGgyOnMzY3JldA==";
const LOOPBACK: &str = "127.0.0.1";

/// A project that pins a private repo, which `insteadOf` sends to the loopback host.
fn private(authorization: &'static str) -> (World, Host) {
    let w = World::new();
    let host = w.serve();
    w.apm_project(&[A], &[entry(A, &w.apm_skill(A, "1"), &[])]);
    host.set(A, Fault::Private(authorization));
    (w, host)
}

fn outdated(w: &World, variables: &[(&str, &str)]) -> Ran {
    Ran::from(
        w.command(&["outdated"])
            .envs(variables.iter().copied())
            .output()
            .unwrap(),
    )
    .never_says("s3cret")
}

#[test]
fn a_token_goes_only_to_its_own_kind_of_host() {
    let (w, _host) = private(AS_GITHUB);
    outdated(&w, &[("GITHUB_APM_PAT", "s3cret")]).exits(1);
    // The repo is named as one of that host, and `insteadOf` leads elsewhere.
    outdated(
        &w,
        &[
            ("GITHUB_HOST", "git.example.test"),
            ("GITHUB_APM_PAT", "s3cret"),
        ],
    )
    .exits(1);
    outdated(
        &w,
        &[
            ("GITHUB_HOST", LOOPBACK),
            ("GITLAB_APM_PAT", "s3cret"),
            ("ADO_APM_PAT", "s3cret"),
        ],
    )
    .exits(1);
    for name in ["GITHUB_APM_PAT", "GITHUB_TOKEN", "GH_TOKEN"] {
        outdated(&w, &[("GITHUB_HOST", LOOPBACK), (name, "s3cret")]).exits(0);
    }

    let (w, _host) = private(AS_GITLAB);
    outdated(&w, &[("GITLAB_HOST", LOOPBACK), ("GITHUB_TOKEN", "s3cret")]).exits(1);
    outdated(
        &w,
        &[("GITLAB_HOST", LOOPBACK), ("GITLAB_APM_PAT", "s3cret")],
    )
    .exits(0);
}

#[test]
fn a_token_is_never_stored_even_when_the_system_git_fetches() {
    for setting in ["", "[http]\nextraHeader = X-Team: one\n"] {
        let (w, _host) = private(AS_GITHUB);
        w.configure(&format!("{setting}[credential]\nhelper = store"));
        outdated(&w, &[("GITHUB_APM_PAT", "s3cret")]).exits(1);
        outdated(
            &w,
            &[("GITHUB_HOST", LOOPBACK), ("GITHUB_APM_PAT", "s3cret")],
        )
        .exits(0);
        assert!(!w.home.join(".git-credentials").exists());
    }
}

#[test]
fn without_a_variable_gh_is_asked() {
    let (mut w, _host) = private(AS_GITHUB);
    let gh = w.script(
        "gh",
        &format!("[ \"$*\" = 'auth token --hostname {LOOPBACK}' ] && echo s3cret"),
    );
    let folder = gh.strip_suffix("/gh").unwrap();
    w.env
        .insert("PATH".into(), format!("{folder}:{}", w.env["PATH"]));
    outdated(&w, &[("GITHUB_HOST", LOOPBACK)]).exits(0);
}

#[test]
fn after_a_wrong_token_a_helper_set_in_the_environment_is_used() {
    let (w, _host) = private(AS_GITHUB);
    let variables = [
        ("GITHUB_HOST", LOOPBACK),
        ("GITHUB_TOKEN", "expired"),
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "credential.helper"),
        (
            "GIT_CONFIG_VALUE_0",
            "!f() { echo username=x-access-token; echo password=s3cret; }; f",
        ),
    ];
    outdated(&w, &variables).exits(0);
}

#[test]
fn where_apm_prefers_ssh_a_shorthand_is_fetched_over_it() {
    let w = World::new();
    w.apm_project(&[A], &[entry(A, &w.apm_skill(A, "1"), &[])]);
    w.route(&format!("file://{}/nowhere/", w.top.display()));
    w.configure(&format!(
        "[url \"file://{}/git.example.test/\"]\ninsteadOf = git@git.example.test:",
        w.remotes.display()
    ));
    outdated(&w, &[]).exits(1);
    outdated(&w, &[("APM_GIT_PROTOCOL", "ssh")]).exits(0);
    fs::create_dir(w.home.join(".apm")).unwrap();
    fs::write(w.home.join(".apm/config.json"), r#"{"prefer_ssh": true}"#).unwrap();
    outdated(&w, &[]).exits(0);
    outdated(&w, &[("APM_GIT_PROTOCOL", "https")]).exits(1);
}
