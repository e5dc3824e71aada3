//! The main jobs, and what differs between systems. These tests run on every system.
//!
//! On Linux, `PROSEDEPS_TEST_WINE` names a Windows binary to run under Wine in place of the native
//! one. Wine has no git, so none of them may need the binary to run it.

mod jobs;
mod names;
#[allow(dead_code, reason = "these tests use a part of what the others do")]
#[path = "../it/skills_world.rs"]
mod skills_world;
#[allow(
    dead_code,
    unused_imports,
    reason = "these tests use a part of what the others do"
)]
#[path = "../it/support/mod.rs"]
mod support;

use std::path::Path;

use support::{Host, World};

fn wine_binary() -> Option<String> {
    std::env::var("PROSEDEPS_TEST_WINE").ok()
}

fn binary_is_for_windows() -> bool {
    cfg!(windows) || wine_binary().is_some()
}

/// A world whose remotes are served over HTTPS, with the settings that Git for Windows comes with.
fn served() -> (World, Host) {
    let mut w = World::new();
    let host = w.serve();
    w.configure("[core]\nautocrlf = true\nsymlinks = false\n[http]\nsslBackend = schannel");
    if let Some(binary) = wine_binary() {
        let on_drive_z = |path: &Path| format!("Z:{}", path.display()).replace('/', "\\");
        let prefix = std::env::var("WINEPREFIX").expect("WINEPREFIX is set");
        w.launcher = vec![
            "env".to_owned(),
            "WINEDEBUG=-all".to_owned(),
            format!("WINEPREFIX={prefix}"),
            format!("PROSEDEPS_CACHE_DIR={}", on_drive_z(&w.cache)),
            format!(
                "GIT_CONFIG_GLOBAL={}",
                on_drive_z(&w.home.join(".gitconfig"))
            ),
            "wine".to_owned(),
            binary,
        ];
    }
    (w, host)
}
