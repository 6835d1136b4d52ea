//! Prometheus's text format, written straight into one buffer. The registry would allocate several times for each sample.

use std::fmt::{self, Display, Write};

#[derive(Default)]
pub struct Page(pub(super) String);

/// A family is on the page even if it gets no sample.
pub struct Family<'a> {
    text: &'a mut String,
    name: &'a str,
}

impl Page {
    pub fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family("gauge", name, help)
    }

    pub fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family("counter", name, help)
    }

    /// For a name that others have chosen, and that Prometheus's conventions deny to a gauge.
    pub fn untyped<'a>(&'a mut self, name: &'a str, help: &str) -> Family<'a> {
        self.family("untyped", name, help)
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    fn family<'a>(&'a mut self, kind: &str, name: &'a str, help: &str) -> Family<'a> {
        writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}").expect("a string takes any text");
        Family { text: &mut self.0, name }
    }
}

impl Family<'_> {
    /// The one sample of a family without labels.
    pub fn set(mut self, value: impl Display) {
        self.sample(&[], value);
    }

    /// A label's value may be any text.
    pub fn sample(&mut self, labels: &[(&str, &dyn Display)], value: impl Display) {
        self.write(labels, value).expect("a string takes any text");
    }

    fn write(&mut self, labels: &[(&str, &dyn Display)], value: impl Display) -> fmt::Result {
        self.text.push_str(self.name);
        for (index, (name, text)) in labels.iter().enumerate() {
            self.text.extend([if index == 0 { "{" } else { "," }, name, "=\""]);
            write!(Escaped(self.text), "{text}")?;
            self.text.push('"');
        }
        writeln!(self.text, "{} {value}", if labels.is_empty() { "" } else { "}" })
    }
}

struct Escaped<'a>(&'a mut String);

impl Write for Escaped<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            match character {
                '\\' | '"' => self.0.extend(['\\', character]),
                '\n' => self.0.push_str("\\n"),
                _ => self.0.push(character),
            }
        }
        Ok(())
    }
}
