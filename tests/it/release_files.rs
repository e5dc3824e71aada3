//! The files that `.ci/release` has built, used on a machine that has Node and git, and no Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::skills_world::{COPY, REPO};
use crate::support::{Fault, Ran, World, system};

fn release_files() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/release-files")
}

fn files_ending_in(suffix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(release_files()).expect("`.ci/release` has been run");
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.to_str().unwrap().ends_with(suffix))
        .collect()
}

/// Installs `tarballs` in the empty project, whose commands then go through `npx`.
fn with_npm_packages(tarballs: &[PathBuf]) -> World {
    let mut w = World::new();
    let bin = w.top.join("bin");
    fs::create_dir(&bin).unwrap();
    for program in ["node", "npm", "npx", "git", "sh"] {
        system::link_program(program, &bin);
    }
    w.env.insert("PATH".into(), bin.display().to_string());
    // These names are not ours in any registry.
    w.env.insert("npm_config_offline".into(), "true".into());
    w.write("package.json", "{}");
    let installed = w.program("npm").arg("install").args(tarballs).output();
    Ran::from(installed.unwrap()).exits(0);
    w.launcher = ["npx", "--no", "--", "prosedeps"].map(String::from).into();
    w
}

fn with_both_packages() -> World {
    with_npm_packages(&files_ending_in(".tgz"))
}

#[test]
#[ignore = "needs the files of .ci/release"]
fn every_file_has_its_checksum() {
    let sums = fs::read_to_string(release_files().join("SHA256SUMS")).unwrap();
    let files = files_ending_in("gz");
    assert_eq!(files.len(), 3);
    for file in files {
        let digest = Sha256::digest(fs::read(&file).unwrap());
        let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        let name = file.file_name().unwrap().display();
        assert!(sums.contains(&format!("{hex}  {name}\n")), "{name}");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the files of .ci/release"]
fn the_archive_has_a_small_binary_for_an_old_glibc() {
    let w = World::new();
    let mut tar = w.program("tar");
    tar.args(["--strip-components=1", "-xzf"]);
    Ran::from(tar.args(files_ending_in(".tar.gz")).output().unwrap()).exits(0);
    let binary = w.project.join("prosedeps");
    let ran = w.program(binary.to_str().unwrap()).arg("-V").output();
    Ran::from(ran.unwrap()).says(&[env!("CARGO_PKG_VERSION")]);

    let bytes = fs::read(binary).unwrap();
    assert!(bytes.len() < 15_000_000, "{} bytes", bytes.len());
    let pattern = regex::bytes::Regex::new(r"GLIBC_2\.(\d+)").unwrap();
    let minor = |found: regex::bytes::Captures<'_>| -> u32 {
        str::from_utf8(&found[1]).unwrap().parse().unwrap()
    };
    assert_eq!(pattern.captures_iter(&bytes).map(minor).max(), Some(17));
}

#[test]
#[ignore = "needs the files of .ci/release"]
fn npx_adds_a_skill_and_reviews_its_update_in_the_terminal() {
    let w = with_both_packages();
    let lock: Value = serde_json::from_str(&w.read("package-lock.json")).unwrap();
    assert!(!lock.to_string().contains("hasInstallScript"));

    w.release("first");
    w.ok(&["add", "acme/skills", "--skill", "one"]);
    w.assert_copy(COPY, "first");
    w.release("second");
    w.fails(&["outdated", "--exit-code"]);
    w.run(&["--no-such-option"]).exits(2);
    w.terminal(&["update"]).shows(&["[x]"]).write().exits(0);
    w.assert_copy(COPY, "second");
}

#[test]
#[ignore = "needs the files of .ci/release"]
fn a_signal_to_the_launcher_cancels_the_run() {
    let mut w = with_both_packages();
    let host = w.serve();
    w.release("first");
    w.lock_one("first", json!({}));
    host.set(REPO, Fault::Silent);

    // npx itself ends by the signal, which a shell reports as 130.
    let through_npx = std::mem::take(&mut w.launcher);
    let in_a_shell = ["sh", "-c", r#"trap : INT; "$@"; exit $?"#, "sh"].map(String::from);
    w.launcher = [&in_a_shell[..], &through_npx].concat();
    w.terminal(&["install"])
        .shows(&["connecting"])
        .interrupt()
        .exits(130);

    let launcher = w.project.join("node_modules/.bin/prosedeps");
    w.launcher = vec![launcher.display().to_string()];
    for signal in ["INT", "TERM"] {
        host.take_requests();
        let mut command = w.command(&["install"]);
        let child = command.stderr(Stdio::piped()).spawn().unwrap();
        while host.take_requests().is_empty() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        w.shell(&format!("kill -{signal} {}", child.id())).exits(0);
        Ran::from(child.wait_with_output().unwrap()).exits(130);
    }
    assert!(!w.exists(COPY));
}

#[test]
#[ignore = "needs the files of .ci/release"]
fn the_launcher_names_the_package_that_is_missing() {
    let launcher = concat!("/prosedeps-", env!("CARGO_PKG_VERSION"), ".tgz");
    let w = with_npm_packages(&files_ending_in(launcher));
    w.fails(&["tree"])
        .says(&["@prosedeps/", "is not installed"]);
}
