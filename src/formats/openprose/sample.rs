//! The project for the tests that every format must pass.

use crate::project::Sample;

fn contract(references: &[&str]) -> String {
    references
        .iter()
        .map(|reference| format!("use \"sample.test/acme/{reference}\"\n\n"))
        .collect()
}

/// Two packages ask for different versions of a third, and only the older of those needs a fourth.
pub fn diamond() -> Sample {
    let main = |references| vec![("main.prose.md", contract(references))];
    Sample {
        commits: vec![
            ("acme/leaf", "v1", main(&[])),
            ("acme/shared", "v1", main(&["leaf/main"])),
            ("acme/shared", "v2", main(&[])),
            ("acme/left", "v1", main(&["shared/main@v1"])),
            ("acme/right", "v1", main(&["shared/main@v2"])),
        ],
        files: vec![("src/main.prose.md", contract(&["left/main", "right/main"]))],
    }
}
