//! The value that every key ends up with, and where it came from.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::error::{Error, Errors};
use crate::given::{Given, Source};
use crate::key::{self, Key, Kind, Unit, Value};
use crate::table::{self, Found, Table};

/// Checked values for the keys of some tables. Asking for a key that they lack, or as the wrong kind, is a bug, and
/// panics.
#[derive(Clone, Debug)]
pub struct Values {
    slots: BTreeMap<&'static str, Slot>,
    /// From the earliest source to the latest.
    listeners: Vec<OfListener>,
    /// By key, so that each is warned about once.
    warnings: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
struct Slot {
    key: &'static Key,
    default: Option<Value>,
    given: Option<(Value, Source)>,
}

/// A value that was given for one listener.
#[derive(Clone, Debug)]
pub struct OfListener {
    /// In lower case, and from the environment without its punctuation.
    pub listener: String,
    pub key: &'static str,
    pub value: Value,
    pub source: Source,
}

impl OfListener {
    pub fn is_for(&self, listener: &str) -> bool {
        self.source.spelling().of(listener).eq_ignore_ascii_case(&self.listener)
    }

    pub fn name(&self) -> String {
        format!("listener.name.{}.{}", self.listener, self.key)
    }
}

impl Values {
    /// Checks everything that was given, even what is overridden. Within one source, the last value for a key wins.
    pub fn resolve(tables: &[&'static Table], given: impl IntoIterator<Item = Given>) -> Result<Self, Errors> {
        let slot = |key: &'static Key| (key.name, Slot { key, default: key.default_value(), given: None });
        let slots = tables.iter().flat_map(|table| table.keys).map(slot).collect();
        let mut values = Self { slots, listeners: Vec::new(), warnings: BTreeMap::new() };
        let mut given: Vec<_> = given.into_iter().collect();
        given.sort_by_key(|given| given.source.rank());

        let mut errors = Vec::new();
        for Given { key: name, value, source } in given {
            let (listener, found) = match table::find_of_listener(tables, &name, source.spelling()) {
                Some((listener, key)) => (Some(listener), Found::Key(key)),
                None => (None, table::find(tables, &name, source.spelling())),
            };
            let problem = match found {
                Found::Key(key) => match key.parse(&value) {
                    Ok(value) => {
                        match listener {
                            Some(listener) => {
                                values.listeners.push(OfListener { listener, key: key.name, value, source })
                            }
                            None => values.slot_mut(key.name).given = Some((value, source)),
                        }
                        continue;
                    }
                    Err(problem) => problem,
                },
                Found::Foreign(foreign) if foreign.harmless => {
                    values.warn(name, &source, foreign.reason);
                    continue;
                }
                Found::Foreign(foreign) => foreign.refusal(&name),
                Found::Nothing => table::unknown(tables, &name),
            };
            errors.push(Error { place: source, problem });
        }
        if errors.is_empty() { Ok(values) } else { Err(Errors(errors)) }
    }

    pub fn of_listeners(&self) -> &[OfListener] {
        &self.listeners
    }

    /// The values as one listener has them: what was given for it wins over what was given for all.
    pub fn for_listener(&self, listener: &str) -> Self {
        let mut values = self.clone();
        for own in self.listeners.iter().filter(|own| own.is_for(listener)) {
            values.slot_mut(own.key).given = Some((own.value.clone(), own.source.clone()));
        }
        values
    }

    /// Sets a default that no table can know, such as the number of cores.
    pub fn set_default(&mut self, name: &str, value: Value) {
        self.slot_mut(name).default = Some(value);
    }

    /// Puts `value` in force for the first of several keys that set one thing, whatever was given for any of them.
    pub fn overrule(&mut self, names: &[&str], value: Value) {
        names.iter().for_each(|name| self.slot_mut(name).given = None);
        self.set_default(names[0], value);
    }

    /// Warns that a key has no effect in this process, if it was given.
    pub fn disregard(&mut self, name: &str, reason: &str) {
        if let Some((_, source)) = self.slot_mut(name).given.take() {
            self.warn(name.into(), &source, reason);
        }
    }

    /// Warns about a key that does take effect. `remark` goes on from its name.
    pub fn caution(&mut self, name: &str, remark: &str) {
        self.warnings.insert(name.into(), format!("{}: {name:?} {remark}", self.source(name)));
    }

    /// A sentence for each key that was given and has no effect, or perhaps not the one that was meant.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.values().map(String::as_str)
    }

    /// Of every key, in order.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.slots.keys().copied()
    }

    pub fn key(&self, name: &str) -> &'static Key {
        self.slot(name).key
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.given(name).or(self.default(name))
    }

    pub fn given(&self, name: &str) -> Option<&Value> {
        self.slot(name).given.as_ref().map(|(value, _)| value)
    }

    pub fn default(&self, name: &str) -> Option<&Value> {
        self.slot(name).default.as_ref()
    }

    pub fn source(&self, name: &str) -> &Source {
        self.slot(name).given.as_ref().map_or(&Source::Default, |(_, source)| source)
    }

    /// Of several keys that set one thing, the one that decides: that from the latest source, and of those the first.
    pub fn deciding<'a>(&self, names: &[&'a str]) -> &'a str {
        let weight = |name: &&str| (self.source(name).rank(), self.get(name).is_some());
        names.iter().copied().rev().max_by_key(weight).expect("there is a name")
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.get(name)? {
            Value::Text(text) => Some(text.as_str()).filter(|text| !text.is_empty()),
            other => panic!("{name} is {other:?}, not text"),
        }
    }

    /// The items of a comma-separated list.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        key::items(self.text(name).unwrap_or_default())
    }

    pub fn fraction(&self, name: &str) -> f64 {
        self.text(name).and_then(|text| text.parse().ok()).unwrap_or_else(|| panic!("{name} has no fraction"))
    }

    /// For a key whose negative numbers mean what they say.
    pub fn signed(&self, name: &str) -> i32 {
        match self.get(name) {
            Some(&Value::Number(number)) => number.try_into().expect("a key's range fits its type"),
            other => panic!("{name} is {other:?}, not a number"),
        }
    }

    /// For a key that always has a number, and never a negative one.
    pub fn number<T: TryFrom<i64>>(&self, name: &str) -> T {
        self.optional_number(name).unwrap_or_else(|| panic!("{name} has no number"))
    }

    /// A negative number gives `None` too: it is how Kafka says "no limit" or "not set".
    pub fn optional_number<T: TryFrom<i64>>(&self, name: &str) -> Option<T> {
        match *self.get(name)? {
            Value::Number(..0) => None,
            Value::Number(number) => Some(T::try_from(number).ok().expect("a key's range fits its type")),
            ref other => panic!("{name} is {other:?}, not a number"),
        }
    }

    /// As [`number`](Self::number), in the key's unit of time.
    pub fn duration(&self, name: &str) -> Duration {
        self.optional_duration(name).unwrap_or_else(|| panic!("{name} has no time"))
    }

    pub fn optional_duration(&self, name: &str) -> Option<Duration> {
        let Kind::Number(Unit::Time(step), _) = self.key(name).kind else { panic!("{name} is not a time") };
        Some(Duration::from_millis(self.optional_number::<u64>(name)? * step.as_millis() as u64))
    }

    /// An error about the value that a key ended up with, for the checks that only its owner can make.
    pub fn invalid(&self, name: &str, reason: impl Into<String>) -> Error {
        let value = self.get(name).map(Value::to_string).unwrap_or_default();
        Error { place: self.source(name).clone(), problem: self.key(name).invalid(value, reason) }
    }

    fn warn(&mut self, name: String, source: &Source, reason: &str) {
        let warning = format!("{source}: {name:?} has no effect: {reason}");
        self.warnings.insert(name, warning);
    }

    fn slot(&self, name: &str) -> &Slot {
        self.slots.get(name).unwrap_or_else(|| panic!("{name} is in no table"))
    }

    fn slot_mut(&mut self, name: &str) -> &mut Slot {
        self.slots.get_mut(name).unwrap_or_else(|| panic!("{name} is in no table"))
    }
}
