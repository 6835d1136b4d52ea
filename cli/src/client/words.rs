//! Phrases that several verbs use.

pub(super) use daybook_admin::words::*;

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
