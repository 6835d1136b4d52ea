//! Groups, and how far behind they are.

use std::mem::take;

use askama::Template;
use daybook_admin::{Group, GroupPartition, GroupSummary, Groups, Unanswered};

use crate::link::Link;
use crate::listing::{Listing, Wanted};
use crate::page::{Frame, Page, Refusal, Section};
use crate::visit::{Params, Segments, Visit};

#[derive(Template)]
#[template(path = "groups.html")]
struct GroupList {
    frame: Frame,
    list: Listing<GroupSummary>,
    unanswered: Vec<Unanswered>,
}

#[derive(Template)]
#[template(path = "group.html")]
struct OneGroup {
    frame: Frame,
    why_behind: Option<String>,
    group: Group,
    list: Listing<GroupPartition>,
}

pub(crate) async fn list(visit: Visit, Params(wanted): Params<Wanted>) -> Result<Page, Refusal> {
    let here = Link::to(&["groups"]);
    let Groups { groups, unanswered } = visit.get(here.clone()).await?;
    let list = wanted.of(here, groups, |group| format!("{} {}", group.name, group.topics.join(" ")));
    Ok(Page::new(&GroupList { frame: Frame::new(Section::Groups, "Groups"), list, unanswered }))
}

pub(crate) async fn show(
    visit: Visit,
    Segments(segment): Segments<String>,
    Params(wanted): Params<Wanted>,
) -> Result<Page, Refusal> {
    let here = Link::to(&["groups", &segment]);
    let mut group: Group = visit.get(here.clone()).await?;
    let why_behind = group.why_behind();
    let list = wanted.of(here, take(&mut group.partitions), |it| format!("{}:{}", it.topic, it.partition));
    Ok(Page::new(&OneGroup { frame: Frame::new(Section::Groups, &group.name), why_behind, group, list }))
}

/// The record browser, from where the group would go on.
fn unread(it: &GroupPartition) -> Option<Link> {
    let from = it.committed.filter(|_| it.lag_records > Some(0))?;
    Some(Link::to(&["topics", &it.topic, "records"]).with("partition", it.partition).with("from", from))
}
