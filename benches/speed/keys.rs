//! The time from a key going into the terminal to the end of the frame that answers it.

use std::time::Instant;

use crate::support::{A, Terminal, World, as_strs};

const LAYERS: usize = 20;
const WIDTH: usize = 50;
/// How many repos of the next layer each one requires.
const FAN: usize = 10;

/// One key press.
type Action = fn(&mut Terminal) -> &mut Terminal;

const BACKSPACE: &str = "\x7f";

fn measure(title: &str, terminal: &mut Terminal, actions: &[Action]) {
    let mut times = Vec::new();
    for action in actions.iter().cycle().take(400) {
        let began = Instant::now();
        terminal.act_and_draw(action);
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
    for layer in 0..LAYERS {
        let fan = if layer + 1 < LAYERS { FAN } else { 0 };
        for n in 0..WIDTH {
            let uses: Vec<_> = (0..fan).map(|step| name(layer + 1, n + step * 3)).collect();
            w.package(&name(layer, n), &as_strs(&uses));
        }
    }
    let direct: Vec<_> = (0..WIDTH).map(|n| name(0, n)).collect();
    w.needs(&as_strs(&direct));
    w.ok(&["install"]);
    let mut terminal = open(&w, &["--offline"]);
    terminal.shows(&["1000 packages", "current"]);
    // Let the audit finish in the background, so that every frame that is timed answers a key.
    std::thread::sleep(std::time::Duration::from_secs(5));
    measure(
        "1,000 repos, 9,550 edges: move and fold",
        &mut terminal,
        &[
            Terminal::down,
            Terminal::down,
            Terminal::fold,
            Terminal::unfold,
            Terminal::page_down,
            Terminal::go_to_bottom,
            Terminal::up,
            Terminal::go_to_top,
        ],
    );
    measure(
        "1,000 repos, 9,550 edges: filter and invert",
        &mut terminal,
        &[
            |terminal| terminal.type_text("/"),
            |terminal| terminal.type_text("r"),
            |terminal| terminal.type_text("1"),
            |terminal| terminal.type_text(BACKSPACE),
            |terminal| terminal.type_text(BACKSPACE),
            |terminal| terminal.type_line(""),
            Terminal::invert,
            Terminal::invert,
        ],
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
        .open_diff()
        .shows(&["╭ Files", "Rule 1:"])
        .search("Rule 24999")
        .shows(&["Rule 24999:"]);
    measure(
        "50,000-line diff: scroll, jump and search",
        &mut terminal,
        &[
            Terminal::down,
            Terminal::page_down,
            Terminal::page_down,
            Terminal::up,
            Terminal::go_to_bottom,
            Terminal::page_up,
            Terminal::go_to_top,
            |terminal| terminal.type_text("n"),
            Terminal::next_hunk,
            Terminal::previous_match,
        ],
    );
}

pub fn run() {
    println!("Key to frame at 160×50, 400 keys each");
    dense_tree();
    long_diff();
}
