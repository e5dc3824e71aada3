//! Lets a test stop an apply at each of its steps. Release builds hold none of this.

use super::error::Result;

/// With `PROSEDEPS_FAIL_AT=kill:N` the Nth step ends the process on the spot; with `error:N` it fails, and
/// with `panic:N` it panics.
#[cfg(debug_assertions)]
pub fn step(name: &str) -> Result<()> {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static STEPS: AtomicUsize = AtomicUsize::new(0);

    let Ok(order) = std::env::var("PROSEDEPS_FAIL_AT") else {
        return Ok(());
    };
    let count = STEPS.fetch_add(1, Ordering::SeqCst) + 1;
    if order == format!("kill:{count}") {
        std::process::exit(137);
    }
    assert!(order != format!("panic:{count}"), "Fail point: {name}");
    if order == format!("error:{count}") {
        return Err(crate::util::error::Error::new(format!(
            "Fail point: {name}"
        )));
    }
    Ok(())
}

#[cfg(not(debug_assertions))]
pub fn step(_name: &str) -> Result<()> {
    Ok(())
}
