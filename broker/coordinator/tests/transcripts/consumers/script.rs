//! Plays a transcript of the consumer protocol, and compares what happens with what the transcript says.
//!
//! An action has at most one effect, which is its answer. `[t:0,1]` is two partitions of the topic `t`, which starts
//! with four. A client's name is its member id. Its actions are:
//!
//! - `joins`, and `retries` after a lost answer: it says everything, as real ones do then.
//! - `heartbeats`: it says only what the line gives, such as `topics=t,u`.
//! - `acknowledges`: it now reads just what it was last assigned, and says so.
//! - `forgets`: it drops its options and all that it knew, and tells nobody.
//! - With `unheard`, the answer is shown but never reaches the client.
//!
//! Sessions last 45 s, and the rebalance timeout is 60 s. `log` shows the records written since it was last used.

use std::collections::BTreeMap;
use std::time::Duration;

use daybook_coordinator::{
    Client, CommitRequest, Committed, Committer, Config, ConsumerHeartbeat, Epoch, FetchRequest, Generation, Identity,
    JoinRequest, PartitionCommit, Partitions, Producer, ProducerId, Protocol, Reply, Viewer,
};

use super::rig::{Rig, bare_heartbeat};
use crate::transcript;

/// The ordinary way to a stable group of two, in epoch 2, with `a` on `t:0,1` and `b` on `t:2,3`.
macro_rules! two_members {
    ($a:literal, $b:literal) => {
        concat!(
            "a joins ",
            $a,
            "\n a acknowledges \n b joins ",
            $b,
            "\n a heartbeats \n a acknowledges \n b heartbeats \n b acknowledges \n log"
        )
    };
}
pub(super) use two_members;

type Options = BTreeMap<String, String>;

pub(super) struct Script {
    pub(super) rig: Rig,
    clients: BTreeMap<String, Player>,
    shown_records: usize,
}

#[derive(Clone, Default)]
struct Player {
    options: Options,
    epoch: Epoch,
    assigned: Partitions,
    reading: Partitions,
}

impl Script {
    pub(super) fn new() -> Self {
        Self::with(crate::config())
    }

    pub(super) fn with(config: Config) -> Self {
        Self { rig: Rig::new(config), clients: BTreeMap::new(), shown_records: 0 }.given("topic t has 4")
    }

    /// Takes these actions, whatever they give.
    pub(super) fn given(mut self, actions: &str) -> Self {
        for action in actions.lines() {
            self.act(action);
        }
        self
    }

    #[track_caller]
    pub(super) fn play(&mut self, lines: &str) {
        transcript::play(lines, |action| Vec::from_iter(self.act(action)));
    }

    pub(super) fn act(&mut self, action: &str) -> Option<String> {
        let mut given = None;
        match action.split_whitespace().collect::<Vec<_>>()[..] {
            [time, "pass" | "passes"] => self.rig.pass(transcript::time(time)),
            ["topic", name, "has", partitions] => self.rig.set_topic(name, partitions.parse().unwrap()),
            ["topic", name, "is", "deleted"] => self.rig.set_topic(name, 0),
            ["topic", name, "is", "hidden", "from", user] => self.rig.set_hidden(user, name, true),
            ["topic", name, "is", "shown", "to", user] => self.rig.set_hidden(user, name, false),
            ["the", "coordinator", "moves"] => self.rig.reload(),
            [name, "forgets"] => _ = self.clients.remove(name),
            ["log"] => given = Some(self.log()),
            ["describe"] => given = Some(self.describe()),
            ["list"] => given = Some(joined(self.rig.coordinator.list().map(|it| format!("{:?}", it.status)))),
            ["delete"] => {
                let held = self.rig.coordinator.delete_group(self.rig.now, &"g".into());
                given = Some(format!("{:?}", self.rig.release(held)));
            }
            [name, verb, ref words @ ..] => {
                let pairs = words.iter().map(|word| word.split_once('=').unwrap_or((word, "")));
                given = Some(self.request(name, verb, pairs.map(|(key, value)| (key.into(), value.into())).collect()));
            }
            _ => panic!("unknown action `{action}`"),
        }
        self.rig.write(usize::MAX);
        given
    }

    fn request(&mut self, name: &str, verb: &str, mut options: Options) -> String {
        let (is_heard, epoch) = (options.remove("unheard").is_none(), options.remove("epoch"));
        let player = self.clients.entry(name.into()).or_default();
        player.options.extend(options.clone());
        let epoch = epoch.map_or(player.epoch, |epoch| Epoch(epoch.parse().unwrap()));
        let mut heartbeat = bare_heartbeat(name, player.options.get("instance").map(String::as_str), epoch);
        let viewer = |user: &String| Viewer { user: user.clone(), address: [192, 0, 2, 1].into() };
        heartbeat.viewer = player.options.get("user").map(viewer);
        match verb {
            "heartbeats" => {}
            "acknowledges" => {
                player.reading = player.assigned.clone();
                heartbeat.owned = Some(player.reading.by_topic());
            }
            "joins" | "retries" => {
                if verb == "joins" {
                    (heartbeat.epoch, player.reading) = (Epoch::JOIN, Partitions::default());
                }
                options = [("topics", "t"), ("rebalance", "60")].map(|(key, value)| (key.into(), value.into())).into();
                options.extend(player.options.clone());
                heartbeat.owned = Some(player.reading.by_topic());
            }
            "leaves" => heartbeat.epoch = Epoch::LEAVE,
            "steps-out" => heartbeat.epoch = Epoch::STEP_OUT,
            _ => return self.other_request(verb, heartbeat, &options),
        }
        heartbeat.topics = options.get("topics").map(|names| names.split_terminator(',').map(Into::into).collect());
        heartbeat.rebalance_timeout_ms = options.get("rebalance").map(|seconds| 1000 * seconds.parse::<i32>().unwrap());
        (heartbeat.pattern, heartbeat.assignor) = (options.remove("pattern"), options.remove("assignor"));

        let held = self.rig.coordinator.consumer_heartbeat(self.rig.now, &self.rig.topics, &heartbeat);
        let answer = match self.rig.release(held) {
            Ok(answer) => answer,
            Err(refusal) => return format!("{:?}", refusal.error),
        };
        if is_heard {
            player.epoch = answer.epoch;
            player.assigned = answer.assignment.clone().unwrap_or(player.assigned.clone());
        }
        let assignment = answer.assignment.map(|assigned| format!(" {}", self.show(&assigned)));
        format!("epoch {}{}", answer.epoch.0, assignment.unwrap_or_default())
    }

    /// The requests about offsets, and those of the classic protocol.
    fn other_request(&mut self, verb: &str, heartbeat: ConsumerHeartbeat, options: &Options) -> String {
        let ConsumerHeartbeat { group, mut sender, epoch, .. } = heartbeat;
        if sender.member.as_str() == "outsider" {
            sender.member = "".into();
        }
        let (rig, generation) = (&mut self.rig, Generation(epoch.0));
        let (coordinator, now) = (&mut rig.coordinator, rig.now);
        let outcome = match verb {
            "commits" | "commits-by-an-old-version" | "commits-in-a-transaction" => {
                let topic_id = rig.existing["t"].id;
                let committed = Committed { topic_id, offset: 7, leader_epoch: -1, metadata: "".into() };
                let offsets = vec![PartitionCommit { topic: "t".into(), partition: 0, committed }];
                let committer = match verb {
                    "commits" => Committer::Current,
                    "commits-by-an-old-version" => Committer::Old,
                    _ => Committer::Transaction,
                };
                let commit = CommitRequest { group, sender, generation, committer, retention_ms: None, offsets };
                let held = if committer == Committer::Transaction {
                    let guard = coordinator.guard(Producer { id: ProducerId(1), epoch: 0 }).unwrap();
                    coordinator.commit_in_transaction(now, &commit, guard)
                } else {
                    coordinator.commit(now, &commit)
                };
                rig.release(held).and_then(|outcomes| outcomes[0])
            }
            "fetches" => {
                let member = Some(sender.member).filter(|member| !member.as_str().is_empty());
                let held = coordinator.fetch(&FetchRequest { group, member, epoch: generation, wanted: None });
                match rig.release(held) {
                    Ok(fetched) => return format!("offset {:?}", fetched.stable.get("t", 0).map(|it| it.offset)),
                    Err(error) => Err(error),
                }
            }
            "deletes-offsets" => {
                let held = coordinator.delete_offsets(now, &group, &[(options["of"].as_str(), 0)]);
                rig.release(held).and_then(|outcomes| outcomes[0])
            }
            "sends-Heartbeat" => coordinator.heartbeat(now, &group, &sender, generation),
            "sends-LeaveGroup" => {
                let held = coordinator.leave(now, &group, &[sender]);
                rig.release(held).and_then(|outcomes| outcomes[0])
            }
            "sends-JoinGroup" => {
                coordinator.join(now, classic_join(sender));
                coordinator.handle_timeout(now);
                let Some(Reply::Join(_, held)) = coordinator.poll_reply() else { panic!("the join was not answered") };
                rig.release(held).map(drop).map_err(|refused| refused.error)
            }
            _ => panic!("unknown request `{verb}`"),
        };
        outcome.map_or_else(|error| format!("{error:?}"), |()| "ok".into())
    }

    fn log(&mut self) -> String {
        let new = self.rig.log[self.shown_records..].iter().map(|record| {
            let kinds = ["", "offset", "classic", "epoch", "", "member", "assignment-epoch", "target", "current"];
            format!("{}{}", if record.value.is_none() { "-" } else { "" }, kinds[usize::from(record.key[1])])
        });
        let new = joined(new);
        self.shown_records = self.rig.log.len();
        new
    }

    fn describe(&self) -> String {
        let Some(group) = self.rig.describe() else { return "no such group".into() };
        let members = group.members.iter().map(|it| {
            let target = if it.target == it.assigned { String::new() } else { format!(">{}", self.show(&it.target)) };
            format!("{}@{}{}{target}", it.id.as_str(), it.epoch.0, self.show(&it.assigned))
        });
        format!("{:?} in epoch {}: {}", group.state, group.epoch.0, joined(members))
    }

    fn show(&self, partitions: &Partitions) -> String {
        let topics = partitions.by_topic().into_iter().map(|(id, indexes)| {
            let name = &self.rig.names[&id];
            let is_gone = self.rig.existing.get(name.as_str()).is_none_or(|topic| topic.id != id);
            let indexes: Vec<_> = indexes.iter().map(i32::to_string).collect();
            format!("{}{name}:{}", if is_gone { "deleted-" } else { "" }, indexes.join(","))
        });
        format!("[{}]", topics.collect::<Vec<_>>().join(" "))
    }
}

fn classic_join(sender: Identity) -> JoinRequest {
    JoinRequest {
        group: "g".into(),
        sender,
        client: Client { id: "classic".into(), host: "/h".into() },
        session_timeout: Duration::from_secs(10),
        rebalance_timeout: Duration::from_secs(10),
        protocol_type: "consumer".into(),
        protocols: vec![Protocol { name: "range".into(), metadata: "".into() }],
        reason: None,
        takes_id_first: false,
        can_skip_assignment: true,
    }
}

fn joined(words: impl Iterator<Item = String>) -> String {
    let words: Vec<_> = words.collect();
    if words.is_empty() { "nothing".into() } else { words.join(" ") }
}
