//! The layout of every message.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use daybook_tests::{Process, installed};
use serde_json::{Value, json};

use super::NO_UUID;

pub(crate) struct Protocol {
    apis: BTreeMap<String, Api>,
}

pub(crate) struct Api {
    pub(crate) name: String,
    pub(crate) key: i16,
    pub(super) flexible: Versions,
    pub(super) request: Vec<Field>,
    pub(super) response: Vec<Field>,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) shape: Shape,
    pub(super) versions: Versions,
    pub(super) nullable: Versions,
    pub(super) tag: Option<u64>,
    default: Option<Value>,
}

pub(super) enum Shape {
    Bool,
    Integer { bytes: usize },
    Float,
    Uuid,
    String,
    Bytes,
    Records,
    Array(Box<Shape>),
    Struct(Vec<Field>),
}

type Versions = RangeInclusive<i16>;

impl Protocol {
    /// Reads the schemas of the APIs with these keys.
    pub(crate) fn load(keys: &[i16]) -> Self {
        let mut jars = fs::read_dir(installed("kafka")).unwrap().map(|entry| entry.unwrap().path());
        let jar = jars.find(|jar| jar.file_name().unwrap().to_string_lossy().starts_with("kafka-clients-")).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mut extract = Command::new("jar");
        extract.current_dir(&folder).arg("xf").arg(jar).arg("common/message");
        assert!(Process::spawn(&mut extract).wait().success());

        let schemas = folder.path().join("common/message");
        let mut apis = BTreeMap::new();
        for file in fs::read_dir(&schemas).unwrap().map(Result::unwrap) {
            let file_name = file.file_name().into_string().unwrap();
            let Some(name) = file_name.strip_suffix("Request.json") else { continue };
            let request = read_schema(&file.path());
            let Some(&key) = keys.iter().find(|&&key| request["apiKey"] == key) else { continue };
            let response = read_schema(&schemas.join(format!("{name}Response.json")));
            let flexible = versions(&request["flexibleVersions"]);
            let [request, response] = [request, response].map(|message| fields(&message, &message));
            apis.insert(name.to_owned(), Api { name: name.to_owned(), key, flexible, request, response });
        }
        Self { apis }
    }

    pub(crate) fn api(&self, name: &str) -> &Api {
        self.apis.get(name).unwrap_or_else(|| panic!("Daybook does not advertise {name}"))
    }

    pub(crate) fn apis(&self) -> impl Iterator<Item = &Api> {
        self.apis.values()
    }
}

impl Field {
    /// What a request has where an episode says nothing, and what an absent tagged field stands for.
    pub(super) fn default(&self, version: i16) -> Value {
        let stated = self.default.as_ref().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        match (&self.shape, stated.as_deref()) {
            (_, Some("null")) | (Shape::Records, _) => Value::Null,
            (Shape::Bool, stated) => json!(stated == Some("true")),
            (Shape::Integer { .. }, stated) => json!(stated.map_or(0, integer)),
            (Shape::Float, _) => json!(0.0),
            (Shape::Uuid, _) => json!(NO_UUID),
            (Shape::String | Shape::Bytes, stated) => json!(stated.unwrap_or_default()),
            (Shape::Array(_), _) => json!([]),
            (Shape::Struct(fields), _) => {
                present(fields, version).map(|field| (field.name.clone(), field.default(version))).collect()
            }
        }
    }
}

pub(super) fn present(fields: &[Field], version: i16) -> impl Iterator<Item = &Field> {
    fields.iter().filter(move |field| field.versions.contains(&version))
}

/// A schema is JSON with comments.
fn read_schema(path: &Path) -> Value {
    let text = fs::read_to_string(path).unwrap();
    let json: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    serde_json::from_str(&json).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn fields(owner: &Value, message: &Value) -> Vec<Field> {
    let field = |field: &Value| Field {
        name: field["name"].as_str().unwrap().to_owned(),
        shape: shape(field["type"].as_str().unwrap(), field, message),
        versions: versions(&field["versions"]),
        nullable: versions(&field["nullableVersions"]),
        tag: field.get("tag").map(|tag| tag.to_string().trim_matches('"').parse().unwrap()),
        default: field.get("default").cloned(),
    };
    owner["fields"].as_array().unwrap().iter().map(field).collect()
}

fn shape(name: &str, field: &Value, message: &Value) -> Shape {
    match name {
        "bool" => Shape::Bool,
        "int8" => Shape::Integer { bytes: 1 },
        "int16" => Shape::Integer { bytes: 2 },
        "int32" => Shape::Integer { bytes: 4 },
        "int64" => Shape::Integer { bytes: 8 },
        "float64" => Shape::Float,
        "uuid" => Shape::Uuid,
        "string" => Shape::String,
        "bytes" => Shape::Bytes,
        "records" => Shape::Records,
        _ if name.starts_with("[]") => Shape::Array(Box::new(shape(&name[2..], field, message))),
        _ if field.get("fields").is_some() => Shape::Struct(fields(field, message)),
        _ => {
            let shared = message["commonStructs"].as_array().unwrap().iter().find(|shared| shared["name"] == name);
            Shape::Struct(fields(shared.unwrap(), message))
        }
    }
}

/// `3`, `3-5`, `3+` or `none`.
fn versions(text: &Value) -> Versions {
    let text = text.as_str().unwrap_or("none");
    let number = |text: &str| text.parse().unwrap();
    match (text.strip_suffix('+'), text.split_once('-')) {
        _ if text == "none" => i16::MIN..=-1,
        (Some(first), _) => number(first)..=i16::MAX,
        (_, Some((first, last))) => number(first)..=number(last),
        _ => number(text)..=number(text),
    }
}

fn integer(text: &str) -> i64 {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i64::from_str_radix(digits, 16)).unwrap()
}
