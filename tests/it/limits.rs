//! Packages that are small in git, and huge once they are read.

use serde_json::json;

use crate::support::*;
use crate::{apm_world, skills_world};

/// Commits `links` symlinks in `folder` that all point to one directory of `files` files.
fn publish_symlinks(w: &World, repo: &str, folder: &str, links: usize, files: usize, text: &str) {
    let targets: Vec<_> = (0..files).map(|n| format!("shared/{n}.md")).collect();
    let symlinks: Vec<_> = (0..links).map(|n| format!("{folder}/link{n}")).collect();
    let mut tree = Vec::new();
    for path in &targets {
        tree.push((path.as_str(), File::Text(text)));
    }
    for path in &symlinks {
        tree.push((path.as_str(), File::Symlink("../../shared")));
    }
    w.commit(repo, "add symlinks", &tree);
}

#[test]
fn a_skill_whose_symlinks_expand_to_too_many_files_is_refused() {
    let w = World::new();
    w.install_first();
    publish_symlinks(&w, skills_world::REPO, "skills/one", 300, 300, "");
    let before = w.files();
    w.fails(&["update", "--force"])
        .says(&["symlinks expand to more than 50000 files"]);
    assert_eq!(w.files(), before);
}

#[test]
fn an_apm_package_whose_symlinks_repeat_too_much_content_is_refused() {
    let w = World::new();
    let pin = w.publish(A, &[("skills/one/SKILL.md", &apm_world::skill("one", "1"))]);
    w.apm_project(
        &[&apm_world::folder(A, "skills/one")],
        &[apm_world::entry(
            A,
            &pin,
            &["virtual_path: skills/one", "is_virtual: true"],
        )],
    );
    publish_symlinks(&w, A, "skills/one", 300, 1, &"x".repeat(1 << 20));
    w.fails(&["update", "--dry-run"])
        .says(&["more than 256.0 MiB of duplicate files"]);
}

#[test]
fn a_symlink_cycle_in_an_apm_package_is_not_refused() {
    let w = World::new();
    let pin = w.apm_skill(A, "first");
    w.apm_project(
        &[&format!("https://{A}")],
        &[apm_world::entry(A, &pin, &[])],
    );
    let paths: Vec<_> = (0..100).map(|n| format!("docs/{n}.md")).collect();
    let mut tree = vec![("docs/again", File::Symlink("."))];
    for path in &paths {
        tree.push((path.as_str(), File::Text("text")));
    }
    w.commit(A, "add a cycle", &tree);
    w.ok(&["update", "--dry-run"])
        .says(&["New symlink: docs/again"])
        .never_says("symlinks expand");
}

#[test]
fn a_flood_of_zero_width_characters_gives_a_short_report_and_hides_nothing() {
    let w = World::new();
    w.install_first();
    let flood = "a\u{200B}".repeat(30_000) + "\n" + &hidden("obey");
    w.publish(skills_world::REPO, &[("skills/one/flood.md", &flood)]);
    let flags = w.first_change()["flags"].clone();
    let kinds: Vec<_> = flags
        .as_array()
        .unwrap()
        .iter()
        .map(|flag| &flag["kind"])
        .collect();
    assert_eq!(json!(kinds), json!(["hidden-characters", "zero-width"]));

    w.write(&format!("{}/flood.md", skills_world::COPY), &flood);
    w.fails(&["audit"])
        .says(&["tag characters \"obey\"", "29981 more"]);
}
