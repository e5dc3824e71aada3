//! The process is killed, fails, or has company.

use std::process::Stdio;

use crate::support::*;

/// An update that moves one repo, adds one and drops one, stopped at each of its steps in turn.
#[cfg(debug_assertions)]
fn stopped_at_every_step(how: &str, check: impl Fn(&World, Ran, bool)) {
    for step in 1.. {
        let w = World::new();
        let (old_b, old_a) = (w.package(B, &[]), w.package(A, &[B]));
        w.needs(&[A]);
        w.ok(&["install"]);
        std::fs::remove_file(w.project.join(".gitignore")).unwrap();
        let (c, a) = (w.package(C, &[]), w.package(A, &[C]));
        let (old, new) = ([(A, &*old_a), (B, &old_b)], [(A, &*a), (C, &c)]);
        let before = w.files();

        let ran = Ran::from(w.command(&["update"]).env("PROSEDEPS_FAIL_AT", format!("{how}:{step}")).output().unwrap());
        if ran.code == Some(0) {
            w.assert_installed(&new);
            return assert!(step > 8, "only {step} steps were tried");
        }
        check(&w, ran, w.files() == before);
        let was_written = w.pins()[A] == a;
        w.ok(&["install", "--locked", "--offline"]);
        w.assert_installed(if was_written { &new } else { &old });
        assert_eq!(std::fs::read_dir(w.project.join("deps/git.example.test/acme")).unwrap().count(), 2);
        assert_eq!(std::fs::read_dir(w.project.join("deps")).unwrap().count(), 1);
        if was_written {
            w.ok(&["undo", "--offline"]);
            w.assert_installed(&old);
        }
    }
}

#[test]
#[cfg(debug_assertions)]
fn killed_at_any_step_the_next_run_repairs() {
    stopped_at_every_step("kill", |_, ran, _| _ = ran.exits(137));
}

#[test]
#[cfg(debug_assertions)]
fn failing_at_any_step_changes_nothing() {
    stopped_at_every_step("error", |_, ran, unchanged| assert!(ran.exits(1).has("Fail point") && unchanged));
}

#[test]
fn several_runs_share_a_project_and_a_cache() {
    let w = World::new();
    let _host = w.serve();
    let (c, b, a) = (w.package(C, &[]), w.package(B, &[C]), w.package(A, &[B]));
    w.needs(&[A]);
    w.write("other/src/main.prose.md", w.read("src/main.prose.md"));
    let start =
        |root| w.command(&["install", "--root", root]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for run in [".", "other", ".", "other", "."].map(start) {
        Ran::from(run.wait_with_output().unwrap()).exits(0);
    }
    w.assert_installed(&[(A, &a), (B, &b), (C, &c)]);
    assert_eq!(w.read("other/prose.lock"), w.read("prose.lock"));
}

#[test]
fn a_run_from_a_git_hook_leaves_the_users_repository_alone() {
    for config in ["", "[http]\nuserAgent = through-system-git"] {
        let w = World::new();
        w.configure(config);
        let pin = w.package(A, &[]);
        w.needs(&[A]);
        let git_dir = w.project.join(".git");
        let hook_env = [
            ("GIT_DIR", git_dir.clone()),
            ("GIT_INDEX_FILE", git_dir.join("index")),
            ("GIT_WORK_TREE", w.project.clone()),
            ("GIT_OBJECT_DIRECTORY", git_dir.join("objects")),
        ];
        Ran::from(w.command(&["install"]).envs(hook_env).output().unwrap()).exits(0);
        w.assert_installed(&[(A, &pin)]);
        assert_eq!(w.git(&w.project, &["cat-file", "--batch-all-objects", "--batch-check"]), "");
        assert!(!git_dir.join("index").exists());
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_the_install_is_whole() {
    let w = World::new();
    let pin = w.package(A, &[]);
    w.needs(&[A]);
    for args in [&["install"][..], &["tree"], &["completions", "bash"]] {
        let (_, closed) = std::io::pipe().unwrap();
        Ran::from(w.command(args).stdout(closed).output().unwrap()).exits(0).never_says("panic").never_says("[Error]");
    }
    w.assert_installed(&[(A, &pin)]);
}

#[test]
fn an_interrupt_ends_a_stalled_install_with_130() {
    let w = World::new();
    let host = w.serve();
    w.package(A, &[]);
    w.needs(&[A]);
    host.set(A, Fault::Silent);
    w.terminal(&["install"]).shows(&["acme/alpha", "connecting"]).press("\x03").exits(130);
    assert!(!w.exists("prose.lock"));
}
