//! Plays a transcript against a coordinator, and compares what happens with what the transcript says.
//!
//! An effect is an answer that reaches a client, or a record that reaches the log.
//!
//! Like real ones, clients remember their member id, generation and options. Unless told otherwise they have a
//! session of 10 s and a rebalance timeout of 60 s, and offer the protocol `range` with their own name as metadata.

mod log;
mod offsets;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use daybook_coordinator::{
    Client, Config, Coordinator, Generation, GroupId, Guard, Held, Identity, JoinRequest, JoinResult, Loader, MemberId,
    Now, Protocol, Reply, SyncRequest, Ticket, WriteId,
};

use self::log::Log;
use crate::transcript;

/// The ordinary way to a stable group of two, in generation 2. `$a` and `$b` are their options.
macro_rules! two_members {
    ($a:literal, $b:literal) => {
        concat!("a joins ", $a, "\n a syncs a=0,1 \n b joins ", $b, "\n a joins \n b syncs \n a syncs a=0 b=1")
    };
}
pub(crate) use two_members;

pub(crate) struct Script {
    pub(crate) config: Config,
    coordinator: Coordinator,
    now: Now,
    log: Log,
    durable: WriteId,
    stalled: bool,
    clients: BTreeMap<String, Player>,
    names: BTreeMap<MemberId, String>,
    tickets: BTreeMap<Ticket, String>,
    /// Answers in the order given, each with the write that it waits for.
    held: Vec<(WriteId, Box<Answer>)>,
    /// Every assignment that has been sent.
    assignments: Vec<Bytes>,
}

type Answer = dyn FnOnce(&mut Script) -> Line;
/// Put into words last, when the names behind all new member ids are known.
type Line = Box<dyn FnOnce(&Script) -> String>;

#[derive(Clone)]
struct Player {
    id: MemberId,
    generation: Generation,
    options: BTreeMap<String, String>,
    guard: Option<Guard>,
}

impl Player {
    fn option<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.options.get(name).map_or(default, String::as_str)
    }

    fn group(&self) -> GroupId {
        self.option("group", "g").into()
    }

    fn identity(&self) -> Identity {
        Identity { member: self.id.clone(), instance: self.options.get("instance").map(|id| id.as_str().into()) }
    }
}

impl Script {
    pub(crate) fn new() -> Self {
        Self::with(crate::config())
    }

    pub(crate) fn with(config: Config) -> Self {
        let now = Now { instant: Instant::now(), unix_ms: 0 };
        Self {
            coordinator: Loader::default().finish(config.clone(), fastrand::Rng::with_seed(0), now),
            config,
            now,
            log: Log::default(),
            durable: WriteId::default(),
            stalled: false,
            clients: BTreeMap::new(),
            names: BTreeMap::new(),
            tickets: BTreeMap::new(),
            held: Vec::new(),
            assignments: Vec::new(),
        }
    }

    /// Takes these actions, whatever their effects.
    pub(crate) fn given(mut self, actions: &str) -> Self {
        for action in actions.lines() {
            self.act(action);
        }
        self
    }

    #[track_caller]
    pub(crate) fn play(&mut self, lines: &str) {
        transcript::play(lines, |action| self.act(action));
    }

    /// Requests that have had no answer yet.
    pub(crate) fn waiting(&self) -> usize {
        self.tickets.len() + self.held.len()
    }

    /// How many assignments the coordinator still has in memory.
    pub(crate) fn assignments_kept(&self) -> usize {
        self.assignments.iter().filter(|assignment| !assignment.is_unique()).count()
    }

    pub(crate) fn act(&mut self, action: &str) -> Vec<String> {
        let mut effects = Vec::new();
        match action.split_whitespace().collect::<Vec<_>>()[..] {
            [time, "pass" | "passes"] => self.pass(transcript::time(time)),
            ["the", "log", "stalls"] => self.stalled = true,
            ["the", "log", "catches", "up"] => self.stalled = false,
            ["the", "coordinator", "moves"] => self.reload(),
            ["the", "log", "is", "compacted"] => self.log.compact(0),
            ["the", "log", "is", "compacted", "but", "for", writes] => self.log.compact(writes.parse().unwrap()),
            ["the", "sweep", "runs"] => effects.extend(self.sweep(&[])),
            ["the", "sweep", "runs", "without", topic] => effects.extend(self.sweep(&[topic])),
            ["describe"] => effects.push(self.describe()),
            ["list"] => {
                effects.extend(self.coordinator.list().map(|it| format!("{:?} {}", it.id, it.status.names().1)))
            }
            [name, verb, ref words @ ..] => effects.extend(self.request(name, verb, words)),
            _ => panic!("unknown action `{action}`"),
        }
        self.coordinator.handle_timeout(self.now);
        effects.extend(self.write());
        self.take_replies();
        let durable = self.durable;
        let due: Vec<_> = self.held.extract_if(.., |(until, _)| *until <= durable).collect();
        let lines: Vec<_> = due.into_iter().map(|(_, answer)| answer(self)).collect();
        let mut answers: Vec<_> = lines.into_iter().map(|line| line(self)).collect();
        // Clients are on connections of their own, so only the order of each one's answers means anything.
        answers.sort_by_key(|answer| answer.split(':').next().map(str::to_owned));
        effects.extend(answers);
        effects
    }

    fn pass(&mut self, time: Duration) {
        let end = self.now.instant + time;
        while let Some(deadline) = self.coordinator.poll_timeout().filter(|deadline| *deadline <= end) {
            self.advance(deadline);
            self.coordinator.handle_timeout(self.now);
        }
        self.advance(end);
    }

    fn advance(&mut self, to: Instant) {
        self.now = Now { instant: to, unix_ms: self.now.unix_ms + (to - self.now.instant).as_millis() as i64 };
    }

    /// Whatever was not durable is lost, and whoever waited is told nothing.
    fn reload(&mut self) {
        let loader = self.log.load(self.now.unix_ms);
        let rng = fastrand::Rng::with_seed(1 + self.names.len() as u64);
        self.coordinator = loader.finish(self.config.clone(), rng, self.now);
        (self.durable, self.stalled) = (WriteId::default(), false);
        self.tickets.clear();
        self.held.clear();
    }

    fn write(&mut self) -> Vec<String> {
        let mut effects = Vec::new();
        while !self.stalled
            && let Some(write) = self.coordinator.poll_write()
        {
            self.durable = write.id;
            effects.push(self.log.append(write));
        }
        effects
    }

    fn request(&mut self, name: &str, verb: &str, words: &[&str]) -> Option<String> {
        let fresh = || Player { id: "".into(), generation: Generation(-1), options: BTreeMap::new(), guard: None };
        let player = self.clients.entry(name.into()).or_insert_with(fresh);
        let pairs = words.iter().map(|word| word.split_once('=').unwrap_or((word, "")));
        if matches!(verb, "joins" | "uses") {
            player.options.extend(pairs.clone().map(|(key, value)| (key.into(), value.into())));
        }
        let (player, now) = (player.clone(), self.now);
        let (group, sender, generation) = (player.group(), player.identity(), player.generation);
        match verb {
            "uses" => {}
            "restarts" => self.clients.get_mut(name).unwrap().id = "".into(),
            "joins" => _ = self.tickets.insert(self.coordinator.join(now, join(name, &player)), name.into()),
            "syncs" => {
                let share = |(to, share): (&str, &str)| Some((self.clients.get(to)?.id.clone(), bytes(share)));
                let assignments: Vec<_> = pairs.filter_map(share).collect();
                self.assignments.extend(assignments.iter().map(|(_, assignment)| assignment.clone()));
                let protocol = player.options.get("claims").cloned();
                let sync = SyncRequest { group, sender, generation, protocol_type: None, protocol, assignments };
                self.tickets.insert(self.coordinator.sync(now, sync), name.into());
            }
            "heartbeats" => {
                let result = self.coordinator.heartbeat(now, &group, &sender, generation);
                return Some(format!("{name}: {}", outcome(result, |()| "ok".into())));
            }
            "leaves" | "removes" => {
                let by_instance = words.iter().map(|&id| Identity { member: "".into(), instance: Some(id.into()) });
                let leavers = if verb == "leaves" { vec![sender] } else { by_instance.collect() };
                let held = self.coordinator.leave(now, &group, &leavers);
                self.hold(name, held, |result| outcome(result, each_outcome));
            }
            _ => return self.offsets_request(name, verb, words),
        }
        None
    }

    fn hold<T: 'static>(&mut self, name: &str, held: Held<T>, show: impl FnOnce(T) -> String + 'static) {
        let (name, until) = (name.to_owned(), held.until());
        let answer = move |script: &mut Self| -> Line {
            let line = format!("{name}: {}", show(held.release(script.durable)));
            Box::new(|_| line)
        };
        self.held.push((until, Box::new(answer)));
    }

    fn take_replies(&mut self) {
        while let Some(reply) = self.coordinator.poll_reply() {
            let (Reply::Join(ticket, _) | Reply::Sync(ticket, _)) = &reply;
            let name = self.tickets.remove(ticket).expect("a ticket is answered once");
            match reply {
                Reply::Join(_, held) => {
                    let until = held.until();
                    let answer = |script: &mut Self| script.hear_join(name, held.release(script.durable));
                    self.held.push((until, Box::new(answer)));
                }
                Reply::Sync(_, held) => self.hold(&name, held, |result| {
                    outcome(result, |synced| format!("assigned [{}]", synced.assignment.escape_ascii()))
                }),
            }
        }
    }

    fn hear_join(&mut self, name: String, result: JoinResult) -> Line {
        let player = self.clients.get_mut(&name).unwrap();
        match &result {
            Ok(joined) => (player.id, player.generation) = (joined.member.clone(), joined.generation),
            Err(refused) => player.id = refused.member.clone(),
        }
        self.names.insert(player.id.clone(), name.clone());
        Box::new(move |script| {
            let text = outcome(result.map_err(|refused| refused.error), |it| {
                let mut text =
                    format!("generation {} on {}, led by {}", it.generation.0, it.protocol, script.name(&it.leader));
                if !it.members.is_empty() {
                    text += &format!(", of [{}]", joined(it.members.iter().map(|it| it.metadata.escape_ascii())));
                }
                text + if it.skip_assignment { ", not to assign" } else { "" }
            });
            format!("{name}: {text}")
        })
    }

    fn describe(&self) -> String {
        let Some(group) = self.coordinator.describe(&"g".into()) else { return "no such group".into() };
        let members = group.members.iter().map(|it| format!("{}={}", it.client.id, it.assignment.escape_ascii()));
        format!("{:?} [{}]", group.state, joined(members))
    }

    fn name(&self, id: &MemberId) -> &str {
        self.names.get(id).map_or("a stranger", String::as_str)
    }
}

fn join(name: &str, player: &Player) -> JoinRequest {
    let seconds = |option, default| Duration::from_secs(player.option(option, default).parse().unwrap());
    let protocols = player.option("protocols", "range").split_terminator(',');
    JoinRequest {
        group: player.group(),
        sender: player.identity(),
        client: Client { id: name.into(), host: "/127.0.0.1".into() },
        session_timeout: seconds("session", "10"),
        rebalance_timeout: seconds("rebalance", "60"),
        protocol_type: player.option("type", "consumer").into(),
        protocols: protocols.map(|it| Protocol { name: it.into(), metadata: metadata(name, player) }).collect(),
        reason: None,
        takes_id_first: player.options.contains_key("id-first"),
        can_skip_assignment: !player.options.contains_key("old-client"),
    }
}

/// A consumer that `reads` a topic says so as real ones do.
fn metadata(name: &str, player: &Player) -> Bytes {
    match player.options.get("reads") {
        Some(topic) => [&[0, 0, 0, 0, 0, 1, 0, topic.len() as u8], topic.as_bytes()].concat().into(),
        None => bytes(player.option("says", name)),
    }
}

fn bytes(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

fn joined(words: impl Iterator<Item = impl ToString>) -> String {
    words.map(|word| word.to_string()).collect::<Vec<_>>().join(" ")
}

fn outcome<T>(result: Result<T, impl std::fmt::Debug>, show: impl FnOnce(T) -> String) -> String {
    result.map_or_else(|error| format!("{error:?}"), show)
}

fn each_outcome(outcomes: Vec<Result<(), impl std::fmt::Debug>>) -> String {
    joined(outcomes.into_iter().map(|result| outcome(result, |()| "ok".into())))
}
