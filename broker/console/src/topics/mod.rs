//! The list of topics, and a topic's partitions with their copies.

pub(crate) mod create;
pub(crate) mod settings;

use std::net::SocketAddr;
use std::str::FromStr;

use askama::Template;
use daybook_admin::{Code, Error, Holder, PartitionState, Throughput, Topic, TopicPartitions, Topics};

use crate::link::Link;
use crate::listing::{Listing, Wanted};
use crate::page::{Frame, Page, Refusal, Section};
use crate::plot::Plots;
use crate::text;
use crate::visit::{Params, Segments, Visit};

#[derive(Template)]
#[template(path = "topics.html")]
struct TopicList {
    frame: Frame,
    list: Listing<Topic>,
}

#[derive(Template)]
#[template(path = "topic.html")]
struct OneTopic {
    frame: Frame,
    topic: Topic,
    /// `None` unless every partition tells its share.
    bytes: Option<u64>,
    partitions: Result<Listing<PartitionState>, Error>,
    plots: Result<Plots, Error>,
}

pub(crate) async fn list(visit: Visit, Params(wanted): Params<Wanted>) -> Result<Page, Refusal> {
    let here = Link::to(&["topics"]);
    let Topics { mut topics } = visit.get(here.clone()).await?;
    topics.sort_by_key(|topic| topic.internal);
    let list = wanted.of(here, topics, |topic| topic.name.clone());
    Ok(Page::new(&TopicList { frame: Frame::new(Section::Topics, "Topics"), list }))
}

pub(crate) async fn show(
    visit: Visit,
    Segments(name): Segments<String>,
    Params(wanted): Params<Wanted>,
) -> Result<Page, Refusal> {
    let (topic, partitions, throughput) = tokio::join!(
        visit.get::<Topic>(Link::topic(&name)),
        visit.get::<TopicPartitions>(Link::to(&["topics", &name, "partitions"])),
        visit.get::<Throughput>(Link::to(&["topics", &name, "throughput"])),
    );
    let partitions = partitions.map(|all| all.partitions);
    Ok(Page::new(&OneTopic {
        frame: Frame::new(Section::Topics, &name),
        topic: topic?,
        bytes: partitions.as_ref().ok().and_then(|all| all.iter().map(|it| it.bytes).sum()),
        partitions: partitions.map(|all| wanted.of(Link::topic(&name), all, |it| it.partition.to_string())),
        plots: throughput.map(|throughput| Plots::new(&throughput)),
    }))
}

/// A setting's value with a unit, where its key names one.
fn with_unit(key: &str, value: &str) -> String {
    match (key.rsplit('.').next(), value.parse::<u64>()) {
        (Some("ms"), Ok(millis)) if millis % 1000 == 0 => text::span(millis / 1000),
        (Some("bytes"), Ok(bytes)) => text::bytes(bytes),
        _ => text::visible(value),
    }
}

/// In Kubernetes, the first part of a bookie's address is its pod, and the rest is the same for all.
fn short_address(holder: &Holder) -> &str {
    let Some(address) = &holder.address else { return &holder.id };
    let first = address.split('.').next().filter(|_| address.parse::<SocketAddr>().is_err());
    first.unwrap_or(address)
}

/// A field that may be left empty.
fn whole_number<T: FromStr>(label: &str, field: &str) -> Result<Option<T>, Error> {
    let refusal = |_| Error::new(Code::InvalidValue, format!("{label} cannot be {field:?}"), "Give another number");
    Some(field.trim()).filter(|text| !text.is_empty()).map(|text| text.parse().map_err(refusal)).transpose()
}

fn lacks_copies(list: &Listing<PartitionState>) -> bool {
    list.rows.iter().any(|it| it.copies.is_none())
}
