//! A package that is a folder costs its own files, not the whole repo's.

use std::fs;

use crate::apm_world::{entry, folder, manifest, skill};
use crate::support::*;

const MEDIA_BYTES: usize = 400_000;

/// Bytes that do not compress.
fn media(seed: u64) -> Vec<u8> {
    let next = |state: &u64| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    };
    std::iter::successors(Some(seed), next)
        .map(|state| (state >> 56) as u8)
        .take(MEDIA_BYTES)
        .collect()
}

fn pin_folders(w: &World, pin: &str, paths: &[&str]) {
    let declared: Vec<_> = paths.iter().map(|path| folder(A, path)).collect();
    let locked: Vec<_> = paths
        .iter()
        .map(|path| {
            entry(
                A,
                pin,
                &[&format!("virtual_path: {path}"), "is_virtual: true"],
            )
        })
        .collect();
    w.apm_project(&as_strs(&declared), &locked);
}

/// The project pins the first version of one skill, in a repo that holds much else. The remote has
/// a second.
fn one_skill_of_a_large_repo(client: &str) -> (World, Host) {
    let w = World::new();
    let host = w.serve();
    w.configure(client);
    w.commit(A, "media", &[("media/old.bin", File::Bytes(&media(1)))]);
    let pin = w.publish(
        A,
        &[
            ("skills/one/SKILL.md", &skill("one", "first")),
            ("skills/one/empty.md", ""),
        ],
    );
    pin_folders(&w, &pin, &["skills/one"]);
    w.commit(A, "media", &[("media/new.bin", File::Bytes(&media(2)))]);
    w.publish(A, &[("skills/one/SKILL.md", &skill("one", "second"))]);
    (w, host)
}

#[test]
fn a_folder_is_reviewed_and_audited_without_the_rest_and_then_offline() {
    for client in CLIENTS {
        let (w, host) = one_skill_of_a_large_repo(client);
        w.ok(&["outdated"]).says(&["skills/one"]);
        w.ok(&["diff"]).says(&["-first", "+second"]);
        let audit = w.run(&["audit", "--online", "--json"]).json();
        w.publish(A, &[("skills/one/SKILL.md", &skill("one", "third"))]);
        w.ok(&["diff"]).says(&["+third"]);
        assert!(host.take_bytes_sent() < MEDIA_BYTES / 10);
        assert!(!audit.to_string().contains("Cannot"), "{audit}");

        host.take_requests();
        w.ok(&["diff", "--offline"]).says(&["-first", "+third"]);
        assert_eq!(host.take_requests(), [""; 0]);
    }
}

#[test]
fn offline_a_file_that_was_never_fetched_is_neither_damage_nor_empty() {
    let (w, _host) = one_skill_of_a_large_repo("");
    w.ok(&["outdated"]);
    w.ok(&["outdated", "--offline"]).says(&["skills/one"]);
    w.run(&["diff", "--offline"])
        .says(&["is not in the cache"])
        .never_says("damaged")
        .never_says("-first");
    w.run(&["update", "--offline", "--dry-run"])
        .says(&["Could not be examined", "is not in the cache"]);
}

#[test]
fn hosts_that_do_not_filter_or_do_not_serve_blobs_by_id_still_work() {
    let faults = [
        Fault::NoFilter,
        Fault::Protocol0,
        Fault::RefusesIds(Refusal::Message("not advertised")),
    ];
    for (fault, client) in faults
        .iter()
        .flat_map(|fault| CLIENTS.map(|client| (fault, client)))
    {
        let (w, host) = one_skill_of_a_large_repo(client);
        host.set(A, fault.clone());
        w.ok(&["diff"]).says(&["-first", "+second"]);
        w.ok(&["diff", "--offline"]).says(&["-first", "+second"]);
    }
}

#[test]
fn the_two_clients_can_take_turns_on_one_partial_repo() {
    let (mut w, host) = one_skill_of_a_large_repo("");
    for round in 0..20 {
        // Any value of it hands the fetch to the system's git.
        w.env.insert("GIT_ALLOW_PROTOCOL".into(), "https".into());
        if round % 2 == 0 {
            w.env.remove("GIT_ALLOW_PROTOCOL");
        }
        w.publish(
            A,
            &[(
                "skills/one/SKILL.md",
                &skill("one", &format!("round {round}")),
            )],
        );
        w.ok(&["diff"]).says(&[&format!("+round {round}")]);
    }
    assert!(host.take_bytes_sent() < MEDIA_BYTES / 4);
}

#[test]
fn the_files_of_many_folders_come_in_one_request() {
    let w = World::new();
    let host = w.serve();
    let paths: Vec<_> = (0..30).map(|number| format!("skills/s{number}")).collect();
    let publish = |text: &str| {
        let mut files = Vec::new();
        for path in &paths {
            files.push((
                format!("{path}/SKILL.md"),
                skill("one", &format!("{text} of {path}")),
            ));
            files.push((
                format!("{path}/apm.yml"),
                format!("{}# {path}\n", manifest(&[])),
            ));
        }
        w.publish(
            A,
            &files
                .iter()
                .map(|(path, text)| (path.as_str(), text.as_str()))
                .collect::<Vec<_>>(),
        )
    };
    let pin = publish("first");
    pin_folders(&w, &pin, &as_strs(&paths));
    publish("second");
    let fetches = || {
        host.take_requests()
            .iter()
            .filter(|request| request.starts_with("GET"))
            .count()
    };

    w.ok(&["outdated", "--jobs", "2"]);
    assert_eq!(fetches(), 2, "commits and trees, then the manifests");
    w.ok(&["diff", "--jobs", "2"])
        .says(&["+second of skills/s29"]);
    assert_eq!(fetches(), 2, "the refs, then both versions of the skills");

    fs::remove_dir_all(&w.cache).unwrap();
    w.run(&["audit", "--jobs", "2"]);
    assert_eq!(fetches(), 2, "the pin, then its files");
}

#[test]
fn a_clone_is_whole_though_the_repo_was_first_fetched_for_a_folder() {
    for client in CLIENTS {
        let (w, _host) = one_skill_of_a_large_repo(client);
        w.ok(&["diff"]);
        let pin = w.package(A, &[]);
        w.needs(&[A]);
        w.shell("rm apm.yml apm.lock.yaml").exits(0);
        w.ok(&["install"]);
        w.assert_installed(&[(A, &pin)]);
        w.git(&w.clone_of(A), &["fsck", "--full"]);
        assert!(
            !w.git(
                &w.clone_of(A),
                &["rev-list", "--objects", "--missing=print", "HEAD"]
            )
            .contains('?')
        );
    }
}

#[test]
fn a_cache_that_has_the_whole_repo_serves_a_folder_offline() {
    let (w, _host) = one_skill_of_a_large_repo("");
    let folder_files = ["apm.yml", "apm.lock.yaml"].map(|name| (name, w.read(name)));
    w.apm_project(&[&format!("https://{A}")], &[]);
    w.ok(&["install", "--dry-run"]);
    for (name, text) in folder_files {
        w.write(name, text);
    }
    w.ok(&["diff", "--offline"]).says(&["-first", "+second"]);
}

#[test]
fn a_pin_whose_files_the_remote_has_lost_is_flagged_and_can_be_updated() {
    let (w, _host) = one_skill_of_a_large_repo("");
    w.ok(&["outdated"]);
    fs::remove_dir_all(w.remote(A)).unwrap();
    w.publish(A, &[("skills/one/SKILL.md", &skill("one", "afresh"))]);
    w.ok(&["diff"])
        .says(&["no longer has the pinned commit", "+afresh"]);
}

#[test]
fn a_damaged_partial_repo_is_fetched_again() {
    let (w, host) = one_skill_of_a_large_repo("");
    w.ok(&["diff"]);
    for which in 0..2 {
        let files = walkdir::WalkDir::new(&w.cache)
            .sort_by_file_name()
            .into_iter()
            .map(|file| file.unwrap().into_path());
        let pack = files
            .filter(|path| {
                path.extension()
                    .is_some_and(|extension| extension == "pack")
            })
            .nth(which)
            .unwrap();
        fs::remove_file(pack).unwrap();
        w.ok(&["diff"]).says(&["-first", "+second"]);
    }
    assert!(host.take_bytes_sent() < MEDIA_BYTES / 10);
}
