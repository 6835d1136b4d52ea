//! What a line stands for.

use daybook_admin::{Data, Header, NewRecord};
use serde::Deserialize;
use serde::de::IgnoredAny;

const SHAPE: &str = r#"With --json, each line is an object such as {"key": "k", "value": "v"}"#;

pub(super) enum Form {
    /// The line is the value.
    Value { key: Option<Data>, headers: Vec<Header> },
    /// The line is the whole record.
    Json,
}

/// A record as `consume` prints it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Printed {
    key: Option<Data>,
    /// It may be null but not absent, since a null deletes its key from a compacted topic.
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<Data>,
    #[serde(default)]
    headers: Vec<Header>,
    timestamp: Option<i64>,
    /// These two say where it was read. The topic that it goes to may have other partitions.
    #[serde(rename = "partition")]
    _partition: Option<IgnoredAny>,
    #[serde(rename = "offset")]
    _offset: Option<IgnoredAny>,
}

impl Form {
    pub(super) fn record(&self, line: Vec<u8>) -> Result<NewRecord, String> {
        match self {
            Self::Value { key, headers } => {
                let (key, headers) = (key.clone(), headers.clone());
                Ok(NewRecord { key, value: Some(Data(line)), headers, ..NewRecord::default() })
            }
            // The library would take an array for the fields in their order.
            Self::Json if !line.trim_ascii_start().starts_with(b"{") => Err(format!("it is no JSON object. {SHAPE}")),
            Self::Json => match serde_json::from_slice(&line) {
                Ok(Printed { key, value, headers, timestamp, .. }) => {
                    Ok(NewRecord { partition: None, timestamp, key, value, headers })
                }
                Err(error) => Err(format!("{}. {SHAPE}", error.to_string().replace("at line 1 column", "at column"))),
            },
        }
    }
}
