//! The process is interrupted, loses its terminal, or runs alongside others.

use std::process::Stdio;

use crate::support::*;

#[test]
fn several_runs_share_a_project_and_a_cache() {
    let w = World::new();
    let _host = w.serve();
    let (c, b, a) = (w.package(C, &[]), w.package(B, &[C]), w.package(A, &[B]));
    w.needs(&[A]);
    w.write("other/src/main.prose.md", w.read("src/main.prose.md"));
    let start = |root| {
        w.command(&["install", "--root", root])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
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
        assert_eq!(
            w.git(
                &w.project,
                &["cat-file", "--batch-all-objects", "--batch-check"]
            ),
            ""
        );
        assert!(!git_dir.join("index").exists());
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_the_install_completes() {
    let w = World::new();
    let pin = w.package(A, &[]);
    w.needs(&[A]);
    for args in [&["install"][..], &["tree"], &["completions", "bash"]] {
        let (_, closed) = std::io::pipe().unwrap();
        Ran::from(w.command(args).stdout(closed).output().unwrap())
            .exits(0)
            .never_says("panic")
            .never_says("[Error]");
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
    w.terminal(&["install"])
        .shows(&["acme/alpha", "connecting"])
        .interrupt()
        .exits(130);
    assert!(!w.exists("prose.lock"));
}

#[test]
fn the_tui_exits_when_its_terminal_closes() {
    use std::io::Read;

    let w = World::new();
    w.installed([A]);
    let pty = portable_pty::native_pty_system()
        .openpty(portable_pty::PtySize::default())
        .unwrap();
    let mut command = portable_pty::CommandBuilder::new(env!("CARGO_BIN_EXE_prosedeps"));
    command.cwd(&w.project);
    command.env_clear();
    for (name, value) in &w.env {
        command.env(name, value);
    }
    // Without a controlling terminal it gets no SIGHUP, and must notice the hang-up itself.
    command.set_controlling_tty(false);
    let mut child = pty.slave.spawn_command(command).unwrap();

    let mut screen = pty.master.try_clone_reader().unwrap();
    let mut drawn = Vec::new();
    while !String::from_utf8_lossy(&drawn).contains("acme/alpha") {
        let mut buffer = [0; 4096];
        let length = screen.read(&mut buffer).unwrap();
        drawn.extend(&buffer[..length]);
    }
    drop((screen, pty));
    for _ in 0..400 {
        if child.try_wait().unwrap().is_some() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    child.kill().unwrap();
    panic!("the TUI is still running");
}
