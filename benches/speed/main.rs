//! `cargo bench` runs both parts; `cargo bench -- install 500` or `cargo bench -- keys` runs one.
//! They time the real binary, with the loopback host and the pseudo-terminal of the tests.

#[cfg(unix)]
mod install;
#[cfg(unix)]
mod keys;
#[cfg(unix)]
#[allow(dead_code, unused_imports, reason = "the benchmarks use a part of what the tests do")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

#[cfg(unix)]
fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wanted = |part: &str| words.first().is_none_or(|word| word == part);
    if wanted("install") {
        install::run(words.get(1).map_or(50, |count| count.parse().expect("a number of repos")));
    }
    if wanted("keys") {
        keys::run();
    }
}

#[cfg(not(unix))]
fn main() {}
