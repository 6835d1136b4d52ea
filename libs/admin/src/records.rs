//! Records, and the requests that read and append them.

use std::fmt;
use std::ops::Not;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Position;

/// Of the body that appends records. It has room for a record of Kafka's default largest size, whatever its bytes.
pub const MAX_APPEND_BYTES: usize = 4 << 20;
pub const MAX_APPEND_RECORDS: usize = 10_000;

/// Any bytes. In JSON they are a string if they are [text](Self::text), and otherwise `{"base64": "..."}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data(pub Vec<u8>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub key: Data,
    pub value: Option<Data>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    /// In milliseconds since 1970, or -1 for none.
    pub timestamp: i64,
    pub key: Option<Data>,
    pub value: Option<Data>,
    /// In order. A key may be repeated.
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RecordQuery {
    /// The start, if it is left out.
    pub from: Option<Position>,
    /// The record there is left out. With none, a read goes on as records arrive.
    pub to: Option<Position>,
    pub partition: Option<i32>,
    /// The whole key.
    pub key: Option<String>,
    /// A part of the key, of the value or of a header.
    pub grep: Option<String>,
    pub limit: Option<usize>,
    /// Reads backwards, from `to` or the end.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub newest: bool,
    /// How long to wait if there is nothing to read yet.
    pub wait_ms: Option<u64>,
    /// An earlier page's. It stands for `from`, `to`, `partition` and `newest`.
    pub cursor: Option<String>,
}

/// It may be empty and yet not be the last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordPage {
    pub records: Vec<Record>,
    pub cursor: String,
    /// Nothing more can follow.
    pub done: bool,
    /// How many offsets it has gone through, whether they matched or not.
    pub scanned: u64,
    /// How many offsets the cursor has yet to go through, among those that exist.
    pub remaining: u64,
    /// How many offsets were deleted before the cursor came to them.
    pub skipped: u64,
    /// On the first page of the newest: a cursor for what comes after them.
    pub tail: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRecords {
    /// Parsing keeps at most one past [`MAX_APPEND_RECORDS`], which is enough to refuse the request.
    #[serde(deserialize_with = "bounded")]
    pub records: Vec<NewRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewRecord {
    /// With none, the key decides. A request's records that have neither share one partition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
    /// Now, if it is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Data>,
    pub value: Option<Data>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<Header>,
}

/// In the order of the request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appended {
    pub records: Vec<Placed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placed {
    pub partition: i32,
    pub offset: i64,
}

impl RecordQuery {
    /// The query for the page that follows `page`.
    pub fn after(&self, page: &RecordPage) -> Self {
        let cursor = Some(page.cursor.clone());
        Self { cursor, from: None, to: None, partition: None, newest: false, ..self.clone() }
    }
}

impl Data {
    /// UTF-8 with no byte below a space but tabs and line ends. JSON would spend six bytes on each of the others.
    pub fn text(&self) -> Option<&str> {
        let is_binary = self.0.iter().any(|&byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r'));
        str::from_utf8(&self.0).ok().filter(|_| !is_binary)
    }
}

impl From<&str> for Data {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Written<T> {
    Text(T),
    Binary { base64: T },
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.text() {
            Some(text) => Written::Text(text).serialize(serializer),
            None => Written::Binary { base64: BASE64_STANDARD.encode(&self.0) }.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DataVisitor)
    }
}

/// An untagged enum would hold all of a wrong value in memory before it refused it.
struct DataVisitor;

impl<'de> Visitor<'de> for DataVisitor {
    type Value = Data;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(r#"a string, or {"base64": "..."}"#)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Data, E> {
        Ok(text.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Data, A::Error> {
        if map.next_key::<String>()?.as_deref() == Some("base64") {
            let base64: String = map.next_value()?;
            if map.next_key::<IgnoredAny>()?.is_none() {
                let bytes = BASE64_STANDARD.decode(base64);
                return bytes.map(Data).map_err(|error| A::Error::custom(format!("bad base64: {error}")));
            }
        }
        Err(A::Error::invalid_value(de::Unexpected::Map, &self))
    }
}

/// An empty record takes 3 bytes of a body and about 100 of memory, so the body's limit is not enough.
fn bounded<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<NewRecord>, D::Error> {
    deserializer.deserialize_seq(RecordsVisitor)
}

struct RecordsVisitor;

impl<'de> Visitor<'de> for RecordsVisitor {
    type Value = Vec<NewRecord>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut records = Vec::new();
        while let Some(record) = list.next_element()? {
            if records.len() <= MAX_APPEND_RECORDS {
                records.push(record);
            }
        }
        Ok(records)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parsing_keeps_only_one_record_past_the_limit() {
        let kept = |count| {
            let body = format!(r#"{{"records":[{}]}}"#, vec!["{}"; count].join(","));
            serde_json::from_str::<NewRecords>(&body).unwrap().records.len()
        };
        assert_eq!(kept(MAX_APPEND_RECORDS), MAX_APPEND_RECORDS);
        assert_eq!(kept(2 * MAX_APPEND_RECORDS), MAX_APPEND_RECORDS + 1);
    }
}
