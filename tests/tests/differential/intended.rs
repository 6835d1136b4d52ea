//! Every difference from Kafka that is meant. `docs/kafka.md` shows this list.

use serde_json::Value;

use crate::compare::Difference;

pub(crate) struct Intended {
    pub(crate) what: &'static str,
    pub(crate) why: &'static str,
    pub(crate) covers: fn(&Case) -> bool,
}

pub(crate) struct Case<'a> {
    pub(crate) api: &'a str,
    pub(crate) version: i16,
    pub(crate) request: &'a Value,
    pub(crate) difference: &'a Difference<'a>,
}

pub(crate) const INTENDED: &[Intended] = &[Intended {
    what: "The message beside an error has other words.",
    why: "It names the cause and the next step in Daybook's terms.",
    covers: |case| {
        case.difference.path.ends_with("ErrorMessage") && case.around().iter().any(|side| side["ErrorCode"] != 0)
    },
}];

impl Case<'_> {
    /// Kafka's and Daybook's structures that have the field.
    fn around(&self) -> [&Value; 2] {
        *self.difference.within.last().unwrap()
    }
}
