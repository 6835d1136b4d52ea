//! What holds for every verb, so that a new one cannot be left out.

use clap::Command;
use clap::error::ErrorKind;

use super::{SERVERS, command};

/// This verb and all that are under it, each with the words that lead to it.
fn verbs(path: &str, verb: &Command) -> Vec<(String, Command)> {
    let under = verb.get_subcommands().flat_map(|below| verbs(&format!("{path} {}", below.get_name()), below));
    under.chain([(path.into(), verb.clone())]).collect()
}

/// The calls of the program in some lines of shell, each up to a pipe or a redirection.
fn calls(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", "");
    let lines = script.lines().map(|line| shlex::split(line).unwrap_or_else(|| panic!("bad quoting: {line}")));
    let is_operator = |word: &String| ["|", "<", ">", "&&", "&"].contains(&word.as_str());
    let commands = lines.flat_map(|words| words.split(is_operator).map(<[_]>::to_vec).collect::<Vec<_>>());
    commands.filter(|words| words.first().is_some_and(|program| program == "daybook")).collect()
}

#[track_caller]
fn assert_parse_and_cover(calls: &[Vec<String>], verbs: &[&str]) {
    for call in calls {
        if let Err(error) = command().try_get_matches_from(call) {
            assert_eq!(error.kind(), ErrorKind::DisplayHelp, "{call:?}: {error}");
        }
    }
    for verb in verbs {
        assert!(calls.iter().any(|call| call.join(" ").starts_with(verb)), "{verb} has no example");
    }
}

#[test]
fn every_verb_has_examples_in_its_help_and_they_parse() {
    for (path, verb) in verbs("daybook", &command()) {
        let examples = verb.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert_parse_and_cover(&calls(&examples), &[&path]);
    }
}

#[test]
fn every_verb_has_an_example_in_the_manual_and_they_parse() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md")).unwrap();
    let scripts = page.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    let verbs = verbs("daybook", &command());
    let paths: Vec<_> = verbs.iter().map(|(path, _)| path.as_str()).collect();
    assert_parse_and_cover(&scripts.flat_map(calls).collect::<Vec<_>>(), &paths);
}

#[test]
fn every_flag_of_a_server_has_a_variable() {
    for server in SERVERS {
        assert!(command().find_subcommand(server).unwrap().get_arguments().all(|flag| flag.get_env().is_some()));
    }
}
