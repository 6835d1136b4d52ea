//! From a certificate's subject to a user's name, by rules in the syntax of Kafka's `ssl.principal.mapping.rules`.

use std::sync::LazyLock;

use regex::{Captures, Regex, RegexBuilder};

const MAX_COMPILED_BYTES: usize = 1 << 20;

/// One rule, and the comma after it. A backslash keeps a slash from ending the pattern or the replacement.
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,\s*|$)").expect("it is valid")
});
/// What is not plain text in a replacement: an escaped character, or a group by its number or its name.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)|\$([0-9])|\$\{(\w+)\}").expect("it is valid"));

/// The first that matches a whole subject decides.
#[derive(Clone, Debug)]
pub struct PrincipalRules(Vec<Rule>);

#[derive(Clone, Debug)]
struct Rule {
    pattern: Regex,
    replacement: String,
    case: fn(&str) -> String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("expected DEFAULT or RULE:PATTERN/REPLACEMENT/[L|U], with commas between them, at {0:?}")]
    Syntax(String),
    #[error("the pattern {0:?} is not a regular expression without look-around and back references")]
    Pattern(String),
    #[error("the replacement {0:?} names a group that its pattern lacks")]
    Replacement(String),
}

impl PrincipalRules {
    pub fn parse(text: &str) -> Result<Self, RuleError> {
        let (mut rest, mut rules) = (text.trim(), Vec::new());
        while rules.is_empty() || !rest.is_empty() {
            let found = RULE.captures(rest).ok_or_else(|| RuleError::Syntax(rest.into()))?;
            let part = |index, default| found.get(index).map_or(default, |part| part.as_str());
            rules.push(Rule::new(part(1, "(?s).*"), part(2, "$0"), part(3, ""))?);
            rest = &rest[found[0].len()..];
        }
        Ok(Self(rules))
    }

    /// `None` if no rule matches, or if the one that does leaves no name.
    pub fn user(&self, subject: &str) -> Option<String> {
        let (rule, groups) = self.0.iter().find_map(|rule| Some((rule, rule.pattern.captures(subject)?)))?;
        let name = REFERENCE.replace_all(&rule.replacement, |reference: &Captures<'_>| {
            let numbered = reference.get(2).and_then(|digit| groups.get(digit.as_str().parse().ok()?));
            let named = reference.get(3).and_then(|name| groups.name(name.as_str()));
            reference.get(1).or(numbered).or(named).map_or("", |text| text.as_str()).to_owned()
        });
        Some((rule.case)(&name)).filter(|name| !name.is_empty())
    }
}

impl Rule {
    fn new(pattern: &str, replacement: &str, case: &str) -> Result<Self, RuleError> {
        let compile = |text: &str| RegexBuilder::new(text).size_limit(MAX_COMPILED_BYTES).build();
        // By itself first, since "a)|(b" would compile between the anchors and escape them.
        let whole = compile(pattern).and_then(|_| compile(&format!("^(?:{pattern})$")));
        let pattern = whole.map_err(|_| RuleError::Pattern(pattern.into()))?;
        let dangles = |reference: Captures<'_>| {
            reference
                .get(2)
                .is_some_and(|digit| digit.as_str().parse().is_ok_and(|n: usize| n >= pattern.captures_len()))
                || reference.get(3).is_some_and(|name| pattern.capture_names().all(|it| it != Some(name.as_str())))
        };
        if REFERENCE.captures_iter(replacement).any(dangles) {
            return Err(RuleError::Replacement(replacement.into()));
        }
        let case = match case {
            "L" => str::to_lowercase,
            "U" => str::to_uppercase,
            _ => str::to_owned,
        };
        Ok(Self { pattern, replacement: replacement.into(), case })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_gives_the_name() {
        let text = r"RULE:CN=([^,]+),OU=(?<team>[^,]+)/$1at${team}\/\$/L , RULE:^CN=([^,]*)$/$1/,RULE:O=a\/b/ab/U";
        let rules = PrincipalRules::parse(text).unwrap();
        assert_eq!(rules.user("CN=Ann,OU=Shop").unwrap(), "annatshop/$");
        assert_eq!(rules.user("CN=Ann").unwrap(), "Ann");
        assert_eq!(rules.user("O=a/b").unwrap(), "AB");
        assert_eq!([rules.user("CN=Ann,OU=Shop,O=Other"), rules.user("CN=")], [None, None]);
        let rules = PrincipalRules::parse(&format!("{text}, DEFAULT")).unwrap();
        assert_eq!(rules.user("CN=Ann,O=$1").unwrap(), "CN=Ann,O=$1");
    }

    #[test]
    fn a_rule_that_would_not_do_what_it_says_is_refused() {
        for bad in ["", "default", "RULE:a/b", "RULE:a/b/X", "RULE:(?=a)/b/", "RULE:a)|(b/c/", "RULE:(a)/$2/"] {
            assert!(PrincipalRules::parse(bad).is_err(), "{bad}");
        }
    }
}
