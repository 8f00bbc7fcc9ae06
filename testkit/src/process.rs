//! Gives a test a process of its own, for what is shared by all threads: the environment and the memory.

use std::process::Command;

/// Set in the child.
const MARKER: &str = "EIGENCUBE_TEST_IS_ALONE";

/// This binary, told to run the test that calls this.
pub(crate) fn current_test() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg(std::thread::current().name().expect("a test's thread has its name"))
        .arg("--exact");
    command
}

/// Runs `body` in a new process that has these `variables`, by calling this binary for the current test.
#[track_caller]
pub fn run_alone(variables: &[(&str, &str)], body: impl FnOnce()) {
    if std::env::var_os(MARKER).is_some() {
        body();
        return;
    }
    let output = current_test().env(MARKER, "1").envs(variables.iter().copied()).output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    // A name that matches no test would succeed too.
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{stdout}{stderr}");
}
