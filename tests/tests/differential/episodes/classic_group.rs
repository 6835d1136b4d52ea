//! Members of a classic group come and go, and other requests arrive in every phase of each rebalance.

use serde_json::{Value, json};

use super::group::{Group, Sender};
use super::topic::TIMEOUT_MS;
use super::transactions;
use crate::episode::{Client, Divided, Episode, Sent, Step};
use crate::link::succeeded;

const MAX_MEMBERS: usize = 3;

struct Member {
    client: Client,
    sender: Sender,
    /// Of its JoinGroup.
    version: i16,
    /// Changing it changes the member's metadata.
    revision: i64,
}

struct Classic<'a> {
    e: &'a Episode<'a>,
    group: Group<'a>,
    protocol_type: &'static str,
    /// The first is the leader.
    members: Vec<Member>,
    joined_ever: usize,
}

pub(super) fn play(e: &Episode) -> Step {
    let protocol_type = e.pick(&["consumer", "consumer", "connect"]);
    let mut classic = Classic { e, group: Group::new(e)?, protocol_type, members: Vec::new(), joined_ever: 0 };
    for _ in 0..7 {
        classic.probe()?;
        let count = classic.members.len();
        let any = e.within(0..=count.max(1) as i64 - 1) as usize;
        match e.within(0..=5) {
            _ if count == 0 => classic.add(),
            0..=2 if count < MAX_MEMBERS => classic.add(),
            0 | 3 => classic.change_metadata(any),
            1 | 4 if classic.members[any].sender.instance.is_some() => classic.restart(any),
            // Of several followers, Kafka makes any one the leader.
            _ => classic.remove(if count > 2 { any.max(1) } else { any }),
        }?;
    }
    while !classic.members.is_empty() {
        classic.leave(classic.members.len() - 1)?;
    }
    classic.probe()?;
    classic.group.delete()
}

impl<'a> Classic<'a> {
    fn join_request(&self, sender: &Sender, revision: i64) -> Value {
        // A consumer's subscription: its version, one topic, and one byte of its own.
        let topic = &self.group.topics[0].name;
        let metadata = format!("\0\0\0\0\0\x01\0{}{topic}\0\0\0\x01{revision}", topic.len() as u8 as char);
        json!({
            "GroupId": self.group.id, "MemberId": sender.member, "GroupInstanceId": sender.instance,
            "SessionTimeoutMs": TIMEOUT_MS, "RebalanceTimeoutMs": TIMEOUT_MS, "ProtocolType": self.protocol_type,
            "Protocols": [{"Name": "range", "Metadata": metadata}, {"Name": "sticky", "Metadata": metadata}],
            "Reason": self.e.pick(&[None, Some("a reason")]),
        })
    }

    fn send_join(&self, index: usize) -> Sent<'a> {
        let member = &self.members[index];
        self.e.send(&member.client, "JoinGroup", member.version, self.join_request(&member.sender, member.revision))
    }

    fn receive_join(&mut self, index: usize, sent: Sent) -> Step<Value> {
        let member = &mut self.members[index];
        let answer = self.e.receive(&member.client, sent)?;
        member.sender.member = answer["MemberId"].as_str().ok_or(Divided)?.to_owned();
        member.sender.generation = answer["GenerationId"].as_i64().ok_or(Divided)?;
        Ok(answer)
    }

    fn add(&mut self) -> Step {
        let (e, index) = (self.e, self.members.len());
        self.joined_ever += 1;
        let (name, version) = (format!("member{}", self.joined_ever), e.version("JoinGroup"));
        let sender = Sender { instance: (version >= 5 && e.flip()).then(|| name.clone()), ..Sender::outsider() };
        let needs_an_id = version >= 4 && sender.instance.is_none();
        self.members.push(Member { client: e.client(&name), sender, version, revision: 0 });
        if needs_an_id {
            self.receive_join(index, self.send_join(index))?;
        }
        self.rebalance(Some(index))
    }

    fn change_metadata(&mut self, index: usize) -> Step {
        self.members[index].revision += 1;
        self.rebalance(Some(index))
    }

    /// A static member takes its place back with no rebalance, and its former self is fenced.
    fn restart(&mut self, index: usize) -> Step {
        let former = self.members[index].sender.clone();
        self.members[index].sender.member.clear();
        self.receive_join(index, self.send_join(index))?;
        self.heartbeat(&former)?;
        self.e.ask("SyncGroup", self.sync_request(&self.members[index].sender, json!([]))).map(drop)
    }

    fn remove(&mut self, index: usize) -> Step {
        self.leave(index)?;
        if self.members.is_empty() { Ok(()) } else { self.rebalance(None) }
    }

    fn leave(&mut self, index: usize) -> Step {
        let (e, Sender { member, instance, .. }) = (self.e, self.members.remove(index).sender);
        let id = if instance.is_some() && e.flip() { "" } else { &member };
        let mut members = vec![json!({"MemberId": id, "GroupInstanceId": instance, "Reason": "done"})];
        members.extend(e.one_in(5).then(|| json!({"MemberId": "stranger"})));
        e.ask("LeaveGroup", json!({"GroupId": self.group.id, "MemberId": member, "Members": members})).map(drop)
    }

    /// `first` is the member whose join starts it, unless it has started already.
    fn rebalance(&mut self, first: Option<usize>) -> Step {
        let mut joins: Vec<_> = first.into_iter().map(|index| (index, self.send_join(index))).collect();
        let others: Vec<_> = (0..self.members.len()).filter(|&index| Some(index) != first).collect();
        if let Some(&other) = others.first() {
            let preparing = |answer: &Value| answer["Groups"][0]["GroupState"] == "PreparingRebalance";
            self.e.wait("DescribeGroups", 0, json!({"Groups": [self.group.id]}), preparing)?;
            self.probe_as(&self.members[other].sender)?;
        }
        joins.extend(others.into_iter().map(|index| (index, self.send_join(index))));
        joins.sort_by_key(|&(index, _)| index);
        for (index, sent) in joins {
            succeeded(&self.receive_join(index, sent)?).then_some(()).ok_or(Divided)?;
        }
        self.probe()?;
        self.sync()?;
        self.probe()
    }

    /// A follower gets the same answer whether it asks before the leader or after.
    fn sync(&self) -> Step {
        let e = self.e;
        let assigned = self.members.iter().enumerate().filter(|_| !e.one_in(8));
        let assignment = |(index, member): (usize, &Member)| {
            json!({
                "MemberId": member.sender.member, "Assignment": format!("share {index}"),
            })
        };
        let mut assignments = Some(assigned.map(assignment).collect());
        let send = |member: &Member| {
            let request = self.sync_request(&member.sender, assignments.take().unwrap_or(json!([])));
            e.send(&member.client, "SyncGroup", e.version("SyncGroup"), request)
        };
        let sent: Vec<_> = self.members.iter().map(send).collect();
        self.members.iter().zip(sent).try_for_each(|(member, sent)| e.receive(&member.client, sent).map(drop))
    }

    fn sync_request(&self, sender: &Sender, assignments: Value) -> Value {
        json!({
            "GroupId": self.group.id, "MemberId": sender.member, "GroupInstanceId": sender.instance,
            "GenerationId": sender.generation, "ProtocolType": self.protocol_type, "ProtocolName": "range",
            "Assignments": assignments,
        })
    }

    fn heartbeat(&self, sender: &Sender) -> Step {
        let request = json!({
            "GroupId": self.e.usually(self.group.or_missing(), &[String::new()]), "MemberId": sender.member,
            "GroupInstanceId": sender.instance, "GenerationId": sender.generation,
        });
        self.e.ask("Heartbeat", request).map(drop)
    }

    fn probe(&self) -> Step {
        let senders: Vec<_> = self.members.iter().map(|member| member.sender.clone()).collect();
        self.probe_as(&if senders.is_empty() { Sender::outsider() } else { self.e.pick(&senders) })
    }

    /// A few requests that are answered at once, and change no membership.
    fn probe_as(&self, sender: &Sender) -> Step {
        (0..self.e.within(1..=3)).try_for_each(|_| match self.e.within(0..=10) {
            0..=2 => self.heartbeat(&sender.or_mistaken(self.e)),
            3 => self.join_wrongly(sender),
            4 => self.sync_wrongly(sender),
            5 => self.leave_wrongly(sender),
            6 if self.e.flip() => transactions::commit_offsets(&self.group, sender),
            _ => self.group.ask_anything(sender),
        })
    }

    fn join_wrongly(&self, sender: &Sender) -> Step {
        let mut mistakes = vec![
            ("GroupId", json!("")),
            ("MemberId", json!("stranger")),
            ("SessionTimeoutMs", json!(self.e.pick(&[0, 5_999, 1_800_001]))),
        ];
        // These would leave Kafka a new group, if there were none.
        if !self.members.is_empty() {
            mistakes.extend([("ProtocolType", json!("")), ("Protocols", json!([]))]);
            mistakes.extend([("ProtocolType", json!("other")), ("Protocols", json!([{"Name": "other"}]))]);
        }
        let ((field, value), mut request) = (self.e.pick(&mistakes), self.join_request(sender, 0));
        request[field] = value;
        self.e.ask("JoinGroup", request).map(drop)
    }

    fn sync_wrongly(&self, sender: &Sender) -> Step {
        let (field, value, version) = self.e.pick(&[
            ("GroupId", json!(self.e.pick(&[String::new(), self.e.name("missing")])), 0),
            ("MemberId", json!("stranger"), 0),
            ("GenerationId", json!(sender.generation + 1), 0),
            ("GroupInstanceId", json!("stranger"), 3),
            ("ProtocolType", json!(self.e.pick(&[None, Some("other")])), 5),
            ("ProtocolName", json!(self.e.pick(&[None, Some("sticky")])), 5),
        ]);
        let mut request = self.sync_request(sender, json!([]));
        request[field] = value;
        self.e.ask_at("SyncGroup", self.e.version_in(version..=5), request).map(drop)
    }

    fn leave_wrongly(&self, sender: &Sender) -> Step {
        let e = self.e;
        let member = || {
            let (member, instance) =
                e.pick(&[("stranger", sender.instance.as_deref()), ("", Some("stranger")), ("", None)]);
            json!({"MemberId": member, "GroupInstanceId": instance})
        };
        let id = e.usually(self.group.or_missing(), &[String::new()]);
        let members = e.usually(e.distinct(2, member), &[Vec::new()]);
        e.ask("LeaveGroup", json!({"GroupId": id, "MemberId": "stranger", "Members": members})).map(drop)
    }
}
