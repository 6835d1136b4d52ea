//! One record.

use askama::Template;
use daybook_admin::{Header, RecordPage};
use serde::Deserialize;

use super::content::{Block, Line, View};
use super::time;
use crate::link::Link;
use crate::page::{Frame, Page, Refusal, Section};
use crate::visit::{Params, Segments, Visit};

/// Of the key, and of each header's name and value.
const LINE_BYTES: usize = 1024;
const MAX_HEADERS: usize = 100;

#[derive(Deserialize)]
pub(crate) struct Wanted {
    view: Option<View>,
}

#[derive(Template)]
#[template(path = "record.html")]
struct One {
    frame: Frame,
    name: String,
    partition: i32,
    offset: i64,
    /// The search that starts here.
    onward: Link,
    /// The API's route to all of it.
    whole: Link,
    record: Option<Shown>,
}

struct Shown {
    time: String,
    key: Line,
    headers: Vec<(Line, Line)>,
    header_count: usize,
    value: Option<Block>,
}

pub(crate) async fn show(
    visit: Visit,
    Segments((name, partition, offset)): Segments<(String, i32, i64)>,
    Params(Wanted { view }): Params<Wanted>,
) -> Result<Page, Refusal> {
    let onward = Link::to(&["topics", &name, "records"]).with("partition", partition).with("from", offset);
    let whole = onward.clone().with("to", offset.saturating_add(1));
    let mut page: RecordPage = visit.get(whole.clone()).await?;
    while page.records.is_empty() && !page.done {
        page = visit.get(Link::to(&["topics", &name, "records"]).with("cursor", page.cursor)).await?;
    }
    let header = |it: &Header| (Line::new(Some(&it.key), LINE_BYTES), Line::new(it.value.as_ref(), LINE_BYTES));
    let record = page.records.iter().find(|record| record.offset == offset).map(|record| Shown {
        time: time(record.timestamp),
        key: Line::new(record.key.as_ref(), LINE_BYTES),
        headers: record.headers.iter().take(MAX_HEADERS).map(header).collect(),
        header_count: record.headers.len(),
        value: record.value.as_ref().map(|value| Block::new(&value.0, view)),
    });
    let frame = Frame::new(Section::Topics, format!("Offset {offset} of {name}:{partition}"));
    Ok(Page::new(&One { frame, name, partition, offset, onward, whole, record }))
}
