//! The record browser: a search, a live tail, and a page for each record.
//!
//! Records are untrusted and may be large. Every byte of one reaches a page through [`content`], which bounds it.

mod content;
mod json;
pub(crate) mod record;
pub(crate) mod search;
pub(crate) mod tail;

use daybook_admin::{Record, rfc3339};
use serde::Deserialize;

use self::content::Line;
use crate::link::Link;

/// On one page.
const ROWS: usize = 50;
/// More than a row has room for.
const ROW_BYTES: usize = 200;

/// Which records are wanted, as it was typed. The API judges it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Filter {
    grep: String,
    key: String,
    partition: String,
}

struct Row {
    link: Link,
    partition: i32,
    offset: i64,
    time: String,
    key: Line,
    value: Line,
}

impl Filter {
    fn is_search(&self) -> bool {
        !(self.grep.is_empty() && self.key.is_empty())
    }

    /// A page under the topic, with this filter.
    fn page(&self, topic: &str, page: &str) -> Link {
        self.route(topic, page).with("partition", self.partition.trim())
    }

    /// The same without the partition, which one of the API's cursors stands for.
    fn route(&self, topic: &str, route: &str) -> Link {
        Link::to(&["topics", topic, route]).with("grep", &self.grep).with("key", &self.key)
    }
}

impl Row {
    fn new(topic: &str, record: &Record) -> Self {
        let &Record { partition, offset, timestamp, .. } = record;
        Self {
            link: Link::to(&["topics", topic, "records", &partition.to_string(), &offset.to_string()]),
            partition,
            offset,
            time: time(timestamp),
            key: Line::new(record.key.as_ref(), ROW_BYTES),
            value: Line::new(record.value.as_ref(), ROW_BYTES),
        }
    }
}

/// A producer may give any number.
fn time(timestamp: i64) -> String {
    rfc3339(timestamp).unwrap_or_else(|| if timestamp == -1 { "none".into() } else { format!("{timestamp} ms") })
}
