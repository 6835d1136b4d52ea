//! The brokers, and the bookies with their disks.

use askama::Template;
use daybook_admin::{Bookie, Bookies, Broker, BrokerStatus, Brokers, DiskState, Role, Service};

use crate::link::Link;
use crate::listing::{Listing, Wanted};
use crate::page::{Frame, Page, Refusal, Section};
use crate::visit::{Params, Visit};

#[derive(Template)]
#[template(path = "brokers.html")]
struct BrokerList {
    frame: Frame,
    status: BrokerStatus,
    list: Listing<Broker>,
}

#[derive(Template)]
#[template(path = "bookies.html")]
struct BookieList {
    frame: Frame,
    status: BrokerStatus,
    list: Listing<Bookie>,
}

pub(crate) async fn brokers(visit: Visit, Params(wanted): Params<Wanted>) -> Result<Page, Refusal> {
    let here = Link::to(&["brokers"]);
    let (Brokers { brokers }, status) = tokio::try_join!(visit.get(here.clone()), visit.get(Link::to(&["status"])))?;
    let list = wanted.of(here, brokers, |broker| {
        let addresses: Vec<_> = broker.listeners.iter().map(|listener| &*listener.address).collect();
        format!("{} {} {}", broker.id, broker.zone.as_deref().unwrap_or_default(), addresses.join(" "))
    });
    Ok(Page::new(&BrokerList { frame: Frame::new(Section::Brokers, "Brokers"), status, list }))
}

pub(crate) async fn bookies(visit: Visit, Params(wanted): Params<Wanted>) -> Result<Page, Refusal> {
    let here = Link::to(&["bookies"]);
    let (Bookies { mut bookies }, status) =
        tokio::try_join!(visit.get(here.clone()), visit.get(Link::to(&["status"])))?;
    // Ids are random, and addresses follow the names of pods.
    bookies.sort_by_key(|bookie| (bookie.service == Service::Retired, bookie.address.clone()));
    let list = wanted.of(here, bookies, |bookie| {
        format!("{} {} {}", bookie.id, bookie.zone.as_deref().unwrap_or_default(), bookie.address)
    });
    Ok(Page::new(&BookieList { frame: Frame::new(Section::Bookies, "Bookies"), status, list }))
}
