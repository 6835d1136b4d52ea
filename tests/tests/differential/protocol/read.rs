//! A tree from a response. It is as strict as the Java client, and also refuses bytes and tags that have no meaning.

use std::error::Error;

use bytes::{Buf, Bytes};
use daybook_wire::ResponseError;
use serde_json::{Map, Value, json};

use super::batches;
use super::schema::{Api, Field, Shape, present};

pub(super) type Read<T> = Result<T, Box<dyn Error>>;

struct Reader {
    rest: Bytes,
    version: i16,
    flexible: bool,
}

impl Api {
    /// `frame` has lost its length.
    pub(crate) fn read(&self, mut version: i16, correlation_id: i32, mut frame: Bytes) -> Read<Value> {
        if frame.try_get_i32()? != correlation_id {
            return Err("it answers another request".into());
        }
        // A client reads this one before it knows the broker's versions, so its header and its refusal never change.
        let is_first_contact = self.name == "ApiVersions";
        if is_first_contact && frame.starts_with(&ResponseError::UnsupportedVersion.code().to_be_bytes()) {
            version = 0;
        }
        let mut reader = Reader { rest: frame, version, flexible: self.flexible.contains(&version) };
        if !is_first_contact {
            reader.fields(&[])?;
        }
        let response = reader.fields(&self.response)?;
        if reader.rest.is_empty() { Ok(response) } else { Err("bytes follow its last field".into()) }
    }
}

impl Reader {
    fn fields(&mut self, fields: &[Field]) -> Read<Value> {
        let mut tree = Map::new();
        for field in present(fields, self.version) {
            let value = if field.tag.is_some() { field.default(self.version) } else { self.field(field)? };
            tree.insert(field.name.clone(), value);
        }
        let tagged = if self.flexible { self.varint()? } else { 0 };
        for _ in 0..tagged {
            let (tag, _size) = (self.varint()?, self.varint()?);
            let field = present(fields, self.version).find(|field| field.tag == Some(tag)).ok_or("an unknown tag")?;
            tree.insert(field.name.clone(), self.field(field)?);
        }
        Ok(tree.into())
    }

    fn field(&mut self, field: &Field) -> Read<Value> {
        let nullable = field.nullable.contains(&self.version);
        if nullable && matches!(field.shape, Shape::Struct(_)) && self.rest.try_get_i8()? < 0 {
            return Ok(Value::Null);
        }
        let value = self.value(&field.shape)?;
        if value.is_null() && !nullable { Err(format!("{} may not be null", field.name).into()) } else { Ok(value) }
    }

    fn value(&mut self, shape: &Shape) -> Read<Value> {
        Ok(match shape {
            Shape::Bool => json!(self.rest.try_get_u8()? != 0),
            &Shape::Integer { bytes } => json!(self.integer(bytes)?),
            Shape::Float => json!(self.rest.try_get_f64()?),
            Shape::Uuid => json!(format!("{:032x}", self.rest.try_get_u128()?)),
            Shape::Struct(fields) => self.fields(fields)?,
            Shape::String | Shape::Bytes | Shape::Records | Shape::Array(_) => match self.length(shape)? {
                Some(length) => self.sized(shape, length)?,
                None => Value::Null,
            },
        })
    }

    fn sized(&mut self, shape: &Shape, length: usize) -> Read<Value> {
        if length > self.rest.len() {
            return Err("it is cut short".into());
        }
        match shape {
            Shape::Array(item) => (0..length).map(|_| self.value(item)).collect(),
            Shape::Records => batches::read(self.rest.split_to(length)),
            Shape::String => Ok(str::from_utf8(&self.rest.split_to(length))?.into()),
            _ => Ok(self.rest.split_to(length).escape_ascii().to_string().into()),
        }
    }

    fn length(&mut self, shape: &Shape) -> Read<Option<usize>> {
        let length = match shape {
            _ if self.flexible => self.varint()? as i64 - 1,
            Shape::String => self.integer(2)?,
            _ => self.integer(4)?,
        };
        Ok(length.try_into().ok())
    }

    fn integer(&mut self, bytes: usize) -> Read<i64> {
        let unused_bits = 64 - 8 * bytes;
        Ok((self.rest.try_get_uint(bytes)? << unused_bits) as i64 >> unused_bits)
    }

    fn varint(&mut self) -> Read<u64> {
        let mut value = 0;
        for shift in (0..32).step_by(7) {
            let byte = self.rest.try_get_u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err("a varint is too long".into())
    }
}
