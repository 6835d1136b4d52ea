//! The form for a new topic.

use std::collections::BTreeMap;

use askama::Template;
use axum::http::Method;
use axum::response::Redirect;
use daybook_admin::{Code, Error, NewTopic, Topic};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::whole_number;
use crate::link::Link;
use crate::page::{Frame, Page, Refusal, Section};
use crate::visit::{Fields, Visit};

/// As it was typed, so that a refusal can hand it back.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Draft {
    name: String,
    partitions: String,
    copies: String,
    settings: String,
}

#[derive(Template)]
#[template(path = "new_topic.html")]
struct Form<'a> {
    frame: Frame,
    draft: Draft,
    error: Option<&'a Error>,
}

pub(crate) async fn show(visit: Visit) -> Result<Page, Refusal> {
    // Whoever cannot even list topics should hear so before filling anything in.
    visit.get::<IgnoredAny>(Link::to(&["topics"])).await?;
    Ok(form(Draft::default(), None))
}

pub(crate) async fn submit(visit: Visit, Fields(draft): Fields<Draft>) -> Result<Redirect, Page> {
    let create = async { visit.send::<Topic>(Method::POST, Link::to(&["topics"]), &draft.topic()?).await };
    match create.await {
        Ok(topic) => Ok(Redirect::to(&Link::topic(topic.name).to_string())),
        Err(error) => Err(form(draft, Some(&error)).refused(&error)),
    }
}

fn form(draft: Draft, error: Option<&Error>) -> Page {
    Page::new(&Form { frame: Frame::new(Section::Topics, "New topic"), draft, error })
}

impl Draft {
    fn topic(&self) -> Result<NewTopic, Error> {
        let mut config = BTreeMap::new();
        for line in self.settings.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty()) {
            let refusal = |why| Error::new(Code::InvalidValue, format!("{line:?} {why}"), "Give one KEY=VALUE a line");
            let (key, value) = line.split_once('=').ok_or_else(|| refusal("has no '='"))?;
            if config.insert(key.trim().into(), value.trim().into()).is_some() {
                return Err(refusal("repeats a key"));
            }
        }
        Ok(NewTopic {
            name: self.name.trim().into(),
            partitions: whole_number("partitions", &self.partitions)?,
            replication_factor: whole_number("copies", &self.copies)?,
            config,
        })
    }
}
