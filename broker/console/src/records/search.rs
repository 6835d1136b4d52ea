//! A topic's newest records, or those that a search finds. The address holds all that a search needs to go on.

use std::time::Duration;

use askama::Template;
use daybook_admin::{Code, Error, RecordPage};
use serde::Deserialize;
use tokio::time::Instant;

use super::{Filter, ROWS, Row};
use crate::link::Link;
use crate::page::{Frame, Page, Refusal, Section};
use crate::visit::{Params, Segments, Visit};

/// After this, a page asks no further and says how far it got.
const SEARCH_TIME: Duration = Duration::from_secs(2);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Range {
    /// With none, the newest come first.
    from: String,
    to: String,
    cursor: String,
    /// By the pages before this one.
    scanned: u64,
}

#[derive(Template)]
#[template(path = "records.html")]
struct Search {
    frame: Frame,
    name: String,
    filter: Filter,
    range: Range,
    found: Result<Found, Error>,
}

#[derive(Default)]
struct Found {
    rows: Vec<Row>,
    scanned: u64,
    remaining: u64,
    skipped: u64,
    next: Option<Link>,
}

pub(crate) async fn show(
    visit: Visit,
    Segments(name): Segments<String>,
    Params(filter): Params<Filter>,
    Params(range): Params<Range>,
) -> Result<Page, Refusal> {
    let found = match find(&visit, &name, &filter, &range).await {
        Err(error) if matches!(error.code, Code::Unauthenticated | Code::UnknownTopic) => return Err(error.into()),
        // Otherwise the form stays, since a mended field or another partition may do.
        Err(error) if error.code == Code::BadRequest => {
            Err(Error { hint: "Change it, and search again".into(), ..error })
        }
        found => found,
    };
    let search =
        Search { frame: Frame::new(Section::Topics, format!("Records of {name}")), name, filter, range, found };
    Ok(search.found.as_ref().err().into_iter().fold(Page::new(&search), Page::refused))
}

async fn find(visit: &Visit, topic: &str, filter: &Filter, range: &Range) -> Result<Found, Error> {
    let (from, to, deadline) = (range.from.trim(), range.to.trim(), Instant::now() + SEARCH_TIME);
    let here = filter.page(topic, "records");
    let (mut found, mut cursor) = (Found { scanned: range.scanned, ..Found::default() }, range.cursor.clone());
    loop {
        let route = match (cursor.as_str(), from) {
            ("", "") => here.clone().with("newest", true).with("to", to),
            ("", from) => here.clone().with("from", from).with("to", if to.is_empty() { "end" } else { to }),
            (cursor, _) => filter.route(topic, "records").with("cursor", cursor),
        };
        let page: RecordPage = visit.get(route.with("limit", ROWS.saturating_sub(found.rows.len()))).await?;
        found.rows.extend(page.records.iter().map(|record| Row::new(topic, record)));
        found.scanned = found.scanned.saturating_add(page.scanned);
        found.skipped += page.skipped;
        (found.remaining, cursor) = (page.remaining, page.cursor);
        if page.done {
            return Ok(found);
        }
        if found.rows.len() >= ROWS || Instant::now() >= deadline {
            let next = here.with("from", from).with("to", to).with("scanned", found.scanned).with("cursor", cursor);
            return Ok(Found { next: Some(next), ..found });
        }
    }
}

impl Search {
    fn is_newest_first(&self) -> bool {
        self.range.from.trim().is_empty()
    }

    fn is_whole_topic(&self) -> bool {
        let Range { from, to, cursor, .. } = &self.range;
        !self.filter.is_search() && [from, to, cursor, &self.filter.partition].iter().all(|field| field.is_empty())
    }
}
