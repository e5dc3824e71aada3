//! Reading and editing `skills-lock.json`.

pub mod edit;
pub mod kind;
pub mod lock;
pub mod merge;
pub mod root;
pub mod source;
pub mod spelling;

/// A lock from before `skillPath`, with a field that no release knows.
#[cfg(test)]
const OLD_LOCK: &str = r#"{
  "version": 1,
  "skills": {
    "one": {
      "source": "acme/skills",
      "sourceType": "github",
      "computedHash": "old",
      "note": [1.50, "\u00e9"]
    },
    "two": {"source": "./two", "sourceType": "local"}
  }
}
"#;
