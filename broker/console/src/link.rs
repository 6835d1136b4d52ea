//! Addresses of pages and of the API's routes.

use std::fmt::{self, Display};

use daybook_admin::group_segment;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A path and a query. Every part is encoded, so no name can lead elsewhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Link(String);

impl Link {
    pub(crate) fn to(segments: &[&str]) -> Self {
        Self(segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, RESERVED))).collect())
    }

    pub(crate) fn topic(name: impl AsRef<str>) -> Self {
        Self::to(&["topics", name.as_ref()])
    }

    pub(crate) fn group(name: impl AsRef<str>) -> Self {
        Self::to(&["groups", &group_segment(name.as_ref())])
    }

    /// Adds to the query, unless the value is empty.
    pub(crate) fn with(self, name: &'static str, value: impl Display) -> Self {
        let (value, joint) = (value.to_string(), if self.0.contains('?') { '&' } else { '?' });
        if value.is_empty() {
            return self;
        }
        Self(format!("{self}{joint}{name}={}", utf8_percent_encode(&value, RESERVED)))
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
