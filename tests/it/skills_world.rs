//! Skills in a remote, and a lock for them, written without `skills` itself.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{File, World};

pub const REPO: &str = "github.com/acme/skills";
pub const LOCK: &str = "skills-lock.json";
pub const COPY: &str = ".agents/skills/one";
pub const DEFINITION: &str = ".agents/skills/one/SKILL.md";

pub fn definition(name: &str, text: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Use for the sample task.\n---\n\n{text}\n\nThe middle.\n\nThe end.\n"
    )
}

/// In the hash's order, which is not that of their bytes.
pub fn files(name: &str, text: &str) -> Vec<(String, String)> {
    vec![
        ("references/notes.md".into(), format!("Notes on {text}\n")),
        ("SKILL.md".into(), definition(name, text)),
    ]
}

pub fn hash(files: &[(String, String)]) -> String {
    let joined: String = files
        .iter()
        .flat_map(|(path, text)| [path.as_str(), text])
        .collect();
    Sha256::digest(joined)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The entry for a version of `skills/<name>`.
pub fn entry(name: &str, text: &str) -> Value {
    json!({
        "source": "acme/skills",
        "sourceType": "github",
        "skillPath": format!("skills/{name}/SKILL.md"),
        "computedHash": hash(&files(name, text)),
    })
}

impl World {
    /// Commits a version of the skill `one`.
    pub fn release(&self, text: &str) -> String {
        self.release_in("skills/one", "one", text)
    }

    pub fn release_in(&self, folder: &str, name: &str, text: &str) -> String {
        let files: Vec<_> = files(name, text)
            .into_iter()
            .map(|(path, text)| (format!("{folder}/{path}"), text))
            .collect();
        let files: Vec<_> = files
            .iter()
            .map(|(path, text)| (path.as_str(), File::Text(text)))
            .collect();
        self.commit(REPO, &format!("release {text}"), &files)
    }

    pub fn lock_skills(&self, skills: Value) {
        self.write(
            LOCK,
            format!("{:#}\n", json!({ "version": 1, "skills": skills })),
        );
    }

    /// Locks a version of `one`, with `fields` over those of its entry. A null field is left out.
    pub fn lock_one(&self, text: &str, fields: Value) {
        let mut one = entry("one", text);
        let all = one.as_object_mut().unwrap();
        all.extend(fields.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        self.lock_skills(json!({ "one": one }));
    }

    /// Releases, locks and installs the first version of `one`, and returns its commit.
    pub fn install_first(&self) -> String {
        let commit = self.release("first");
        self.lock_one("first", json!({}));
        self.ok(&["install"]);
        commit
    }

    pub fn with_a_committed_skill() -> Self {
        let w = Self::new();
        w.install_first();
        w.save("Base");
        w
    }

    /// As if `skills` or git had made the copies.
    pub fn forget_installed_versions(&self) {
        std::fs::remove_file(self.project.join(".git/prosedeps/installed-v1.json")).unwrap();
    }

    pub fn locked_skill(&self, name: &str) -> Value {
        serde_json::from_str::<Value>(&self.read(LOCK)).unwrap()["skills"][name].clone()
    }

    /// In alphabetical order.
    pub fn locked_names(&self) -> Vec<String> {
        let lock: Value = serde_json::from_str(&self.read(LOCK)).unwrap();
        lock["skills"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect()
    }

    pub fn write_copy(&self, place: &str, text: &str) {
        for (path, text) in files("one", text) {
            self.write(&format!("{place}/{path}"), text);
        }
    }

    #[track_caller]
    pub fn assert_copy(&self, place: &str, text: &str) {
        for (path, text) in files("one", text) {
            assert_eq!(self.read(&format!("{place}/{path}")), text);
        }
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "no {from:?} in {text}");
        self.write(path, text.replace(from, to));
    }

    /// The first package of `tree --json`.
    pub fn first_package(&self) -> Value {
        self.ok(&["tree", "--json"]).json()["packages"][0].clone()
    }

    /// The first change that an update would make.
    pub fn first_change(&self) -> Value {
        self.ok(&["update", "--dry-run", "--force", "--json"])
            .json()["changes"][0]
            .clone()
    }
}
