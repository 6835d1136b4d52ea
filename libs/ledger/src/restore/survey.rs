//! Waiting until every bookie has been [heard](super::hearing), and putting together what they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use daybook_metadata::{Value, list};
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::hearing::{CALLS_IN_FLIGHT, Held, Holdings, closing_note, commit_point, hear};
use super::{Plan, Restore, RestoreError, patiently};
use crate::chain::{self, Chain};
use crate::client::Client;
use crate::ids::{BookieId, EntryId, Generation, LedgerId, LogId};
use crate::log::note::Description;
use crate::record::{self, Extent, Ledger, Record, State};
use crate::registry::{self, Registration, Service};

const ASK_AGAIN_DELAY: Duration = Duration::from_millis(200);

/// All that a plan is made from.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub(super) records: Vec<Ledger>,
    pub(super) chains: BTreeMap<LogId, Chain>,
    pub(super) heard: BTreeSet<BookieId>,
    /// Those that are not retired yet, with the registration that each is to have.
    pub(super) given_up: Vec<Registration>,
    pub(super) found: BTreeMap<LedgerId, Found>,
    /// Above every generation that the store or any bookie has met.
    pub(super) generation: Generation,
}

/// One ledger on the disks.
#[derive(Clone, Debug, Default)]
pub(super) struct Found {
    /// How many entries each bookie has.
    pub(super) copies: BTreeMap<BookieId, EntryId>,
    pub(super) description: Option<Description>,
    /// Bookies that have another ledger under this id, since a broker wrote after the store had gone back.
    pub(super) impostors: BTreeSet<BookieId>,
    /// Those other ledgers, each with the entries of its longest copy.
    pub(super) rivals: Vec<(Description, EntryId)>,
    /// As far as its last entry says that it was committed. It is read only for a ledger with no other usable end.
    /// For an output that is not known to be swapped in: all of it if it has its closing note, and otherwise none.
    pub(super) committed: Option<Extent>,
}

/// A bookie that has yet to be heard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Awaited {
    pub id: BookieId,
    /// None for one that joined after the backup: ledgers name it, and it has not registered again.
    pub address: Option<String>,
}

impl Found {
    pub(super) fn longest(&self) -> EntryId {
        self.copies.values().copied().max().unwrap_or_default()
    }

    /// The stored record, or the one in the first note if none is stored or it is of another ledger with the same id.
    fn record<'a>(&'a self, stored: Option<&'a Ledger>) -> Option<&'a Record> {
        let note = self.description.as_ref();
        let own = stored.filter(|stored| note.is_none_or(|note| note.describes(stored)));
        own.map(|stored| &stored.record).or(note.map(|note| &note.record))
    }

    /// Takes in one bookie's copy. `stored` is the record with this id.
    pub(super) fn add(
        &mut self,
        bookie: BookieId,
        entries: EntryId,
        note: Option<Description>,
        stored: Option<&Ledger>,
    ) {
        match (&self.description, note) {
            (Some(first), Some(second)) if *first != second => {
                // The one that the store knows is the later of the two.
                if !stored.is_some_and(|stored| first.describes(stored)) {
                    self.impostors.insert(bookie);
                    return self.add_rival(second, entries);
                }
                self.add_rival(first.clone(), self.longest());
                self.impostors.extend(std::mem::take(&mut self.copies).into_keys());
                self.description = Some(second);
            }
            (None, note) => self.description = note,
            _ => {}
        }
        self.copies.insert(bookie, entries);
    }

    fn add_rival(&mut self, note: Description, entries: EntryId) {
        match self.rivals.iter_mut().find(|(known, _)| *known == note) {
            Some((_, longest)) => *longest = entries.max(*longest),
            None => self.rivals.push((note, entries)),
        }
    }
}

impl Restore {
    /// Waits for every bookie that is neither retired nor in `give_up`. `waiting` is told of them again and again.
    pub async fn survey(
        &self,
        client: &Client,
        give_up: &BTreeSet<BookieId>,
        mut waiting: impl FnMut(&[Awaited]),
    ) -> Result<Survey, RestoreError> {
        let mut survey = Survey { generation: self.known.era.generation, ..Survey::default() };
        for item in patiently(|| list(&*self.store, record::PREFIX, None)).await?.items {
            survey.records.push(Ledger::decode(&item)?);
        }
        for item in patiently(|| list(&*self.store, chain::PREFIX, None)).await?.items {
            survey.chains.extend(chain::log_of(&item.key).zip(Some(Chain::decode(&item)?.value)));
        }
        let recorded: BTreeMap<_, _> = survey.records.iter().map(|ledger| (ledger.id, ledger.clone())).collect();
        // What has been heard of a bookie is kept, should it fall silent half-way.
        let mut unheard = BTreeMap::<BookieId, Holdings>::new();
        loop {
            check_silent(client, give_up)?;
            let registered = self.registrations().await?;
            let members = survey.found.values().flat_map(|found| &found.description).flat_map(|it| &it.record.ensemble);
            let mut known: BTreeSet<_> = registered.keys().chain(members).copied().collect();
            let unknown = give_up.difference(&known).next().copied();
            known.retain(|id| registered.get(id).is_none_or(|it| it.service != Service::Retired));
            for id in known.iter().filter(|id| !survey.heard.contains(id) && !give_up.contains(id)) {
                unheard.entry(*id).or_default();
            }
            unheard.retain(|id, _| known.contains(id));

            let heard_before = survey.heard.len();
            let mut silent = Vec::new();
            if unheard.is_empty() {
                unknown.map_or(Ok(()), |id| Err(RestoreError::UnknownBookie(id)))?;
                let Err(id) = survey.read_commit_points(client, &recorded).await else {
                    survey.given_up = give_up.intersection(&known).map(|id| retired(*id, registered.get(id))).collect();
                    return survey.with_fresh_generation();
                };
                silent.push(id);
            }
            let hearings = unheard.iter_mut().map(async |(&id, holdings)| (id, hear(client, id, holdings).await));
            for (id, outcome) in join_all(hearings).await {
                match outcome {
                    Ok(generation) => survey.add(id, generation, unheard.remove(&id).unwrap_or_default(), &recorded)?,
                    Err(_) => silent.push(id),
                }
            }
            if survey.heard.len() == heard_before {
                let awaited = |id| Awaited { id, address: registered.get(&id).map(|it| it.address.clone()) };
                waiting(&silent.into_iter().map(awaited).collect::<Vec<_>>());
                sleep(ASK_AGAIN_DELAY).await;
            }
        }
    }

    /// Fails if a bookie has registered that the plan takes no account of.
    pub(super) async fn check_all_heard(&self, plan: &Plan) -> Result<(), RestoreError> {
        let mut registered = self.registrations().await?;
        registered.retain(|id, it| it.service != Service::Retired && !plan.heard.contains(id));
        for bookie in &plan.given_up {
            registered.remove(&bookie.id);
        }
        registered.into_keys().next().map_or(Ok(()), |id| Err(RestoreError::Unheard(id)))
    }

    async fn registrations(&self) -> Result<BTreeMap<BookieId, Registration>, RestoreError> {
        Ok(patiently(|| registry::read(&*self.store)).await?)
    }
}

/// Fails if a bookie that is to be given up answers.
pub(super) fn check_silent(client: &Client, give_up: &BTreeSet<BookieId>) -> Result<(), RestoreError> {
    let up = client.bookies().into_iter().find(|it| it.is_connected() && give_up.contains(&it.registration.id));
    up.map_or(Ok(()), |it| Err(RestoreError::Answers(it.registration.id)))
}

fn retired(id: BookieId, registration: Option<&Registration>) -> Registration {
    let (address, zone) = registration.map(|it| (it.address.clone(), it.zone.clone())).unwrap_or_default();
    Registration { id, address, zone, service: Service::Retired }
}

impl Survey {
    fn add(
        &mut self,
        bookie: BookieId,
        generation: Generation,
        holdings: Holdings,
        recorded: &BTreeMap<LedgerId, Ledger>,
    ) -> Result<(), RestoreError> {
        for (ledger, Held { entries, description }) in holdings {
            let description = description.map_err(|reason| RestoreError::Note { bookie, ledger, reason })?;
            self.found.entry(ledger).or_default().add(bookie, entries, description, recorded.get(&ledger));
        }
        self.heard.insert(bookie);
        self.generation = self.generation.max(generation);
        Ok(())
    }

    fn with_fresh_generation(mut self) -> Result<Self, RestoreError> {
        let ledgers = self.records.iter().map(|ledger| &ledger.id).chain(self.found.keys());
        let used = ledgers.map(|id| id.generation()).fold(self.generation, Generation::max);
        self.generation = Generation(used.0.checked_add(1).ok_or(RestoreError::Exhausted)?);
        Ok(self)
    }

    /// Fails with a bookie that has fallen silent.
    async fn read_commit_points(
        &mut self,
        client: &Client,
        recorded: &BTreeMap<LedgerId, Ledger>,
    ) -> Result<(), BookieId> {
        let named = self.found.values().filter_map(|found| found.description.as_ref()?.previous);
        let mut ends: BTreeMap<_, _> = named.map(|previous| (previous.ledger, previous.extent)).collect();
        let mut unlinked = BTreeSet::new();
        for (&id, found) in &self.found {
            let Some(record) = found.record(recorded.get(&id)) else { continue };
            if let State::Closed(extent) = record.state {
                ends.entry(id).or_insert(extent);
            }
            unlinked.extend(record.is_unlinked().then_some(id));
        }
        let endless = (self.found.iter_mut())
            .filter(|(id, found)| unlinked.contains(id) || ends.get(id).is_none_or(|it| it.entries > found.longest()));
        let read = async |(&ledger, found): (&LedgerId, &mut Found)| {
            let longest = found.longest();
            for (&bookie, _) in found.copies.iter().filter(|&(_, &entries)| entries == longest) {
                let end = match unlinked.contains(&ledger) {
                    true => closing_note(client, bookie, ledger, longest).await,
                    false => commit_point(client, bookie, ledger, longest).await,
                };
                found.committed = end.or(Err(bookie))?;
                if found.committed.is_some() {
                    break;
                }
            }
            Ok(())
        };
        stream::iter(endless).map(read).buffered(CALLS_IN_FLIGHT).try_collect().await
    }
}
