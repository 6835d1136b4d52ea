//! Turns what the rig sees into events, and gives each to the checks, to the ambush and to the truth, in that order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use daybook_ledger::chain::{self, Chain};
use daybook_ledger::protocol::{Answer, Call, CallId, Refusal, Request, Response};
use daybook_ledger::record::{self, Record, State};
use daybook_ledger::registry::{self, Registration, Service};
use daybook_ledger::{BookieId, EntryId, LedgerId, LogId, era};
use daybook_metadata::{Revision, Write};
use serde::de::DeserializeOwned;

use super::ambush::Ambush;
use super::checks::Checks;
use super::seeds::Tally;
use super::truth::{Event, Question, Truth};
use crate::rig::{Sight, Trace};

#[derive(Clone, Default)]
pub(super) struct Watch(Arc<Mutex<Watched>>);

#[derive(Default)]
pub(super) struct Watched {
    pub(super) truth: Truth,
    pub(super) ambush: Option<Ambush>,
    pub(super) tally: Tally,
    checks: Checks,
    /// By the key of the record, which is never used again.
    ledgers: BTreeMap<String, LedgerId>,
    /// By connection and call.
    questions: BTreeMap<(u64, CallId), Question>,
    /// The logs of which the transaction that is landing has closed an output. It may change others too.
    swapped: BTreeSet<LogId>,
}

impl Watch {
    pub(super) fn start(trace: &Trace) -> Self {
        let watch = Self::default();
        let tap = watch.clone();
        trace.tap(move |sight| tap.lock().see(sight));
        watch
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Watched> {
        self.0.lock().unwrap()
    }
}

impl Watched {
    pub(super) fn notice(&mut self, event: Event<'_>) {
        self.checks.check(&self.truth, &event);
        self.ambush = self.ambush.take().and_then(|ambush| ambush.notice(&self.truth, &event));
        self.truth.learn(&event);
    }

    fn see(&mut self, sight: &Sight<'_>) {
        match *sight {
            Sight::Sent { by, to, request } => self.notice(match request {
                Request::Add(entry, _) => Event::SentAdd { by, to, entry },
                Request::Call(_, Call::Fence(ledger)) => Event::SentFence { by, to, ledger: *ledger },
                Request::Call(_, Call::Fill(entries)) => Event::SentFill { by, to, entries },
                Request::Call(_, Call::Read(read)) => Event::SentRead { by, to, ledger: read.ledger },
                Request::Call(..) => return,
            }),
            Sight::Received { by, connection, request } => self.receive(by, connection, request),
            Sight::Said { by, connection, response, .. } => self.say(by, connection, response),
            Sight::Proposed { by, txn } => txn.writes.iter().for_each(|write| self.propose(by, write)),
            Sight::Landed { by, txn, revision } => {
                txn.writes.iter().for_each(|write| self.land(by, write, revision));
                let swapped = std::mem::take(&mut self.swapped);
                for Write::Put { key, .. } | Write::Delete { key } in &txn.writes {
                    if let Some(log) = &chain::log_of(key) {
                        self.notice(Event::Transacted { log, swapped: swapped.contains(log) });
                    }
                }
            }
        }
    }

    fn receive(&mut self, by: BookieId, connection: u64, request: &Request) {
        let (call, ledger, filled) = match *request {
            Request::Add(ref entry, _) => return self.notice(Event::ReceivedAdd { by, entry }),
            Request::Call(call, Call::Probe(ledger) | Call::Fence(ledger)) => (call, ledger, EntryId::FIRST),
            Request::Call(call, Call::Fill(ref entries)) => {
                let last = entries[entries.len() - 1].header;
                (call, last.ledger, last.id.next())
            }
            Request::Call(..) => return,
        };
        self.questions.insert((connection, call), Question { ledger, filled, before: self.truth.holder(ledger, by) });
    }

    fn say(&mut self, by: BookieId, connection: u64, response: &Response) {
        match *response {
            Response::Synced { ledger, entries } => self.notice(Event::Synced { by, ledger, entries }),
            Response::Rejected { ledger, refusal: Refusal::Fenced } => self.notice(Event::Rejected { by, ledger }),
            Response::Answer(_, Ok(Answer::Entries(ref entries))) => self.notice(Event::Served { by, entries }),
            Response::Answer(call, Ok(Answer::Holding(holding))) => {
                let question = self.questions.remove(&(connection, call)).expect("an answer has a question");
                self.notice(Event::Answered { by, question: &question, holding });
            }
            Response::Rejected { refusal, .. } | Response::Answer(_, Err(refusal)) => {
                self.tally.count(format!("refusals: {refusal:?}"));
            }
            Response::Answer(..) => {}
        }
    }

    fn propose(&mut self, by: &str, write: &Write) {
        let Write::Put { key, value, .. } = write else { return };
        if let Some(log) = &log_of_record(key) {
            self.notice(Event::Proposed { by, log, ledger: self.ledgers.get(key).copied(), record: &decode(value) });
        } else if key.starts_with(registry::PREFIX) {
            let registration: Registration = decode(value);
            if registration.address == by && registration.service != Service::Retired {
                self.notice(Event::Announced(&registration));
            }
        }
    }

    fn land(&mut self, by: &str, write: &Write, revision: Revision) {
        let (key, value) = match write {
            Write::Put { key, value, .. } => (key, Some(&value[..])),
            Write::Delete { key } => (key, None),
        };
        if let Some(log) = &log_of_record(key) {
            let record = value.map_or_else(|| self.removed(key), decode);
            let ledger = *self.ledgers.entry(key.clone()).or_insert(LedgerId::at(record.generation, revision));
            match self.truth.closing(ledger, &record) {
                Some(_) if record.output.is_some() => {
                    self.swapped.insert(log.clone());
                    self.tally.count("outputs swapped in");
                }
                None if record.state == State::Deleted && self.truth.story(ledger).record.is_unlinked() => {
                    self.tally.count("outputs given up");
                }
                Some(_) if self.truth.story(ledger).contested => self.tally.count("ledgers recovered"),
                Some(_) => self.tally.count("ledgers closed by their writer"),
                None => {}
            }
            self.notice(Event::Recorded { by, log, ledger, record: &record });
        } else if let Some(log) = &chain::log_of(key) {
            self.notice(Event::Chained { log, epoch: value.map(|value| decode::<Chain>(value).epoch) });
        } else if key.starts_with(registry::PREFIX) {
            self.notice(Event::Registered(&decode(value.expect("a registration is never removed"))));
        } else if key == era::KEY {
            self.notice(Event::EraChanged(&decode(value.expect("the era is never removed"))));
        }
    }

    fn removed(&self, key: &str) -> Record {
        let last = self.truth.story(self.ledgers[key]).record.clone();
        Record { state: State::Deleted, holders: BTreeMap::new(), ..last }
    }
}

fn log_of_record(key: &str) -> Option<LogId> {
    Some(LogId::new(key.strip_prefix(record::PREFIX)?.split_once('/')?.0))
}

fn decode<T: DeserializeOwned>(value: &[u8]) -> T {
    serde_json::from_slice(value).unwrap()
}
