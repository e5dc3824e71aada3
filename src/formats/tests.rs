//! What every format must do.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;

use super::ALL;
use crate::git::seed::NewFile;
use crate::git::{Cache, Event, Observer, Settings, Store, seed};
use crate::model::{Goal, RepoId, Request};
use crate::project::Sample;
use crate::resolve::facts;
use crate::util::disk;
use crate::util::sync::Cancel;

struct Nobody;

impl Observer for Nobody {
    fn event(&self, _event: Event) {}

    fn lend_terminal(&self, _repo: &RepoId, _ask: &mut dyn FnMut()) {}
}

/// Makes the sample's repos in `dir/remotes`, and its project in `dir/project`.
fn build(sample: Sample, dir: &Path) {
    let mut tips = BTreeMap::new();
    for (time, (repo, tag, files)) in (1_700_000_000..).zip(sample.commits) {
        let new_file = |(path, text): (&str, String)| NewFile {
            path: path.into(),
            content: Some(text),
            executable: false,
        };
        let files: Vec<_> = files.into_iter().map(new_file).collect();
        let bare = dir.join(format!("remotes/{repo}.git"));
        let tip = seed::commit(&bare, tips.get(repo), time, "change", Some(tag), &files).unwrap();
        tips.insert(repo, tip);
    }
    for (path, text) in sample.files {
        let path = dir.join("project").join(path);
        disk::create_parent(&path).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

fn store_with_an_empty_cache(dir: &Path) -> Arc<Store> {
    disk::remove(&dir.join("cache")).unwrap();
    let settings = Settings {
        cache: Cache::at(dir.join("cache")),
        state_dir: dir.join("state"),
        offline: false,
        jobs: 1,
        silence: Duration::from_secs(30),
        project: dir.join("project"),
        git_config: vec![format!(
            "url.{}/remotes/.insteadOf=https://sample.test/",
            dir.display()
        )],
    };
    Store::new(settings, Arc::new(Nobody), Cancel::default())
}

#[test]
fn the_list_is_in_the_order_of_the_ranks() {
    assert!(ALL.is_sorted_by(|first, second| first.id() < second.id()));
}

#[test]
fn no_format_reads_what_another_installed() {
    let folders = ALL
        .iter()
        .filter_map(|format| format.layout().install_folder);
    for folder in folders {
        let scratch = tempfile::tempdir().unwrap();
        let contract = scratch.path().join(folder.name).join("a.prose.md");
        let text = "### Execution\n\n```prose\nuse \"std/a\"\n```\n";
        disk::create_parent(&contract).unwrap();
        disk::replace(&contract, Some(text.as_bytes())).unwrap();
        let project = ALL[0].open(scratch.path()).unwrap();
        assert!(!project.exists(), "{}", folder.name);
    }
}

proptest! {
    #![proptest_config(crate::seeded(6))]

    #[test]
    fn the_order_of_the_downloads_does_not_change_a_plan(order in prop::collection::vec(0..64usize, 8)) {
        for format in ALL {
            let scratch = tempfile::tempdir().unwrap();
            build(format.sample(), scratch.path());
            let project = format.open(&scratch.path().join("project")).unwrap();
            let request = Request::new(Goal::Update(None));
            let plan_in = |order: &[usize]| {
                let mut picks = order.iter().cycle();
                let store = store_with_an_empty_cache(scratch.path());
                let pick = |waiting| picks.next().unwrap() % waiting;
                facts::settle_in_order(&store, |facts| project.resolve(&request, facts), pick)
            };
            let as_asked = plan_in(&[0]);
            prop_assert_eq!(&as_asked.errors, &[]);
            prop_assert!(as_asked.changes.len() >= 3, "{}: {:?}", format.id(), as_asked.changes);
            prop_assert_eq!(as_asked, plan_in(&order));
        }
    }
}
