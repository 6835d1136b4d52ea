//! Members of a group with the consumer protocol join, change their subscriptions, give partitions up, and leave.

use serde_json::{Value, json};

use super::group::{Group, Sender};
use super::topic::TIMEOUT_MS;
use super::transactions;
use crate::episode::{Episode, Step};
use crate::link::{items, succeeded};

const JOIN: i64 = 0;
const LEAVE: i64 = -1;
/// A static member's, which keeps its place.
const LEAVE_FOR_NOW: i64 = -2;

#[derive(Clone)]
struct Member {
    sender: Sender,
    /// What the coordinator last assigned.
    assigned: Value,
}

struct Consumers<'a> {
    e: &'a Episode<'a>,
    group: Group<'a>,
    /// `uniform` may give any partition to any subscriber, so with it a group has one member.
    assignor: Option<&'static str>,
    /// By seat. A seat's instance id, if it has one, outlasts its members.
    seats: Vec<Option<Member>>,
    joined_ever: usize,
}

pub(super) fn play(e: &Episode) -> Step {
    let assignor = e.pick(&[Some("range"), Some("range"), Some("range"), Some("uniform"), None]);
    let seats = vec![None; if assignor == Some("range") { 3 } else { 1 }];
    let mut consumers = Consumers { e, group: Group::new(e)?, assignor, seats, joined_ever: 0 };
    for _ in 0..70 {
        let seat = e.within(0..=consumers.seats.len() as i64 - 1) as usize;
        match (consumers.seats[seat].clone(), e.within(0..=15)) {
            (None, 0..=10) => consumers.join(seat),
            (None, _) => consumers.group.ask_anything(&Sender::outsider()),
            (Some(member), 0..=6) => consumers.heartbeat(seat, &member),
            (Some(member), 7) => consumers.leave(seat, &member),
            (Some(member), 8 | 9) => consumers.beat_wrongly(&member),
            (Some(member), 10) if e.flip() => transactions::commit_offsets(&consumers.group, &member.sender),
            (Some(_), 11) if e.one_in(3) => consumers.group.topics[1].grow(e),
            (Some(member), _) => consumers.group.ask_anything(&member.sender),
        }?;
    }
    consumers.subscribe_by_pattern()?;
    consumers.change_protocol()?;
    consumers.group.delete()?;
    e.await_controller()?;
    // Last, since the brokers may part ways here.
    match consumers.seats.iter().flatten().next() {
        Some(member) if e.flip() => e
            .ask("ConsumerGroupHeartbeat", consumers.request(&Sender { generation: JOIN, ..member.sender.clone() }))
            .map(drop),
        Some(_) => e.ask_at("JoinGroup", 3, classic_join(&consumers.group.id)).map(drop),
        None => Ok(()),
    }
}

/// It subscribes to nothing.
fn classic_join(group: &str) -> Value {
    json!({
        "GroupId": group, "SessionTimeoutMs": TIMEOUT_MS, "RebalanceTimeoutMs": TIMEOUT_MS, "ProtocolType": "consumer",
        "Protocols": [{"Name": "range", "Metadata": "\0".repeat(10)}],
    })
}

impl Consumers<'_> {
    /// In a group of its own, which is empty at each change. The first member has the coordinator choose its id.
    fn change_protocol(&self) -> Step {
        let (e, id) = (self.e, self.e.name("changing"));
        for _ in 0..3 {
            if e.flip() {
                let mut join = self.request(&Sender { generation: JOIN, ..Sender::outsider() });
                join["GroupId"] = json!(id);
                let member = &e.ask_at("ConsumerGroupHeartbeat", 0, join)?["MemberId"];
                e.ask("ConsumerGroupHeartbeat", json!({"GroupId": id, "MemberId": member, "MemberEpoch": LEAVE}))?;
            } else {
                let member = &e.ask_at("JoinGroup", e.version_in(0..=3), classic_join(&id))?["MemberId"];
                e.ask("LeaveGroup", json!({"GroupId": id, "MemberId": member, "Members": [{"MemberId": member}]}))?;
            }
            e.ask("ListGroups", json!({}))?;
        }
        e.ask("DeleteGroups", json!({"GroupsNames": [id]})).map(drop)
    }

    fn subscription(&self) -> Vec<String> {
        self.e.distinct(3, || self.e.pick(&self.group.topics).or_missing(self.e).name)
    }

    fn request(&self, sender: &Sender) -> Value {
        let mut request = json!({
            "GroupId": self.group.id, "MemberId": sender.member, "MemberEpoch": sender.generation,
            "InstanceId": sender.instance,
        });
        if sender.generation == JOIN {
            request["RebalanceTimeoutMs"] = json!(TIMEOUT_MS);
            request["SubscribedTopicNames"] = json!(self.subscription());
            request["ServerAssignor"] = json!(self.assignor);
            request["RackId"] = json!(self.e.usually(None, &[Some("rack")]));
            request["TopicPartitions"] = json!([]);
        }
        request
    }

    fn send(&mut self, seat: usize, mut member: Member, request: Value) -> Step {
        let answer = self.e.ask("ConsumerGroupHeartbeat", request)?;
        if succeeded(&answer) {
            member.sender.generation = answer["MemberEpoch"].as_i64().unwrap();
            if !answer["Assignment"].is_null() {
                member.assigned = answer["Assignment"]["TopicPartitions"].clone();
            }
            self.seats[seat] = Some(member);
        }
        Ok(())
    }

    fn join(&mut self, seat: usize) -> Step {
        self.joined_ever += 1;
        let instance = (seat == 1).then(|| "static".to_owned());
        let sender = Sender { member: format!("member{}", self.joined_ever), instance, generation: JOIN };
        let request = self.request(&sender);
        self.send(seat, Member { sender, assigned: json!([]) }, request)
    }

    fn heartbeat(&mut self, seat: usize, member: &Member) -> Step {
        let (e, mut request) = (self.e, self.request(&member.sender));
        if !e.one_in(4) {
            request["TopicPartitions"] = member.assigned.clone();
        }
        if e.one_in(6) {
            request["SubscribedTopicNames"] = json!(e.usually(self.subscription(), &[Vec::new()]));
        }
        // As after a lost answer.
        if member.sender.generation > 1 && e.one_in(10) {
            request["MemberEpoch"] = json!(member.sender.generation - 1);
        }
        self.send(seat, member.clone(), request)
    }

    fn leave(&mut self, seat: usize, member: &Member) -> Step {
        let generation = if member.sender.instance.is_some() && self.e.flip() { LEAVE_FOR_NOW } else { LEAVE };
        self.seats[seat] = None;
        self.e.ask("ConsumerGroupHeartbeat", self.request(&Sender { generation, ..member.sender.clone() })).map(drop)
    }

    fn beat_wrongly(&self, member: &Member) -> Step {
        let e = self.e;
        let newcomer = Sender { member: "newcomer".to_owned(), instance: None, generation: JOIN };
        let (sender, field, value) = e.pick(&[
            (&member.sender, "GroupId", json!(e.pick(&[String::new(), e.name("missing")]))),
            (&member.sender, "MemberId", json!(e.pick(&["", "stranger"]))),
            (&member.sender, "MemberEpoch", json!(e.pick(&[-3, member.sender.generation + 5]))),
            (&member.sender, "InstanceId", json!(e.pick(&["", "stranger"]))),
            (&member.sender, "RackId", json!("")),
            (&member.sender, "ServerAssignor", json!("other")),
            (&newcomer, "MemberEpoch", json!(e.pick(&[LEAVE, LEAVE_FOR_NOW]))),
            (&newcomer, "RebalanceTimeoutMs", json!(-1)),
            (&newcomer, "SubscribedTopicNames", Value::Null),
            (
                &newcomer,
                "TopicPartitions",
                e.pick(&[Value::Null, json!([{"TopicId": self.group.topics[0].id, "Partitions": [0]}])]),
            ),
            (&newcomer, "SubscribedTopicRegex", json!("(")),
        ]);
        let mut request = self.request(sender);
        request[field] = value;
        let version = if field == "SubscribedTopicRegex" { 1 } else { e.version("ConsumerGroupHeartbeat") };
        e.ask_at("ConsumerGroupHeartbeat", version, request).map(drop)
    }

    /// In a group of its own. Kafka resolves a pattern in the background, so only the outcome is compared.
    fn subscribe_by_pattern(&self) -> Step {
        let (e, id) = (self.e, self.e.name("by-pattern"));
        let pattern = e.name(e.pick(&[".*", "(first|third)", "s[a-z]+"]));
        let beat = |epoch| json!({"GroupId": id, "MemberId": "member", "MemberEpoch": epoch});
        let mut join = beat(JOIN);
        join["RebalanceTimeoutMs"] = json!(TIMEOUT_MS);
        join["SubscribedTopicRegex"] = json!(pattern);
        join["TopicPartitions"] = json!([]);
        let assigned = |answer: &Value| !items(&answer["Assignment"]["TopicPartitions"]).is_empty();
        e.wait("ConsumerGroupHeartbeat", 1, join, assigned)?;
        e.ask("ConsumerGroupDescribe", json!({"GroupIds": [id]}))?;
        e.ask("ConsumerGroupHeartbeat", beat(LEAVE))?;
        e.ask("DeleteGroups", json!({"GroupsNames": [id]})).map(drop)
    }
}
