//! The project for the tests that every format must pass.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::names::{DEFINITION, LOCK};
use crate::project::Sample;
use crate::util::disk;

fn definition(name: &str, text: &str) -> String {
    format!("---\nname: {name}\n---\n{text}\n")
}

/// Three skills of two repos, each with a newer version.
pub fn three_behind() -> Sample {
    let left = |text| {
        vec![
            ("one/SKILL.md", definition("one", text)),
            ("two/SKILL.md", definition("two", text)),
        ]
    };
    let right = |text| vec![(DEFINITION, definition("three", text))];
    let entry = |repo: &str, name| {
        let hash = Sha256::digest(format!("{DEFINITION}{}", definition(name, "old")));
        json!({ "source": format!("https://sample.test/{repo}.git"), "sourceType": "git", "computedHash": disk::hex(&hash) })
    };
    let skills = json!({
        "one": entry("acme/left", "one"),
        "two": entry("acme/left", "two"),
        "three": entry("acme/right", "three"),
    });
    Sample {
        commits: vec![
            ("acme/left", "v1", left("old")),
            ("acme/left", "v2", left("new")),
            ("acme/right", "v1", right("old")),
            ("acme/right", "v2", right("new")),
        ],
        files: vec![(LOCK, json!({ "version": 1, "skills": skills }).to_string())],
    }
}
