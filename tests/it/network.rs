//! Bad networks, private repos and company networks.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::mpsc;

use crate::support::*;

/// `me:hunter2`.
const SIGNED_IN: Fault = Fault::Private("Basic bWU6aHVudGVyMg==");

fn served() -> (World, Host, String) {
    let w = World::new();
    let host = w.serve();
    let pin = w.package(A, &[]);
    w.needs(&[A]);
    (w, host, pin)
}

#[track_caller]
fn assert_no_secret(w: &World, ran: Ran) {
    ran.never_says("hunter2");
    w.shell("grep -r hunter2 . ../cache").exits(1);
}

#[test]
fn silence_and_cut_transfers_end_in_an_error_with_the_old_state_intact() {
    for config in CLIENTS {
        let (mut w, host, pin) = served();
        w.configure(config);
        w.ok(&["install"]);
        w.package(A, &[]);
        for (fault, patience, said) in [
            (Fault::Silent, "0.5", "timed out"),
            (Fault::StallInPack, "1", "timed out"),
            (Fault::Cut, "60", "closed early"),
        ] {
            w.env
                .insert("PROSEDEPS_HTTP_TIMEOUT".into(), patience.into());
            host.set(A, fault);
            w.fails(&["update"]).says(&[A, said]);
            w.assert_installed(&[(A, &pin)]);
        }
    }
}

#[test]
fn a_busy_host_is_retried_within_bounds() {
    let (w, host, pin) = served();
    host.set(
        A,
        Fault::Busy {
            status: 503,
            retry_after: 0,
            times: 99,
        },
    );
    w.fails(&["install"]).says(&["HTTP 503"]);
    assert_eq!(host.take_requests().len(), 4);
    host.set(
        A,
        Fault::Busy {
            status: 429,
            retry_after: 3600,
            times: 1,
        },
    );
    w.fails(&["install"])
        .says(&["HTTP 429 and asks to wait 3600 s"]);
    assert_eq!(host.take_requests().len(), 1);
    host.set(
        A,
        Fault::Busy {
            status: 429,
            retry_after: 1,
            times: 1,
        },
    );
    w.ok(&["install"]);
    w.assert_installed(&[(A, &pin)]);
}

#[test]
fn a_login_page_is_not_taken_for_a_repo() {
    for client in CLIENTS {
        for status in [200, 203] {
            let (w, host, _) = served();
            w.configure(client);
            host.set(A, Fault::LoginPage(status));
            w.fails(&["install"]).says(&["a web page, not with git"]);
        }
    }
}

#[test]
fn a_login_page_is_reported_for_a_pinned_skill() {
    for client in CLIENTS {
        let w = World::new();
        let host = w.serve();
        w.configure(client);
        w.lock_one("first", serde_json::json!({ "ref": w.release("first") }));
        host.set(crate::skills_world::REPO, Fault::LoginPage(203));
        w.fails(&["install"]).says(&["a web page, not with git"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_systems_certificates_are_trusted_unless_the_user_names_others() {
    let bundle = "mingw64/etc/ssl/certs/ca-bundle.crt";
    for (backend, file, is_trusted) in [
        ("openssl", bundle, true),
        ("schannel", "ours.pem", true),
        ("openssl", "ours/ssl/certs/ca-bundle.crt", false),
    ] {
        let (mut w, host, _) = served();
        let system = host.ca_file.display().to_string();
        w.env.insert("SSL_CERT_FILE".into(), system);
        let other_authority = Host::start(&w.home).ca_file;
        w.write(file, std::fs::read(other_authority).unwrap());
        let file = w.project.join(file);
        w.configure(&format!(
            "[http]\nsslBackend = {backend}\nsslCAInfo = {}",
            file.display()
        ));
        let ran = w.run(&["install"]);
        assert_eq!(ran.code == Some(0), is_trusted, "{backend}: {ran:?}");
        assert!(!host.has_met_system_git());
    }
}

#[test]
fn a_403_with_retry_after_is_a_rate_limit() {
    let (w, host, pin) = served();
    let limited = |retry_after| Fault::Busy {
        status: 403,
        retry_after,
        times: 1,
    };
    host.set(A, limited(3600));
    w.fails(&["install"]).says(&["rate limit", "3600 s"]);
    host.set(A, limited(1));
    w.ok(&["install"]);
    w.assert_installed(&[(A, &pin)]);
}

#[test]
fn a_renamed_repo_is_followed() {
    let (w, host, pin) = served();
    host.set(B, Fault::MovedTo(A));
    w.needs(&[B]);
    w.ok(&["install"]);
    w.assert_installed(&[(B, &pin)]);
}

#[test]
fn every_way_of_giving_credentials_works_and_none_is_shown_or_stored() {
    let setups: [fn(&World, &Host); 5] = [
        |w, _| {
            fs::write(
                w.home.join(".netrc"),
                "machine 127.0.0.1 login me password hunter2\n",
            )
            .unwrap();
        },
        |w, _| {
            w.configure(
                "[credential]\nhelper = \"!f() { echo username=me; echo password=hunter2; }; f\"",
            );
        },
        |w, host| {
            w.configure(&format!(
                "[url \"{}/git.\"]\ninsteadOf = https://git.",
                host.url.replace("//", "//me:hunter2@")
            ));
        },
        |w, host| {
            w.configure(&format!(
                "[http \"{}\"]\nextraHeader = Authorization: Basic bWU6aHVudGVyMg==",
                host.url
            ));
        },
        |w, _| {
            fs::write(
                w.home.join("work"),
                "[http]\nextraHeader = Authorization: Basic bWU6aHVudGVyMg==\n",
            )
            .unwrap();
            w.configure(&format!(
                "[includeIf \"gitdir:{}/\"]\npath = work",
                w.project.display()
            ));
        },
    ];
    for setup in setups {
        let (w, host, pin) = served();
        host.set(A, SIGNED_IN);
        w.fails(&["install"])
            .says(&["needs credentials", "credential helper"]);
        setup(&w, &host);
        assert_no_secret(&w, w.ok(&["install"]));
        w.assert_installed(&[(A, &pin)]);
        host.set(A, Fault::Private("another"));
        assert_no_secret(&w, w.fails(&["update"]));
    }
}

#[test]
fn a_token_given_as_the_user_name_is_not_shown() {
    let (w, host, _) = served();
    host.set(A, SIGNED_IN);
    w.configure(&format!(
        "[url \"{}/git.\"]\ninsteadOf = https://git.",
        host.url.replace("//", "//hunter2@")
    ));
    assert_no_secret(&w, w.fails(&["install"]));
}

#[test]
fn a_password_is_asked_for_on_the_terminal_also_from_the_tui() {
    for args in [&["install"][..], &[]] {
        let (w, host, pin) = served();
        host.set(A, SIGNED_IN);
        let mut terminal = w.terminal(args);
        if args.is_empty() {
            terminal.shows(&["missing"]).install();
        }
        terminal
            .shows(&["Username"])
            .type_line("me")
            .shows(&["Password"])
            .type_line("hunter2");
        if args.is_empty() {
            terminal.shows(&["Wrote the lock", "current"]).quit();
        }
        assert!(!terminal.exits(0).bytes().contains("hunter2"));
        w.assert_installed(&[(A, &pin)]);
    }
}

#[test]
fn a_private_ca_is_needed_and_can_be_given_in_each_of_gits_ways() {
    let (mut w, host, _) = served();
    let ca = host.ca_file.to_str().unwrap();
    w.route(&format!("{}/", host.url));
    w.fails(&["install"]).says(&["certificate"]);
    w.configure(&format!("[http \"{}\"]\nsslCAInfo = {ca}", host.url));
    w.ok(&["install"]);
    w.route(&format!("{}/", host.url));
    w.env.insert("GIT_SSL_CAINFO".into(), ca.into());
    w.ok(&["update"]);
}

#[test]
fn a_proxy_is_never_bypassed() {
    let (mut w, host, pin) = served();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    let target = host.url.replace("https://", "");
    let (tunnelled, tunnels) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            tunnelled.send(head[0].clone()).unwrap();
            let server = TcpStream::connect(&target).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (mut from, mut to) in [
                (client.try_clone().unwrap(), server.try_clone().unwrap()),
                (server, client),
            ] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    w.env.insert("https_proxy".into(), proxy.clone());
    w.ok(&["install"]);
    assert!(
        tunnels
            .try_iter()
            .last()
            .unwrap()
            .starts_with("CONNECT 127.0.0.1")
    );
    w.env.remove("https_proxy");
    w.configure(&format!("[http]\nproxy = {proxy}"));
    w.ok(&["update"]);
    assert!(tunnels.try_recv().is_ok());
    w.assert_installed(&[(A, &pin)]);
}

struct Sshd(std::process::Child);

impl Drop for Sshd {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
#[ignore = "needs sshd; .ci/run installs it and runs this"]
fn ssh_works_and_its_prompts_are_asked_or_fail_at_once() {
    let w = World::new();
    let pin = w.package(A, &[]);
    w.needs(&[A]);
    let home = w.home.display();
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    w.shell(
        "cd && ssh-keygen -q -t ed25519 -N '' -f host && ssh-keygen -q -t ed25519 -N '' -f key",
    )
    .exits(0);
    let server = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/key.pub\nStrictModes no\n\
         PidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    );
    fs::write(w.home.join("sshd"), server).unwrap();
    let mut sshd = Sshd(
        w.program("/usr/sbin/sshd")
            .args(["-D", "-e", "-f", &format!("{home}/sshd")])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut log = BufReader::new(sshd.0.stderr.take().unwrap())
        .lines()
        .map_while(Result::ok);
    assert!(log.any(|line| line.contains("Server listening")));
    w.route(&format!("ssh://127.0.0.1:{port}{}/", w.remotes.display()));
    w.configure(&format!(
        "[core]\nsshCommand = ssh -F none -i {home}/key -o IdentitiesOnly=yes -o UserKnownHostsFile={home}/known"
    ));

    w.fails(&["install"])
        .says(&["does not trust the host's key", "hint:"]);
    w.terminal(&["install"])
        .shows(&["fingerprint])?"])
        .type_line("yes")
        .exits(0);
    w.assert_installed(&[(A, &pin)]);

    let new = w.package(A, &[]);
    w.shell("ssh-keygen -q -p -N open-sesame -f ~/key").exits(0);
    w.fails(&["update"]).says(&["needs credentials"]);
    w.terminal(&["update"])
        .shows(&["passphrase"])
        .type_line("open-sesame")
        .shows(&["[x]"])
        .write()
        .exits(0);
    w.assert_installed(&[(A, &new)]);
}
