//! The time from a key going into the terminal to the end of the frame that answers it.

use std::time::Instant;

use crate::support::{A, Terminal, World};

const LAYERS: usize = 20;
const WIDTH: usize = 50;
/// How many repos of the next layer each one requires.
const FAN: usize = 10;

fn measure(title: &str, terminal: &mut Terminal, keys: &[&str]) {
    let mut times = Vec::new();
    for key in keys.iter().cycle().take(400) {
        let began = Instant::now();
        terminal.press_and_draw(key);
        times.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    println!(
        "{title:44} median {:5.1} ms   99% {:5.1} ms   slowest {:5.1} ms",
        times[200], times[395], times[399]
    );
}

fn open(w: &World, arguments: &[&str]) -> Terminal {
    Terminal::start(&w.command(arguments), 160, 50)
}

fn dense_tree() {
    let w = World::new();
    let name = |layer: usize, n: usize| format!("git.example.test/layer{layer}/r{}", n % WIDTH);
    for (layer, n) in (0..LAYERS).flat_map(|layer| (0..WIDTH).map(move |n| (layer, n))) {
        let uses: Vec<_> = (0..FAN)
            .filter(|_| layer + 1 < LAYERS)
            .map(|step| name(layer + 1, n + step * 3))
            .collect();
        w.package(
            &name(layer, n),
            &uses.iter().map(String::as_str).collect::<Vec<_>>(),
        );
    }
    w.needs(
        &(0..WIDTH)
            .map(|n| name(0, n))
            .collect::<Vec<_>>()
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>(),
    );
    w.ok(&["install"]);
    let mut terminal = open(&w, &["--offline"]);
    terminal.shows(&["1000 packages", "current"]);
    // The audit behind the tree is let finish, so that every frame that is timed answers a key.
    std::thread::sleep(std::time::Duration::from_secs(5));
    measure(
        "1,000 repos, 9,550 edges: move and fold",
        &mut terminal,
        &["j", "j", "h", "l", "\x1b[6~", "G", "k", "g"],
    );
    measure(
        "1,000 repos, 9,550 edges: filter and invert",
        &mut terminal,
        &["/", "r", "1", "\x7f", "\x7f", "\r", "v", "v"],
    );
}

fn long_diff() {
    let w = World::new();
    let text = |word: &str| {
        (0..25_000)
            .map(|n| {
                format!(
                    "Rule {n}: {word} ask first. {}\n",
                    "Say why, in plain words. ".repeat(n % 9)
                )
            })
            .collect::<String>()
    };
    w.publish(A, &[("main.prose.md", &text("always"))]);
    w.needs(&[A]);
    w.ok(&["install"]);
    w.publish(A, &[("main.prose.md", &text("never"))]);
    let mut terminal = open(&w, &["update"]);
    terminal
        .shows(&["[x]"])
        .press("d")
        .shows(&["╭ Files", "Rule 1:"])
        .press("/Rule 24999\r")
        .shows(&["Rule 24999:"]);
    measure(
        "50,000-line diff: scroll, jump and search",
        &mut terminal,
        &["j", " ", " ", "k", "G", "b", "g", "n", "]", "N"],
    );
}

pub fn run() {
    println!("Key to frame at 160×50, 400 keys each");
    dense_tree();
    long_diff();
}
