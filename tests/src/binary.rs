//! The `daybook` program under test, and the clients that `tests/run` installs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Cargo builds a program only for the tests of its own package, so the first test that needs it asks for it.
static BINARY: LazyLock<Result<PathBuf, String>> =
    LazyLock::new(|| env::var_os("DAYBOOK_TEST_BINARY").map_or_else(build, |path| Ok(path.into())));

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn binary() -> &'static Path {
    BINARY.as_ref().unwrap_or_else(|reason| panic!("cannot build daybook: {reason}"))
}

/// A command for the program, free of any `DAYBOOK_*` settings in the tester's own environment.
pub fn daybook() -> Command {
    without_variables(Command::new(binary()), &["DAYBOOK_"])
}

/// One of the folders that `tests/run` installs into.
#[track_caller]
pub fn installed(name: &str) -> PathBuf {
    let folder = repository().join("target/test-tools").join(name);
    assert!(folder.is_dir(), "{} is missing: tests/run installs it", folder.display());
    folder
}

/// A command for one of the programs in `tests/clients`.
#[track_caller]
pub fn python(script: &str) -> Command {
    let mut command = Command::new(installed("python").join("bin/python"));
    command.arg(repository().join("tests/clients").join(script));
    command
}

/// A command for a class among the jars that `tests/clients/{jars}/pom.xml` names, or in a Java file beside that.
#[track_caller]
pub fn java(jars: &str, class: &str) -> Command {
    let folder = installed(jars);
    let mut command = Command::new("java");
    command.arg("-cp").arg(env::join_paths([folder.join("*"), folder.join("classes")]).unwrap());
    // Several short-lived JVMs share a small machine.
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", class]);
    command
}

fn build() -> Result<PathBuf, String> {
    // These describe the package under test, and a build script that watches one would run again for nothing.
    let mut cargo = without_variables(Command::new(env!("CARGO")), &["CARGO_PKG_", "CARGO_MANIFEST_"]);
    cargo.current_dir(repository()).args(["build", "--bin=daybook", "--message-format=json-render-diagnostics"]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    let output = cargo.output().map_err(|error| error.to_string())?;
    let executable =
        |line| Some(serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?.to_owned().into());
    (String::from_utf8_lossy(&output.stdout).lines().find_map(executable))
        .filter(|_| output.status.success())
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

fn without_variables(mut command: Command, prefixes: &[&str]) -> Command {
    for (name, _) in env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}
