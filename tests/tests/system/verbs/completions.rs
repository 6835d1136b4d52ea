//! Each shell loads its script, and completes a line as it would for a person.

use std::io::Write;
use std::process::Command;

use daybook_tests::{Process, binary, wait_until};
use tempfile::TempDir;

use super::Run;

/// What has been typed, and the word that its last becomes.
const LINES: [(&str, &str); 4] = [
    ("daybook prod", "produce"),
    ("daybook cluster force", "force-close"),
    ("daybook cluster force-close --y", "--yes"),
    ("daybook user set --new", "--new-password-file"),
];

/// With none of the user's own files, and the program's path in `$PROGRAM`.
fn at_home(program: &str, home: &TempDir) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path());
    command.env("TERM", "xterm").env("PROGRAM", binary());
    command
}

fn assert_completes(shell: &str, script: &str) {
    let home = tempfile::tempdir().unwrap();
    for (typed, word) in LINES {
        let run = Run::of(at_home(shell, &home).env("TYPED", typed).args(["-c", script]));
        assert_eq!((run.stdout.split(['\t', '\n']).next(), run.stdout.lines().count()), (Some(word), 1), "{run:?}");
    }
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_verbs_and_flags() {
    let script = r#"source <("$PROGRAM" completions bash)
        COMP_WORDS=($TYPED) && COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _daybook daybook "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        printf '%s\n' "${COMPREPLY[@]}""#;
    assert_completes("bash", script);
}

#[test]
#[ignore = "needs fish"]
fn fish_completes_verbs_and_flags() {
    assert_completes("fish", "$PROGRAM completions fish | source; complete --do-complete $TYPED");
}

/// It completes only on a terminal. So each line is entered, and a function shows what it has become.
#[test]
#[ignore = "needs zsh, and script of util-linux"]
fn zsh_completes_verbs_and_flags() {
    let (home, (reader, mut keys)) = (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
    let profile = r#""$PROGRAM" completions zsh > ~/_daybook
        fpath+=~ && autoload compinit && compinit -u
        daybook() { print -r -- "<$@[-1]>" }
        PS1='ready> '"#;
    std::fs::write(home.path().join(".zshrc"), profile).unwrap();
    let arguments = ["--quiet", "--return", "--command", "zsh --no-globalrcs", "/dev/null"];
    let zsh = Process::spawn_reading(at_home("script", &home).args(arguments), reader);
    wait_until("the prompt", || zsh.stdout().contains("ready> "));
    for (typed, word) in LINES {
        writeln!(keys, "{typed}\t").unwrap();
        wait_until(word, || zsh.stdout().contains(&format!("<{word}>")));
    }
    writeln!(keys, "exit").unwrap();
    Run::finish(zsh).assert(0, &[]);
}
