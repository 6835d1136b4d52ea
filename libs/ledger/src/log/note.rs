//! The payload of a note: the application's state, behind a description of the ledger if it is the first entry. The
//! output of a rewrite repeats the description in its last entry, and has no state in either.
//!
//! | bytes | field |
//! | --- | --- |
//! | 1 | format |
//! | 4 | length of the description, little-endian; zero where there is none |
//! | | the description, as JSON |
//! | | the state |

use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};

use crate::entry::Payload;
use crate::ids::LedgerId;
use crate::record::{Extent, Ledger, Record};

const FORMAT: u8 = 1;

/// What lets the disks alone say what they hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) name: String,
    /// The record as it was created, and its key, which holds the log's id.
    pub(crate) key: String,
    pub(crate) record: Record,
    pub(crate) previous: Option<Previous>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Previous {
    pub(crate) ledger: LedgerId,
    pub(crate) extent: Extent,
}

impl Description {
    /// Compares what never changes in a record.
    pub(crate) fn describes(&self, ledger: &Ledger) -> bool {
        (&self.key, self.record.epoch, self.record.first) == (&ledger.key, ledger.record.epoch, ledger.record.first)
    }
}

pub(super) fn encode(description: Option<&Description>, state: Bytes) -> Payload {
    let description = description.map(|it| serde_json::to_vec(it).expect("its keys are strings")).unwrap_or_default();
    let mut head = vec![FORMAT];
    head.put_u32_le(description.len() as u32);
    head.extend(description);
    Payload([head.into(), state])
}

/// The application's state, if the note has any.
pub(super) fn decode(payload: &Payload, in_output: bool) -> Result<Option<Bytes>, String> {
    let (description, state) = split(payload)?;
    Ok((!in_output || description.is_empty()).then_some(state))
}

pub(crate) fn has_description(payload: &Payload) -> bool {
    split(payload).is_ok_and(|(description, _)| !description.is_empty())
}

/// The state in a payload that is still as [`encode`] made it.
pub(super) fn state_as_encoded(Payload([_, state]): &Payload) -> &[u8] {
    state
}

/// What a ledger's first entry says of it.
pub(crate) fn describe(payload: &Payload) -> Result<Description, String> {
    serde_json::from_slice(&split(payload)?.0).map_err(|error| format!("its description is malformed: {error}"))
}

/// The fuzzer's way in: a note, read and written again.
#[doc(hidden)]
pub fn recode_note(payload: &Payload) -> Result<Payload, String> {
    let description = has_description(payload).then(|| describe(payload)).transpose()?;
    Ok(encode(description.as_ref(), decode(payload, false)?.unwrap_or_default()))
}

fn split(payload: &Payload) -> Result<(Bytes, Bytes), String> {
    let mut note = payload.joined();
    match (note.try_get_u8(), note.try_get_u32_le()) {
        (Ok(FORMAT), Ok(length)) if length as usize <= note.len() => Ok((note.split_to(length as usize), note)),
        (Ok(format), _) if format != FORMAT => Err(format!(
            "a note has format {format}, and this release reads format {FORMAT}: run the release that wrote it"
        )),
        _ => Err("a note is cut short".into()),
    }
}
