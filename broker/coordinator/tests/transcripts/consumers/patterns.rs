//! Subscriptions by pattern, and the syntax of one.

use daybook_coordinator::{Pattern, PatternError};

use super::script::Script;

#[test]
fn a_pattern_follows_the_topics_that_it_matches() {
    Script::new().given("topic logs-a has 1 \n topic old-logs-a has 1").play(
        "a joins topics= pattern=logs-.*
         < epoch 1 [logs-a:0]
         topic logs-b has 1
         a acknowledges
         < epoch 2 [logs-a:0 logs-b:0]
         a heartbeats pattern=*
         < InvalidRegularExpression
         # Names add to a pattern, and an empty pattern is none.
         a acknowledges topics=t
         < epoch 3 [t:0,1,2,3 logs-a:0 logs-b:0]
         a acknowledges pattern=
         < epoch 3 [t:0,1,2,3]",
    );
}

#[test]
fn a_pattern_matches_only_what_its_own_member_may_see() {
    Script::new().given("topic u has 2 \n topic u is hidden from ann").play(
        "a joins topics= pattern=u user=ann
         < epoch 1 []
         b joins topics= pattern=u user=bob
         < epoch 2 [u:0,1]
         # Another's heartbeat lends it no rights, not even where it has yet to be heard from.
         the coordinator moves
         b acknowledges
         < epoch 2
         describe
         < Reconciling in epoch 2: a@1[] b@2[u:0,1]
         # The group as a whole has the same topics as before.
         topic u is shown to ann
         topic u is hidden from bob
         b heartbeats
         < epoch 2 []
         b acknowledges
         < epoch 3
         a heartbeats
         < epoch 3 [u:0,1]
         a heartbeats user=bob
         < epoch 3 []",
    );
}

#[test]
fn a_pattern_matches_whole_names_as_re2_reads_it() {
    for (pattern, matched, unmatched) in [
        ("a|b", "b", "ab"),
        ("^a.*", "ab", "ba"),
        ("(^a.*)|(^b$)", "b", "bb"),
        ("(?i)abc", "aBc", "abcd"),
        ("a+?b??", "aa", "b"),
        (r"\Qa.b\E\d+", "a.b12", "axb12"),
        (r"\Qa.(", "a.(", "a"),
        (r"[\w-.]{1,249}", "a-b.c_1", "é"),
        ("[a-c-e]+", "b-e", "d"),
        ("[a&&b]", "&", "c"),
        ("[[a]", "[", "b"),
        ("[]a]", "]", "b"),
        ("[^]a]", "b", "a"),
        ("[+--]", ",", "a"),
        (r"[\x41-\x43][[:digit:]]", "B1", "D1"),
        (r"\pL\p{Lu}\x{2e}\101", "aB.A", "ab.A"),
        ("a{2}b{1,}c{0,1}", "aab", "ab"),
        ("a{,2}{b}", "a{,2}{b}", "a"),
    ] {
        let compiled = Pattern::new(pattern).unwrap_or_else(|error| panic!("{pattern}: {error}"));
        assert!(compiled.matches(matched) && !compiled.matches(unmatched), "{pattern}");
    }
}

#[test]
fn what_re2_lacks_is_refused() {
    for pattern in ["(", "a)|(b", "[a", "[a-", "[z-a]", "*", "a**", "a++", "(?=a)", "(?<!a)b", r"a\", r"\y", r"\p{é"] {
        assert!(matches!(Pattern::new(pattern), Err(PatternError::Syntax(_))), "{pattern}");
    }
}

#[test]
fn a_pattern_is_bounded_as_text_and_once_compiled() {
    assert_eq!(Pattern::new(&"a".repeat(40_000)).err(), Some(PatternError::TooLong));
    assert_eq!(Pattern::new("((a{1000}){1000}){1000}").err(), Some(PatternError::TooComplex));
    let names: Vec<_> = (0..1000).map(|number| format!("{number}.orders.of.some.region")).collect();
    assert!(Pattern::new(&names.join("|")).unwrap().matches(&names[999]));
}

#[test]
fn a_pattern_that_would_be_slow_to_compile_is_refused_first() {
    for wide in [r"\p{Any}", r"[a\W]", "[a[:^alpha:]]", r"[ -\x{10ffff}]", r"[ -\U0010ffff]", "[ -\u{10ffff}]"] {
        assert!(Pattern::new(&wide.repeat(32)).is_ok(), "{wide}");
        assert_eq!(Pattern::new(&wide.repeat(33)).err(), Some(PatternError::TooWide), "{wide}");
    }
    assert!(Pattern::new(&format!("(?i)(?P<x>{})", r"é\W[^a]\d".repeat(100))).is_ok());
    assert!(matches!(Pattern::new(r"(?ix)[ ]-\x{10ffff}]"), Err(PatternError::Syntax(_))));
}

#[test]
fn no_text_makes_the_compiler_panic() {
    let pieces = ["\\", "Q", "E", "x", "p", "[", "]", ":", "^", "-", "{", "}", "1", ",", "(", ")", "?", "*", "é"];
    let mut rng = fastrand::Rng::with_seed(0);
    let texts = (0..2000).map(|_| (0..rng.usize(..8)).map(|_| rng.choice(pieces).unwrap()).collect::<String>());
    assert!(texts.filter(|text| Pattern::new(text).is_ok()).count() > 100);
}
