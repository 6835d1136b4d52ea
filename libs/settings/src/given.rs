//! Settings as they arrive, from a properties file, the environment or a flag: still text, and not yet checked.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use java_properties::{LineContent, PropertiesIter};

use crate::error::{Error, Problem};
use crate::key::MAX_VALUE_BYTES;
use crate::table::Spelling;

const MAX_FILE_BYTES: u64 = 1024 * 1024;
const ENVIRONMENT_PREFIX: &str = "DAYBOOK_SET_";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Given {
    pub key: String,
    pub value: String,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Default,
    File {
        path: PathBuf,
        line: Option<usize>,
    },
    /// The field of a Kubernetes resource from which a file is to be written.
    Field(String),
    /// The variable's name.
    Environment(String),
    /// The flag, with its dashes.
    Flag(String),
}

impl Given {
    pub fn new(key: impl Into<String>, value: impl Into<String>, source: Source) -> Self {
        Self { key: key.into(), value: value.into(), source }
    }

    /// Reads `KEY=VALUE`.
    pub fn assignment(text: &str, source: Source) -> Result<Self, Error> {
        match text.split_once('=') {
            Some((key, value)) => Ok(Self::new(key.trim(), value, source)),
            None => Err(Error { place: source, problem: Problem::Unreadable(format!("{text:?} is not KEY=VALUE")) }),
        }
    }

    pub(crate) fn from_field(
        field: &str,
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> impl Iterator<Item = Self> {
        pairs.into_iter().map(|(key, value)| Self::new(key, value, Source::Field(field.into())))
    }

    /// The `DAYBOOK_SET_*` variables, in the order of their names.
    pub fn from_environment(variables: impl Iterator<Item = (OsString, OsString)>) -> Result<Vec<Self>, Error> {
        let mut variables: Vec<_> = variables.collect();
        variables.sort();
        let read = |(name, value): (OsString, OsString)| {
            let name = name.to_string_lossy();
            let key = name.strip_prefix(ENVIRONMENT_PREFIX)?;
            let source = Source::Environment(name.to_string());
            Some(match value.into_string() {
                Ok(value) => Ok(Self::new(key, value, source)),
                Err(_) => Err(Error { place: source, problem: Problem::Unreadable("its value is not UTF-8".into()) }),
            })
        };
        variables.into_iter().filter_map(read).collect()
    }

    /// Reads a Java properties file, in UTF-8 unless a byte order mark says otherwise. `${env:NAME}` in a value stands for
    /// that variable, as it does with Kafka's provider of that name.
    pub fn from_file(path: &Path) -> Result<Vec<Self>, Error> {
        let place = |line| Source::File { path: path.into(), line };
        let unreadable = |line, reason| Error { place: place(line), problem: Problem::Unreadable(reason) };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|cause| unreadable(None, format!("{cause}. Give --config the path of a properties file")))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(unreadable(None, "it is over 1 MiB. Give --config the path of a properties file".into()));
        }
        // The parser loses a last line that ends in a backslash, so a blank line follows.
        let text = encoding_rs::UTF_8.decode(&bytes).0 + "\n\n";
        let mut given = Vec::new();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            let line = line.map_err(|error| unreadable(error.line_number(), format!("{error}. Write \\\\ for \\")))?;
            let number = Some(line.line_number());
            if let LineContent::KVPair(key, value) = line.consume_content() {
                let value = expand(&value, |name| std::env::var(name).ok()).map_err(|why| unreadable(number, why))?;
                given.push(Self::new(key.trim(), value, place(number)));
            }
        }
        Ok(given)
    }
}

/// What a variable holds is not expanded in its turn.
pub(crate) fn expand(mut text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${env:") {
        let (name, after) = rest.split_once('}').ok_or("a ${env: is not closed. Write ${env:NAME}")?;
        // An empty host would mean all addresses.
        let value = variable(name).filter(|value| !value.is_empty());
        expanded += before;
        expanded += &value.ok_or_else(|| format!("the environment has no value for {name:?}. Set that variable"))?;
        if expanded.len() > MAX_VALUE_BYTES {
            return Err(format!("with its variables, the value is over {MAX_VALUE_BYTES} bytes"));
        }
        text = after;
    }
    Ok(expanded + text)
}

impl Source {
    pub(crate) fn spelling(&self) -> Spelling {
        if matches!(self, Self::Environment(_)) { Spelling::Loose } else { Spelling::Exact }
    }

    /// Of two values for one thing, that of the higher rank wins.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Default => 0,
            Self::File { .. } | Self::Field(_) => 1,
            Self::Environment(_) => 2,
            Self::Flag(_) => 3,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("the default"),
            Self::File { path, line: None } => write!(f, "{}", path.display()),
            Self::File { path, line: Some(line) } => write!(f, "{}:{line}", path.display()),
            Self::Field(name) | Self::Environment(name) | Self::Flag(name) => f.write_str(name),
        }
    }
}
