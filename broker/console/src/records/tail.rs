//! The live tail. Its script asks for more rows by a cursor, so the server keeps nothing between two requests.

use askama::Template;
use daybook_admin::{Error, RecordPage};
use serde::Deserialize;

use super::{Filter, ROWS, Row};
use crate::link::Link;
use crate::page::{Frame, Page, Refusal, Section};
use crate::visit::{Params, Segments, Visit};

const WAIT_MS: u64 = 5000;
/// In offsets. A tail that is further behind leaps to the newest records, or it would show ever older ones.
const MAX_BEHIND: u64 = 1000;

#[derive(Template)]
#[template(path = "tail.html")]
struct Tail {
    frame: Frame,
    name: String,
    filter: Filter,
    news: News,
}

#[derive(Template)]
#[template(path = "tail_rows.html")]
struct News {
    /// The newest first.
    rows: Vec<Row>,
    /// Whether records were passed over before these.
    follows_gap: bool,
    next: Link,
}

#[derive(Template)]
#[template(source = r#"<p id="failure">{{ crate::text::sentence(self.0.message) }}</p>"#, ext = "html")]
struct Failure<'a>(&'a Error);

#[derive(Deserialize)]
pub(crate) struct After {
    cursor: String,
}

pub(crate) async fn show(
    visit: Visit,
    Segments(name): Segments<String>,
    Params(filter): Params<Filter>,
) -> Result<Page, Refusal> {
    let news = newest(&visit, &name, &filter).await?;
    Ok(Page::new(&Tail { frame: Frame::new(Section::Topics, format!("Live tail of {name}")), name, filter, news }))
}

pub(crate) async fn more(
    visit: Visit,
    Segments(name): Segments<String>,
    Params(filter): Params<Filter>,
    Params(After { cursor }): Params<After>,
) -> Page {
    match following(&visit, &name, &filter, &cursor).await {
        Ok(news) => Page::new(&news),
        Err(error) => Page::new(&Failure(&error)).refused(&error),
    }
}

async fn newest(visit: &Visit, topic: &str, filter: &Filter) -> Result<News, Error> {
    let page: RecordPage = visit.get(filter.page(topic, "records").with("newest", true).with("limit", ROWS)).await?;
    let cursor = page.tail.expect("the first page of the newest has a tail");
    let rows = page.records.iter().map(|record| Row::new(topic, record)).collect();
    Ok(News { rows, follows_gap: false, next: filter.page(topic, "tail-rows").with("cursor", cursor) })
}

async fn following(visit: &Visit, topic: &str, filter: &Filter, cursor: &str) -> Result<News, Error> {
    let page: RecordPage =
        visit.get(filter.route(topic, "records").with("cursor", cursor).with("waitMs", WAIT_MS)).await?;
    if page.remaining > MAX_BEHIND {
        return Ok(News { follows_gap: true, ..newest(visit, topic, filter).await? });
    }
    let rows = page.records.iter().rev().map(|record| Row::new(topic, record)).collect();
    Ok(News { rows, follows_gap: page.skipped > 0, next: filter.page(topic, "tail-rows").with("cursor", page.cursor) })
}
