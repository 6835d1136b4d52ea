//! A topic's settings. Each has a form of its own, so that saving one undoes nobody's change to another.

use askama::Template;
use axum::http::Method;
use axum::response::{IntoResponse, Redirect, Response};
use daybook_admin::{Error, Topic, TopicChange};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::whole_number;
use crate::link::Link;
use crate::page::{Frame, Page, Refusal, Section};
use crate::visit::{Fields, Segments, Visit};

/// What any of the forms sends.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Edit {
    partitions: String,
    copies: String,
    key: Option<String>,
    /// Without it, the key goes back to its default.
    value: Option<String>,
}

#[derive(Template)]
#[template(path = "settings.html")]
struct Settings<'a> {
    frame: Frame,
    topic: Topic,
    /// One that was refused, to be put right.
    edit: Edit,
    error: Option<&'a Error>,
}

pub(crate) async fn show(visit: Visit, Segments(name): Segments<String>) -> Result<Page, Refusal> {
    page(&visit, &name, Edit::default(), None).await
}

pub(crate) async fn submit(
    visit: Visit,
    Segments(name): Segments<String>,
    Fields(edit): Fields<Edit>,
) -> Result<Response, Refusal> {
    let change = async { visit.send::<IgnoredAny>(Method::PATCH, Link::topic(&name), &edit.change()?).await };
    Ok(match change.await {
        Ok(_) => Redirect::to(&Link::to(&["topics", &name, "settings"]).to_string()).into_response(),
        Err(error) => page(&visit, &name, edit, Some(&error)).await?.refused(&error).into_response(),
    })
}

async fn page(visit: &Visit, name: &str, edit: Edit, error: Option<&Error>) -> Result<Page, Refusal> {
    let (frame, topic) = (Frame::new(Section::Topics, name), visit.get(Link::topic(name)).await?);
    Ok(Page::new(&Settings { frame, topic, edit, error }))
}

impl Edit {
    fn change(&self) -> Result<TopicChange, Error> {
        let trimmed = |text: &String| text.trim().to_owned();
        Ok(TopicChange {
            partitions: whole_number("partitions", &self.partitions)?,
            replication_factor: whole_number("copies", &self.copies)?,
            config: self.key.iter().map(|key| (trimmed(key), self.value.as_ref().map(trimmed))).collect(),
            unassign: false,
        })
    }
}
