//! The ids that each broker invents, paired one to one. An episode knows only Kafka's.

use serde_json::Value;

use crate::protocol::NO_UUID;

/// A member's id is its client's id, and then a random UUID of this length.
const UUID_LENGTH: usize = 36;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Cluster,
    Directory,
    Member,
    Port,
    Producer,
    Session,
    Topic,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Kafka,
    Daybook,
}

#[derive(Default)]
pub(crate) struct Ids {
    pairs: Vec<(Kind, [Value; 2])>,
}

impl Kind {
    /// `None` for any other field, and for the values that stand for no id.
    pub(crate) fn of(field: &str, value: &Value) -> Option<Self> {
        let kind = match field {
            "ClusterId" => Self::Cluster,
            "LogDir" => Self::Directory,
            "MemberId" | "Leader" => Self::Member,
            "Port" => Self::Port,
            "ProducerId" | "ProducerIdFilters" | "V3AndBelowProducerId" => Self::Producer,
            "SessionId" => Self::Session,
            "TopicId" => Self::Topic,
            _ => return None,
        };
        let is_id = match value {
            Value::String(text) => !text.is_empty() && text != NO_UUID,
            Value::Number(_) => *value != -1 && (*value != 0 || kind == Self::Producer),
            _ => false,
        };
        is_id.then_some(kind)
    }
}

impl Ids {
    /// Whether these two stand for each other. If neither has been seen, they do from now on.
    pub(crate) fn pair(&mut self, kind: Kind, kafka: &Value, daybook: &Value) -> bool {
        match (self.find(kind, Side::Kafka, kafka), self.find(kind, Side::Daybook, daybook)) {
            (None, None) => {
                self.pairs.push((kind, [kafka.clone(), daybook.clone()]));
                true
            }
            (first, second) => first == second,
        }
    }

    /// A request with Daybook's ids. One that the episode has made up stands for itself.
    pub(crate) fn translate(&mut self, field: &str, value: &Value) -> Value {
        match (value, Kind::of(field, value)) {
            (Value::Array(items), _) => items.iter().map(|item| self.translate(field, item)).collect(),
            (Value::Object(fields), _) => {
                fields.iter().map(|(name, value)| (name.clone(), self.translate(name, value))).collect()
            }
            (_, Some(kind)) => match self.find(kind, Side::Kafka, value) {
                Some([_, daybook]) => daybook.clone(),
                None => {
                    self.pair(kind, value, value);
                    value.clone()
                }
            },
            (_, None) => value.clone(),
        }
    }

    /// The same text for both ids of a pair. For a new id, it is the part that is not random.
    pub(crate) fn label(&self, side: Side, field: &str, value: &Value) -> String {
        let Some(kind) = Kind::of(field, value) else { return value.to_string() };
        match (self.find(kind, side, value), value.as_str()) {
            (Some([kafka, _]), _) => kafka.to_string(),
            (None, Some(id)) if kind == Kind::Member => id[..id.len().saturating_sub(UUID_LENGTH)].to_owned(),
            (None, _) => "new".to_owned(),
        }
    }

    fn find(&self, kind: Kind, side: Side, id: &Value) -> Option<&[Value; 2]> {
        self.pairs.iter().find(|(other, pair)| *other == kind && pair[side as usize] == *id).map(|(_, pair)| pair)
    }
}
