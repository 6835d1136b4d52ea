//! Plays a transcript against a transaction coordinator, and compares what happens with what the transcript says.
//!
//! An effect is a record that reaches the log, markers that leave, or an answer.
//!
//! All clients share one transactional id, with a timeout of 60 s and an expiry of 1000 s. `1/4` is producer id 1 at
//! epoch 4, and `t:0` a partition. A client remembers who it was last told it is, unless a request says `as=1/4`. It
//! speaks the second version of transactions, unless its name starts with `old`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use daybook_coordinator::transactions::{
    Config, Coordinator, EndRequest, InitRequest, Loader, Markers, Partitions, Step, Transaction, TransactionalId,
    Version,
};
use daybook_coordinator::{Held, Now, Producer, ProducerId, Record, WriteId};
use daybook_wire::{Outcome, ResponseError};

use crate::transcript;

pub(super) const CONFIG: Config = Config { id_expiration: Duration::from_secs(1000) };
/// Where a record's value has its epoch.
const EPOCH_AT: usize = 10;

pub(super) struct Script {
    coordinator: Coordinator,
    id: TransactionalId,
    now: Now,
    pub(super) log: Vec<Record>,
    durable: WriteId,
    stalled: bool,
    producer_ids: i64,
    clients: BTreeMap<String, Producer>,
    /// Markers and answers in the order given, each with the write that it waits for.
    held: Vec<(WriteId, Box<Effect>)>,
    under_way: Option<Markers>,
}

type Effect = dyn FnOnce(&mut Script) -> String;

impl Script {
    pub(super) fn new() -> Self {
        let now = Now { instant: Instant::now(), unix_ms: 1_700_000_000_000 };
        Self {
            coordinator: Loader::default().finish(CONFIG, now),
            id: "x".into(),
            now,
            log: Vec::new(),
            durable: WriteId::default(),
            stalled: false,
            producer_ids: 0,
            clients: BTreeMap::new(),
            held: Vec::new(),
            under_way: None,
        }
    }

    /// Takes these actions, whatever their effects.
    pub(super) fn given(actions: &str) -> Self {
        let mut script = Self::new();
        actions.split(',').for_each(|action| _ = script.act(action));
        script
    }

    #[track_caller]
    pub(super) fn play(&mut self, lines: &str) {
        transcript::play(lines, |action| self.act(action));
    }

    pub(super) fn act(&mut self, action: &str) -> Vec<String> {
        let mut effects = Vec::new();
        match action.split_whitespace().collect::<Vec<_>>()[..] {
            [time, "pass" | "passes"] => self.pass(transcript::time(time)),
            ["the", "clock", "jumps", by] => {
                self.now.unix_ms += 1000 * by.trim_end_matches('s').parse::<i64>().unwrap()
            }
            ["the", "log", "stalls"] => self.stalled = true,
            ["the", "log", "catches", "up"] => self.stalled = false,
            ["the", "coordinator", "moves"] => self.reload(),
            ["the", "epoch", "leaps", "to", epoch] => self.leap(epoch.parse().unwrap()),
            ["the", "markers", "land"] => self.land(None),
            ["a", "marker", "lands", "in", partition] => self.land(Some(partitions(&[partition]))),
            ["describe"] => {
                let described = self.coordinator.list().next().map(|(_, it)| it);
                effects.push(format!("{}, {} open", show(described), self.coordinator.open()));
            }
            [name, verb, ref words @ ..] => effects.extend(self.request(name, verb, words)),
            _ => panic!("unknown action `{action}`"),
        }
        self.settle(&mut effects);
        effects
    }

    fn request(&mut self, name: &str, verb: &str, words: &[&str]) -> Option<String> {
        let option = |name: &str| words.iter().find_map(|word| word.strip_prefix(name));
        let producer = option("as=").map(producer).or(self.clients.get(name).copied());
        let version = if name.starts_with("old") { Version::First } else { Version::Second };
        let (now, id, named) = (self.now, self.id.clone(), partitions(words));
        let welcome = |script: &mut Self, name: &str, producer: Producer| {
            script.clients.insert(name.into(), producer);
            show_producer(producer)
        };
        match verb {
            "starts" | "bumps" => {
                let timeout_ms = 1000 * option("timeout=").map_or(60, |seconds| seconds.parse().unwrap());
                let request = InitRequest { timeout_ms, current: producer.filter(|_| verb == "bumps") };
                self.ask(name, |it, fresh| it.init(now, &id, request, fresh), welcome)
            }
            "commits" | "aborts" => {
                let outcome = if verb == "commits" { Outcome::Commit } else { Outcome::Abort };
                let request = EndRequest { producer: producer.unwrap(), outcome, version };
                self.ask(name, |it, fresh| it.end(now, &id, request, fresh), welcome)
            }
            "adds" => {
                self.ask(name, |it, _| it.add(now, &id, producer.unwrap(), &named, version), |_, _, ()| "ok".into())
            }
            "verifies" => {
                self.ask(name, |it, _| it.verify(now, &id, producer.unwrap(), &named), |_, _, it| show_partitions(&it))
            }
            _ => panic!("unknown request `{verb}`"),
        }
    }

    fn ask<T: 'static>(
        &mut self,
        name: &str,
        request: impl Fn(&mut Coordinator, Option<ProducerId>) -> Step<T>,
        take: fn(&mut Self, &str, T) -> String,
    ) -> Option<String> {
        let mut step = request(&mut self.coordinator, None);
        if matches!(step, Step::NeedsProducerId) {
            self.producer_ids += 1;
            step = request(&mut self.coordinator, Some(ProducerId(self.producer_ids)));
        }
        let name = name.to_owned();
        let waits = format!("{name} waits for markers");
        let answer = move |script: &mut Self, answer: Result<T, ResponseError>| match answer {
            Ok(answer) => format!("{name}: {}", take(script, &name, answer)),
            Err(error) => format!("{name}: {error:?}"),
        };
        match step {
            Step::Wrote(held) => self.hold(held, move |script, it| answer(script, Ok(it))),
            Step::Read(held) => self.hold(held, answer),
            Step::AwaitMarkers => return Some(waits),
            Step::NeedsProducerId => panic!("a producer id was given"),
        }
        None
    }

    fn hold<T: 'static>(&mut self, held: Held<T>, effect: impl FnOnce(&mut Self, T) -> String + 'static) {
        let until = held.until();
        let release = |script: &mut Self| {
            let released = held.release(script.durable);
            effect(script, released)
        };
        self.held.push((until, Box::new(release)));
    }

    fn settle(&mut self, effects: &mut Vec<String>) {
        while let Some((_, held)) = self.coordinator.poll_markers() {
            self.hold(held, |script, markers| {
                let Markers { outcome, producer, partitions, .. } = script.under_way.insert(markers);
                format!("markers: {outcome:?} {} {}", show_producer(*producer), show_partitions(partitions))
            });
        }
        while let Some(write) = (!self.stalled).then(|| self.coordinator.poll_write()).flatten() {
            for record in write.records {
                let stored = self.load(std::slice::from_ref(&record));
                effects.push(format!("log: {}", show(stored.list().next().map(|(_, it)| it))));
                self.log.push(record);
            }
            self.durable = write.id;
        }
        let durable = self.durable;
        for (_, effect) in self.held.extract_if(.., |(until, _)| *until <= durable).collect::<Vec<_>>() {
            effects.push(effect(self));
        }
    }

    fn land(&mut self, only: Option<Partitions>) {
        let Some(markers) = &self.under_way else { return };
        if self.coordinator.markers_written(self.now, &self.id, only.as_ref().unwrap_or(&markers.partitions)) {
            self.under_way = None;
        }
    }

    fn pass(&mut self, time: Duration) {
        self.now = Now { instant: self.now.instant + time, unix_ms: self.now.unix_ms + time.as_millis() as i64 };
        if self.coordinator.poll_timeout().is_some_and(|deadline| deadline <= self.now.instant) {
            self.coordinator.handle_timeout(self.now);
        }
    }

    /// Stands for some thirty thousand transactions.
    fn leap(&mut self, epoch: i16) {
        let value = self.log.last_mut().and_then(|record| record.value.as_mut()).unwrap();
        value[EPOCH_AT..][..2].copy_from_slice(&epoch.to_be_bytes());
        self.clients.values_mut().for_each(|producer| producer.epoch = epoch);
        self.reload();
    }

    /// Whatever has not reached the log is lost, with everything that waited for it.
    fn reload(&mut self) {
        self.coordinator = self.load(&self.log);
        (self.durable, self.stalled, self.under_way) = (WriteId::default(), false, None);
        self.held.clear();
    }

    fn load(&self, records: &[Record]) -> Coordinator {
        let mut loader = Loader::default();
        for record in records {
            loader.replay(&record.key, record.value.as_deref()).unwrap();
        }
        loader.finish(CONFIG, self.now)
    }
}

pub(super) fn producer(text: &str) -> Producer {
    let (id, epoch) = text.split_once('/').unwrap();
    Producer::new(id.parse().unwrap(), epoch.parse().unwrap())
}

fn partitions(words: &[&str]) -> Partitions {
    words.iter().filter_map(|word| word.split_once(':')).map(|(topic, index)| (topic, index.parse().unwrap())).collect()
}

pub(super) fn show_producer(producer: Producer) -> String {
    format!("{}/{}", producer.id.0, producer.epoch)
}

fn show_partitions(partitions: &Partitions) -> String {
    format!("[{}]", partitions.iter().map(|(topic, index)| format!("{topic}:{index}")).collect::<Vec<_>>().join(" "))
}

fn show(transaction: Option<&Transaction>) -> String {
    transaction.map_or("forgotten".into(), |it| {
        format!("{} {} {}", it.state.name(), show_producer(it.producer), show_partitions(&it.partitions))
    })
}
