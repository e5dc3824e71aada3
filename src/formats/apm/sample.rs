//! The project for the tests that every format must pass.

use super::MANIFEST;
use crate::project::Sample;

fn manifest(entries: &[&str]) -> Vec<(&'static str, String)> {
    let listed: Vec<_> = entries
        .iter()
        .map(|entry| format!("'sample.test/acme/{entry}'"))
        .collect();
    vec![(
        MANIFEST,
        format!(
            "name: sample\nversion: 1.0.0\ndependencies:\n  apm: [{}]\n",
            listed.join(", ")
        ),
    )]
}

/// Two packages ask for different refs of a third, and only the older of those needs a fourth.
pub fn diamond() -> Sample {
    Sample {
        commits: vec![
            ("acme/leaf", "v1.0.0", manifest(&[])),
            ("acme/shared", "v1.0.0", manifest(&["leaf"])),
            ("acme/shared", "v2.0.0", manifest(&[])),
            ("acme/left", "v1.0.0", manifest(&["shared#^1.0.0"])),
            ("acme/right", "v1.0.0", manifest(&["shared#main"])),
        ],
        files: manifest(&["left", "right"]),
    }
}
