//! The first page: what is wrong and what to do next, as `daybook status` says it.

use std::cmp::Reverse;

use askama::Template;
use daybook_admin::{BrokerStatus, Error, GroupSummary, Groups, Problem, Role, Throughput};

use crate::link::Link;
use crate::page::{Frame, Page, Refusal, Section};
use crate::plot::Plots;
use crate::visit::Visit;

const MAX_GROUPS: usize = 5;

#[derive(Template)]
#[template(path = "health.html")]
struct Health {
    frame: Frame,
    status: BrokerStatus,
    problems: Vec<Problem>,
    plots: Result<Plots, Error>,
    /// Only those that are furthest behind.
    groups: Result<Groups, Error>,
}

pub(crate) async fn show(visit: Visit) -> Result<Page, Refusal> {
    let (status, throughput, groups) = tokio::join!(
        visit.get::<BrokerStatus>(Link::to(&["status"])),
        visit.get::<Throughput>(Link::to(&["throughput"])),
        visit.get::<Groups>(Link::to(&["groups"])),
    );
    let status = status?;
    Ok(Page::new(&Health {
        frame: Frame::new(Section::Health, "Health"),
        problems: status.problems(),
        status,
        plots: throughput.map(|throughput| Plots::new(&throughput)),
        groups: groups.map(|all| Groups { groups: furthest_behind(all.groups), ..all }),
    }))
}

fn furthest_behind(mut groups: Vec<GroupSummary>) -> Vec<GroupSummary> {
    // A lag that is not known may be the worst.
    groups.retain(|group| group.lag.records > Some(0) || group.lag.partial);
    groups.sort_by_key(|group| Reverse((group.lag.seconds, group.lag.records)));
    groups.truncate(MAX_GROUPS);
    groups
}

/// The words of a next step, and the command that it ends with.
fn split_command(step: &str) -> (&str, Option<&str>) {
    step.find(": daybook ").map_or((step, None), |at| (&step[..=at], Some(&step[at + 2..])))
}
