//! A request from a tree. Fields that its version lacks are left out, so that one tree serves for every version.

use bytes::BufMut;
use serde_json::Value;

use super::batches;
use super::schema::{Api, Field, Shape, present};

struct Writer {
    frame: Vec<u8>,
    version: i16,
    flexible: bool,
}

impl Api {
    /// The frame, without its length.
    pub(crate) fn write(&self, version: i16, correlation_id: i32, client_id: &str, request: &Value) -> Vec<u8> {
        let mut frame = Vec::new();
        frame.put_i16(self.key);
        frame.put_i16(version);
        frame.put_i32(correlation_id);
        frame.put_i16(client_id.len() as i16);
        frame.put_slice(client_id.as_bytes());
        let mut writer = Writer { frame, version, flexible: self.flexible.contains(&version) };
        writer.fields(&[], &Value::Null);
        writer.fields(&self.request, request);
        writer.frame
    }
}

impl Writer {
    fn fields(&mut self, fields: &[Field], tree: &Value) {
        for name in tree.as_object().into_iter().flat_map(|object| object.keys()) {
            assert!(fields.iter().any(|field| field.name == *name), "no version has the field {name} of {tree}");
        }
        for field in present(fields, self.version).filter(|field| field.tag.is_none()) {
            self.field(field, tree.get(&field.name).unwrap_or(&field.default(self.version)));
        }
        if self.flexible {
            let given = present(fields, self.version).filter(|field| tree.get(&field.name).is_some());
            let tagged: Vec<_> = given.filter_map(|field| Some((field, field.tag?))).collect();
            self.varint(tagged.len() as u64);
            for (field, tag) in tagged {
                let mut inner = Self { frame: Vec::new(), ..*self };
                inner.field(field, &tree[&field.name]);
                self.varint(tag);
                self.varint(inner.frame.len() as u64);
                self.frame.extend(inner.frame);
            }
        }
    }

    fn field(&mut self, field: &Field, value: &Value) {
        match (&field.shape, field.nullable.contains(&self.version), value.is_null()) {
            (Shape::Struct(_), true, true) => self.frame.put_i8(-1),
            (Shape::Struct(_), true, false) => {
                self.frame.put_i8(1);
                self.value(&field.shape, value);
            }
            (shape, true, true) => self.length(shape, -1),
            // Where this version has no null, empty is the nearest thing.
            (shape, false, true) => self.length(shape, 0),
            (shape, _, false) => self.value(shape, value),
        }
    }

    fn value(&mut self, shape: &Shape, value: &Value) {
        match (shape, value) {
            (Shape::Bool, &Value::Bool(value)) => self.frame.put_u8(value.into()),
            (&Shape::Integer { bytes }, Value::Number(number)) => self.frame.put_int(number.as_i64().unwrap(), bytes),
            (Shape::Float, Value::Number(number)) => self.frame.put_f64(number.as_f64().unwrap()),
            (Shape::Uuid, Value::String(digits)) => self.frame.put_u128(u128::from_str_radix(digits, 16).unwrap()),
            (Shape::String | Shape::Bytes, Value::String(text)) => self.bytes(shape, text.as_bytes()),
            (Shape::Records, batch) => self.bytes(shape, &batches::write(batch)),
            (Shape::Array(item), Value::Array(items)) => {
                self.length(shape, items.len() as i64);
                items.iter().for_each(|value| self.value(item, value));
            }
            (Shape::Struct(fields), Value::Object(_)) => self.fields(fields, value),
            _ => panic!("{value} does not suit its field"),
        }
    }

    fn bytes(&mut self, shape: &Shape, bytes: &[u8]) {
        self.length(shape, bytes.len() as i64);
        self.frame.put_slice(bytes);
    }

    fn length(&mut self, shape: &Shape, length: i64) {
        match shape {
            _ if self.flexible => self.varint((length + 1) as u64),
            Shape::String => self.frame.put_int(length, 2),
            _ => self.frame.put_int(length, 4),
        }
    }

    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.frame.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.frame.put_u8(value as u8);
    }
}
