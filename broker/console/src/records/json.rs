//! Indents JSON by its punctuation alone. Parsing it would round numbers, reorder keys and drop repeated ones.

use serde::de::IgnoredAny;

/// Deeper levels are indented no further, or a value of brackets would grow with the square of its length.
const MAX_INDENT: usize = 16;

pub(super) fn is_document(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// `json` is a document, or the start of one.
pub(super) fn indent(json: &str) -> String {
    let (mut indented, mut depth) = (String::new(), 0usize);
    let (mut in_string, mut is_escaped, mut previous) = (false, false, ' ');
    for letter in json.chars() {
        if in_string {
            (in_string, is_escaped) = (is_escaped || letter != '"', !is_escaped && letter == '\\');
            indented.push(letter);
            continue;
        }
        if letter.is_ascii_whitespace() {
            continue;
        }
        let (has_opened, closes) = (matches!(previous, '{' | '['), matches!(letter, '}' | ']'));
        depth = (depth + usize::from(has_opened)).saturating_sub(closes.into());
        // An empty object or array stays on its line.
        if has_opened != closes || previous == ',' {
            indented.push('\n');
            indented.push_str(&"  ".repeat(depth.min(MAX_INDENT)));
        } else if previous == ':' {
            indented.push(' ');
        }
        indented.push(letter);
        (in_string, previous) = (letter == '"', letter);
    }
    indented
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_space_between_tokens_changes() {
        let json = r#" {"z":12345678901234567890123, "z" :[1.10,1E400,{ },[]],"a":"{\"x\": [1,  \u00e9\\"} "#;
        let lines = [
            "{",
            r#"  "z": 12345678901234567890123,"#,
            r#"  "z": ["#,
            "    1.10,",
            "    1E400,",
            "    {},",
            "    []",
            "  ],",
            r#"  "a": "{\"x\": [1,  \u00e9\\""#,
            "}",
        ];
        assert!(is_document(json));
        assert_eq!(indent(json), lines.join("\n"));
    }

    #[test]
    fn deep_nesting_grows_only_in_proportion() {
        let json = "[".repeat(10_000) + &"]".repeat(10_000);
        assert!(is_document(&json));
        assert!(indent(&json).len() <= json.len() * (2 * MAX_INDENT + 2));
    }

    #[test]
    fn text_that_only_begins_like_json_is_no_document() {
        for text in ["[INFO] started", "{\"a\": 1} and more", "12", ""] {
            assert!(!is_document(text), "{text}");
        }
    }
}
