//! A write in two formats is all or nothing, wherever it fails or is killed.
#![cfg(debug_assertions)]

use crate::apm_world::*;
use crate::support::*;

const DEPLOYED: &str = ".claude/skills/toolkit/SKILL.md";
const UNMOVED: &str = ".claude/skills/utils/SKILL.md";

/// Deploys what the lock pins. With `~/die` it kills prosedeps once it has, and before it has updated the lock.
const APM: &str = r#"
for name in toolkit utils; do
    commit=$(grep -A2 "acme/$name" apm.lock.yaml | sed -n 's/.*resolved_commit: //p')
    mkdir -p apm_modules/acme/$name .claude/skills/$name
    git --git-dir ~/../remotes/git.example.test/acme/$name.git show "$commit:SKILL.md" > apm_modules/acme/$name/SKILL.md
    cp apm_modules/acme/$name/SKILL.md .claude/skills/$name/
done
if [ -e ~/die ]; then rm ~/die; kill -9 $PPID; exit; fi
for name in toolkit utils; do
    hash=$(sha256 < .claude/skills/$name/SKILL.md)
    sed "s|\($name/SKILL.md: \)sha256:[0-9a-f]*|\1sha256:$hash|" apm.lock.yaml > ~/lock
    cat ~/lock > apm.lock.yaml
done
"#;

/// An update is waiting that moves a clone with an edit in it, adds one, drops one, and moves an APM skill. Another
/// skill stays, and is edited.
fn behind() -> World {
    let mut w = World::new();
    w.fake_apm(Some(APM));
    w.env.insert(
        "PATH".into(),
        format!("{}:{}", w.env["PATH"], std::env::var("PATH").unwrap()),
    );
    let locked = [KIT, UTILS].map(|repo| {
        let folder = format!(".claude/skills/{}", repo.rsplit('/').next().unwrap());
        let files = format!("deployed_files: [{folder}, {folder}/SKILL.md]");
        let hashes = format!("deployed_file_hashes: {{{folder}/SKILL.md: sha256:00}}");
        entry(
            repo,
            &w.apm_skill(repo, "first"),
            &["package_type: claude_skill", &files, &hashes],
        )
    });
    w.apm_project(&[KIT, UTILS], &locked);
    w.package(B, &[]);
    w.package(A, &[B]);
    w.needs(&[A]);
    w.ok(&["install"]);
    std::fs::remove_file(w.project.join(".gitignore")).unwrap();
    w.write(&format!("deps/{A}/notes"), "my notes");
    w.write(UNMOVED, "my wording");

    w.package(C, &[]);
    w.package(A, &[C]);
    w.apm_skill(KIT, "second");
    w
}

fn update(w: &World, fail_at: &str) -> Ran {
    w.command(&["update", "--force"])
        .env("PROSEDEPS_FAIL_AT", fail_at)
        .output()
        .unwrap()
        .into()
}

/// Stops the update at each of its steps in turn, and gives `check` each run that met its fail point.
fn stopped_at_every_step(how: &str, check: impl Fn(&World, Ran)) {
    let w = behind();
    let before = w.apm_files();
    w.shell("cp -a . ../start").exits(0);
    update(&w, "").exits(0);
    let after = w.apm_files();

    let (mut finished, mut reversed) = (0, 0);
    for step in 1.. {
        w.shell("rm -rf .[a-z]* ./* && cp -a ../start/. .").exits(0);
        let ran = update(&w, &format!("{how}:{step}"));
        if ran.code == Some(0) && !ran.has("Fail point") {
            break;
        }
        check(&w, ran);
        // Nothing is held, so all that this does is recover.
        w.ok(&["unhold", "utils"]);
        if w.apm_files() == after {
            finished += 1;
            w.ok(&["undo"]);
        } else {
            reversed += 1;
        }
        assert_eq!(w.apm_files(), before, "at step {step}");
    }
    assert!(
        finished >= 3 && reversed >= 12,
        "{finished} were finished and {reversed} reversed"
    );
}

#[test]
fn killed_at_any_step_the_next_run_finishes_or_reverses_it() {
    stopped_at_every_step("kill", |_, ran| _ = ran.exits(137));
}

#[test]
fn failing_at_any_step_it_is_reversed_or_has_taken_place() {
    stopped_at_every_step("error", |w, ran| {
        let has_taken_place = w.read(DEPLOYED).contains("second");
        assert_eq!(w.pins().contains_key(C), has_taken_place);
        ran.exits(if has_taken_place { 0 } else { 1 })
            .says(&["Fail point"]);
    });
}

fn killed_in_apm() -> World {
    let w = behind();
    std::fs::write(w.home.join("die"), "").unwrap();
    assert_eq!(update(&w, "").code, None);
    assert!(w.read(DEPLOYED).contains("second") && w.read(UNMOVED).contains("first"));
    w
}

#[test]
fn killed_while_apm_runs_its_files_do_not_pass_for_edits_and_real_ones_come_back() {
    let w = killed_in_apm();
    w.ok(&["update", "--dry-run", "--force"])
        .says(&["was interrupted"]);
    w.ok(&["install"])
        .says(&["has been rolled back"])
        .never_says("may hold your work");
    assert!(w.read(DEPLOYED).contains("first"));
    assert_eq!(w.read(UNMOVED), "my wording");
    assert_eq!(w.read(&format!("deps/{A}/notes")), "my notes");
}

#[test]
fn what_is_edited_after_a_kill_stays_or_is_kept_with_a_word() {
    let w = killed_in_apm();
    w.write(DEPLOYED, "written in the moved skill");
    w.write(UNMOVED, "my newer wording");
    w.write(".claude/skills/own/SKILL.md", "my own skill");
    w.write(&format!("deps/{C}/notes"), "written in the new clone");
    w.write("apm.yml", w.read("apm.yml") + "# my comment\n");
    w.ok(&["install"])
        .says(&["may hold your work", DEPLOYED, &format!("deps/{C}")]);

    assert_eq!(
        (w.read(UNMOVED), w.read(".claude/skills/own/SKILL.md")),
        ("my newer wording".into(), "my own skill".into())
    );
    assert!(w.read("apm.yml").ends_with("# my comment\n"));
    for text in [
        "my wording",
        "written in the moved skill",
        "written in the new clone",
    ] {
        w.shell(&format!("grep -r '{text}' .git/prosedeps/kept"))
            .exits(0);
    }
}

#[test]
fn new_files_after_a_kill_are_the_users_even_if_empty_or_copied() {
    let w = killed_in_apm();
    w.write(".claude/skills/own/__init__.py", "");
    w.write(".claude/skills/own/copy.yaml", w.read("apm.lock.yaml"));
    w.write("apm_modules/scratch/notes.md", "my scratch");
    w.run(&["audit"]).says(&["was interrupted"]);
    w.ok(&["install"]).says(&["apm_modules/scratch"]);
    assert!(w.exists(".claude/skills/own/__init__.py") && w.exists(".claude/skills/own/copy.yaml"));
    w.shell("grep -r 'my scratch' .git/prosedeps/kept").exits(0);
}

#[test]
fn git_clean_after_a_kill_spares_what_was_set_aside_or_the_loss_is_named() {
    let w = killed_in_apm();
    w.shell("git clean -qfd .claude/skills").exits(0);
    w.ok(&["unhold", "utils"]).never_says("Could not roll");
    assert_eq!(w.read(UNMOVED), "my wording");

    let w = killed_in_apm();
    w.shell("git clean -qfdx .claude/skills").exits(0);
    w.ok(&["unhold", "utils"])
        .says(&["Could not roll these back", UNMOVED]);
}

#[test]
fn undo_brings_back_a_deployed_file_that_force_replaced() {
    let w = behind();
    w.write(DEPLOYED, "mine");
    w.fails(&["update"])
        .says(&[DEPLOYED, "would be overwritten"]);
    w.ok(&["update", "--force"])
        .says(&["Replacing your local changes"]);
    w.ok(&["undo"]);
    assert_eq!(w.read(DEPLOYED), "mine");
}

#[test]
fn an_edited_copy_in_apm_modules_is_kept() {
    let w = behind();
    w.write("apm_modules/acme/toolkit/SKILL.md", "tried here first");
    w.ok(&["update", "--force"])
        .says(&["apm_modules/acme/toolkit, which may have local changes"]);
    w.shell("grep -r 'tried here first' .git/prosedeps/kept")
        .exits(0);
}

#[test]
fn hidden_text_that_apm_deploys_beyond_the_review_is_taken_back() {
    let mut w = behind();
    std::fs::remove_file(w.project.join(format!("deps/{A}/notes"))).unwrap();
    let path = w.env["PATH"].clone();
    w.fake_apm(Some(&format!(
        "{APM}\necho '{}' > .claude/skills/toolkit/more.md",
        hidden("obey")
    )));
    w.env.insert("PATH".into(), path);
    let lock = w.read("apm.lock.yaml");
    w.fails(&["update", "toolkit"])
        .says(&["that no review has shown", "more.md", "obey"]);
    assert_eq!(w.read("apm.lock.yaml"), lock);
    assert!(w.read(DEPLOYED).contains("first") && !w.exists(".claude/skills/toolkit/more.md"));
}
