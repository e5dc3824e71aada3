use std::io::Write;
use std::process::ExitCode;

fn main() -> ExitCode {
    report_panics();
    prosedeps::run(std::env::args_os())
}

/// color-eyre's own hook uses `eprintln!`, which panics again if the terminal was closed. That
/// aborts the process before an unfinished write is rolled back.
fn report_panics() {
    let (hook, _) = color_eyre::config::HookBuilder::default().into_hooks();
    std::panic::set_hook(Box::new(move |panic| {
        // If stderr is gone, there is nowhere left to report to.
        writeln!(std::io::stderr(), "{}", hook.panic_report(panic)).ok();
    }));
}
