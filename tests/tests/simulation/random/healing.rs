//! The end of a run. The faults stop, and with nobody's help the cluster must take writes again, bring every ledger to
//! its full copies, hold exactly what clients were told, and leave nothing behind when its topics are deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use daybook_ledger::protocol::{Answer, Call, Read, Seek};
use daybook_ledger::record::{self, Copy, State};
use daybook_ledger::registry::Service;
use daybook_ledger::{BookieId, EntryId, LedgerId, chain};
use tokio::time::Instant;

use super::actions::{self, Action};
use super::census;
use super::cluster::Cluster;
use super::seeds::Tally;
use super::truth::{Story, Truth};
use crate::rig::pass;

/// For each demand.
const PATIENCE: Duration = Duration::from_mins(2);

/// What is still wrong.
type Verdict = Result<(), String>;

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
}

pub(super) async fn demand(mut cluster: Cluster) -> Tally {
    cluster.world.trace.note("the faults stop");
    cluster.world.network.set_odds_of_accidents(None);
    cluster.nodes().into_iter().for_each(|node| cluster.store_of(node).set_odds_of_mishaps(None));
    cluster.hurry().await;

    let before: Vec<_> = cluster.places.iter().map(|place| place.topic.acknowledged()).collect();
    eventually(&mut cluster, async |cluster| every_producer_gets_on(cluster, &before)).await;
    cluster.places.iter_mut().for_each(|place| place.clients.abort_all());
    eventually(&mut cluster, async |cluster| {
        retire_the_scrapped(cluster).await;
        records_are_settled(cluster)?;
        copies_stand_alone(cluster).await
    })
    .await;

    for place in 0..cluster.places.len() {
        cluster.restart_broker(0);
        cluster.assign(place, 0).await;
        eventually(&mut cluster, async |cluster| a_new_owner_reads_it_all(cluster, place).await).await;
        actions::destroy(cluster.admin.clone(), cluster.places[place].topic.log.clone()).await;
    }
    eventually(&mut cluster, async |cluster| nothing_is_left(cluster).await).await;
    cluster.world.trace.note("all is well");
    std::mem::take(&mut cluster.watch.lock().tally)
}

async fn eventually(cluster: &mut Cluster, mut demand: impl AsyncFnMut(&mut Cluster) -> Verdict) {
    let began = Instant::now();
    while let Err(wrong) = demand(cluster).await {
        assert!(began.elapsed() < PATIENCE, "long after the faults, {wrong}");
        cluster.run_until(pass(250)).await;
    }
}

fn every_producer_gets_on(cluster: &Cluster, before: &[[i32; 2]]) -> Verdict {
    cluster.places.iter().zip(before).try_for_each(|(place, before)| {
        let gets_on = place.topic.acknowledged().iter().zip(before).all(|(now, before)| *now > before + 3);
        require(gets_on, || format!("{} takes no writes", place.topic.log))
    })
}

/// Only a person can know that a machine will not be back.
async fn retire_the_scrapped(cluster: &mut Cluster) {
    let machines = cluster.world.bookies.iter().zip(&cluster.bookies);
    let scrapped: Vec<_> = machines.filter(|(_, host)| host.scrapped).map(|(machine, _)| &machine.name).collect();
    let registry = cluster.watch.lock().truth.registry.clone().into_values();
    let due: Vec<_> = registry.filter(|it| it.service != Service::Retired && scrapped.contains(&&it.address)).collect();
    for registration in due {
        cluster.act(Action::SetService(registration.id, Service::Retired)).await;
    }
}

/// The address and the id of each machine that is left.
fn survivors(cluster: &Cluster) -> Vec<(String, BookieId)> {
    let ids = cluster.watch.lock().truth.ids.clone();
    let machines = cluster.world.bookies.iter().zip(&cluster.bookies).filter(|(_, host)| !host.scrapped);
    machines
        .map(|(machine, _)| (machine.name.clone(), ids.get(&machine.name).copied().unwrap_or(BookieId(0))))
        .collect()
}

fn records_are_settled(cluster: &Cluster) -> Verdict {
    let present: Vec<_> = survivors(cluster).into_iter().map(|(_, id)| id).collect();
    let truth = &cluster.watch.lock().truth;
    for registration in truth.registry.values() {
        let right = present.contains(&registration.id) != (registration.service == Service::Retired);
        require(right, || format!("the registry has {registration:?}, and the bookies are {present:?}"))?;
    }
    let active: Vec<_> = present.into_iter().filter(|&id| truth.service(id) == Some(Service::Active)).collect();
    for (ledger, Story { log, record, .. }) in &truth.ledgers {
        let topic = cluster.places.iter().map(|place| &place.topic).find(|topic| topic.log == *log);
        let settled = match (record.state, topic) {
            (State::Deleted, _) => record.holders.is_empty(),
            (State::Closed(_), Some(topic)) => {
                let copies = topic.config().policy.copies;
                record.holders.len() == copies
                    && record.holders.iter().all(|(id, &copy)| copy == Copy::Complete && active.contains(id))
                    && zones(truth, record.holders.keys()) == zones(truth, active.iter()).min(copies)
            }
            _ => false,
        };
        require(settled, || format!("ledger {ledger} of {log} is {record:?}, and the active bookies are {active:?}"))?;
    }
    Ok(())
}

/// A bookie with no zone is one to itself.
fn zones<'a>(truth: &Truth, bookies: impl Iterator<Item = &'a BookieId>) -> usize {
    bookies.map(|id| truth.registry[id].zone.as_ref().ok_or(id)).collect::<BTreeSet<_>>().len()
}

/// Each bookie has exactly the ledgers that name it, and serves all of each by itself. The checks see what it serves.
async fn copies_stand_alone(cluster: &Cluster) -> Verdict {
    for (address, id) in survivors(cluster) {
        let named: Vec<_> = {
            let truth = &cluster.watch.lock().truth;
            let kept = truth.live().filter(|(_, story)| story.keeps(id));
            let is_a_copy = |story: &Story| !story.record.ensemble.contains(&id) || story.holders[&id].tenure > 0;
            kept.filter_map(|(ledger, story)| Some((ledger, story.end?.entries, is_a_copy(story)))).collect()
        };
        let ask = async |call| cluster.world.observer().ask(&address, id, vec![call]).await?.pop();
        let Some(Ok(Answer::Ledgers(held))) = ask(Call::List(LedgerId(0))).await else {
            return Err(format!("{address} does not answer"));
        };
        let same = held.iter().map(|(ledger, _)| ledger).eq(named.iter().map(|(ledger, ..)| ledger));
        require(same, || format!("{address}, {id}, holds {held:?}, and is named by {named:?}"))?;
        for ((ledger, until, is_a_copy), (_, holding)) in named.into_iter().zip(held) {
            require(holding.fenced || !is_a_copy, || format!("{address}, {id}, has not fenced its copy of {ledger}"))?;
            let mut next = EntryId::FIRST;
            while next < until {
                match ask(Call::Read(Read { ledger, from: Seek::Entry(next), until, max_bytes: 1 << 20 })).await {
                    Some(Ok(Answer::Entries(entries))) => next.0 += entries.len() as u32,
                    other => return Err(format!("{address}, {id}, answers {other:?} for entry {next} of {ledger}")),
                }
            }
        }
    }
    Ok(())
}

async fn a_new_owner_reads_it_all(cluster: &Cluster, place: usize) -> Verdict {
    let topic = &cluster.places[place].topic;
    let partition = topic.instances.lock().unwrap()[0].clone().ok_or_else(|| format!("{} does not open", topic.log))?;
    require(topic.confirm(&partition).await, || format!("the owner of {} is not confirmed", topic.log))?;
    let (config, offsets) = (topic.config(), partition.offsets());
    let keeps_all = config.retention.is_none() && config.retention_bytes.is_none() && !topic.habits.deletes_records;
    assert!(offsets.start == 0 || !keeps_all, "{} starts at {}, and has no retention", topic.log, offsets.start);
    let mut next = offsets.start;
    while next < offsets.high_watermark {
        next = topic
            .read(&partition, next, 1 << 20)
            .await
            .ok_or(format!("offset {next} of {} cannot be read", topic.log))?;
    }
    let mut next = offsets.start;
    while next < offsets.last_stable {
        let reached = topic.read_committed(&partition, next, 1 << 20).await;
        next = reached.ok_or(format!("offset {next} of {} cannot be read as committed", topic.log))?;
    }
    Ok(())
}

async fn nothing_is_left(cluster: &Cluster) -> Verdict {
    for prefix in [chain::PREFIX, record::PREFIX] {
        let left = daybook_metadata::list(&*cluster.world.store, prefix, None).await.unwrap().items;
        require(left.is_empty(), || format!("the store still has {:?}", left[0]))?;
    }
    for (address, id) in survivors(cluster) {
        let disk = cluster.watch.lock().truth.disks[&address].clone();
        let own = census::files(&disk, id);
        let stray = disk.files("/data").into_iter().find(|file| match file.extension() {
            Some(extension) => extension != "journal" || !own.contains(file),
            None => !file.ends_with("identity") && !own.contains(file),
        });
        require(stray.is_none(), || format!("{address}, {id}, still has {stray:?}"))?;
    }
    copies_stand_alone(cluster).await
}
