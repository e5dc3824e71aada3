//! Lets a test interrupt a write at each of its steps. It does nothing in release builds.

use super::error::Result;

/// With `PROSEDEPS_FAIL_AT=kill:N` the Nth step exits the process immediately. With `error:N` it
/// fails, and with `panic:N` it panics.
#[cfg(debug_assertions)]
pub fn step(name: &str) -> Result<()> {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static STEPS: AtomicUsize = AtomicUsize::new(0);

    let Ok(fail_at) = std::env::var("PROSEDEPS_FAIL_AT") else {
        return Ok(());
    };
    let count = STEPS.fetch_add(1, Ordering::SeqCst) + 1;
    if fail_at == format!("kill:{count}") {
        std::process::exit(137);
    }
    assert!(fail_at != format!("panic:{count}"), "Fail point: {name}");
    if fail_at == format!("error:{count}") {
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
