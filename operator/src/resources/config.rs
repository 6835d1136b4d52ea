//! The `config` field of every kind.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub(crate) type Config = BTreeMap<String, ConfigValue>;

/// The value of a setting. It displays as a server expects to read it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "a value in config must be a string, a boolean or a number")]
pub(crate) enum ConfigValue {
    Text(String),
    Boolean(bool),
    Integer(i64),
    Float(f64),
}

impl fmt::Display for ConfigValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Boolean(boolean) => boolean.fmt(f),
            Self::Integer(integer) => integer.fmt(f),
            // Helm holds every number as a float, which rounds Kafka's usual "no limit" up to 2^63.
            Self::Float(float) if *float == i64::MAX as f64 => i64::MAX.fmt(f),
            // This never uses an exponent, and gives a whole number no fraction.
            Self::Float(float) => float.fmt(f),
        }
    }
}

impl JsonSchema for ConfigValue {
    fn schema_name() -> Cow<'static, str> {
        "ConfigValue".into()
    }

    /// A CRD cannot give a choice of types, and CEL cannot see a value that has none. But each of these bounds applies
    /// to one type only, and no list or map can meet both of its own.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-preserve-unknown-fields": true,
            "minItems": 1, "maxItems": 0,
            "minProperties": 1, "maxProperties": 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_reads_as_it_was_meant_however_it_was_written() {
        for (json, text) in [
            ("10000000000", "10000000000"),
            ("1e+10", "10000000000"),
            ("10000000000.0", "10000000000"),
            ("9007199254740993", "9007199254740993"),
            ("9223372036854775807", "9223372036854775807"),
            ("9.223372036854776e+18", "9223372036854775807"),
            ("9223372036854776000", "9223372036854775807"),
            ("-1", "-1"),
            ("0.95", "0.95"),
            ("true", "true"),
            (r#""30d""#, "30d"),
        ] {
            assert_eq!(serde_json::from_str::<ConfigValue>(json).unwrap().to_string(), text, "{json}");
        }
    }
}
