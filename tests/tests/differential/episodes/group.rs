//! What may be asked of any group at any time, and an episode of a group that has offsets but no members.

use serde_json::{Value, json};

use super::topic::Topic;
use crate::episode::{Episode, Step};
use crate::link::succeeded;

pub(super) struct Group<'a> {
    pub(super) e: &'a Episode<'a>,
    pub(super) id: String,
    pub(super) topics: Vec<Topic>,
}

/// Who a request says that it is from.
#[derive(Clone)]
pub(super) struct Sender {
    pub(super) member: String,
    pub(super) instance: Option<String>,
    /// Or the member's epoch.
    pub(super) generation: i64,
}

pub(super) fn play(e: &Episode) -> Step {
    let mut group = Group::new(e)?;
    for _ in 0..2 {
        for _ in 0..22 {
            group.ask_anything(&Sender::outsider())?;
        }
        // Its offsets go with it.
        group.topics[1].delete(e)?;
        e.await_controller()?;
        group.fetch_offsets(&Sender::outsider())?;
        group.topics[1] = Topic::create(e, "second", 1, &[])?;
    }
    group.delete()
}

impl Sender {
    pub(super) fn outsider() -> Self {
        Self { member: String::new(), instance: None, generation: -1 }
    }

    /// Now and then with one thing wrong.
    pub(super) fn or_mistaken(&self, e: &Episode) -> Self {
        let mut sender = self.clone();
        match e.within(0..=24) {
            0 => sender.member = "stranger".to_owned(),
            1 => sender.instance = Some("stranger".to_owned()),
            2 => sender.generation += 5,
            3 => sender.generation = -1,
            4 => sender.generation -= 1,
            _ => {}
        }
        sender
    }
}

impl<'a> Group<'a> {
    pub(super) fn new(e: &'a Episode) -> Step<Self> {
        let topics = vec![Topic::create(e, "first", 3, &[])?, Topic::create(e, "second", 1, &[])?];
        Ok(Self { e, id: e.name("group"), topics })
    }

    /// Its id, or now and then that of no group.
    pub(super) fn or_missing(&self) -> String {
        self.e.usually(self.id.clone(), &[self.e.name("missing")])
    }

    /// One request that is answered at once, and changes no membership.
    pub(super) fn ask_anything(&self, sender: &Sender) -> Step {
        match self.e.within(0..=15) {
            0..=4 => self.commit(&sender.or_mistaken(self.e)),
            5..=8 => self.fetch_offsets(&sender.or_mistaken(self.e)),
            9..=11 => self.describe(),
            12 | 13 => self.list(),
            14 => self.delete_offsets(),
            _ => self.e.ask("DeleteGroups", json!({"GroupsNames": self.ids()})).map(drop),
        }
    }

    pub(super) fn delete(&self) -> Step {
        self.e.ask("DeleteGroups", json!({"GroupsNames": [self.id]}))?;
        self.topics.iter().try_for_each(|topic| topic.delete(self.e))
    }

    /// The `Topics` of a commit.
    pub(super) fn offsets(&self) -> Value {
        let e = self.e;
        self.partitions("Partitions", |index| {
            let metadata =
                e.usually(e.pick(&[Some(String::new()), Some("note".to_owned()), None]), &[Some("x".repeat(4097))]);
            json!({
                "PartitionIndex": index, "CommittedOffset": e.within(-1..=100),
                "CommittedLeaderEpoch": e.within(-1..=1), "CommittedMetadata": metadata,
            })
        })
    }

    pub(super) fn fetch_offsets(&self, sender: &Sender) -> Step {
        let e = self.e;
        let topics = || (!e.one_in(3)).then(|| self.partitions("PartitionIndexes", |index| json!(index)));
        let member = Some(&sender.member).filter(|member| !member.is_empty());
        let group =
            |id| json!({"GroupId": id, "MemberId": member, "MemberEpoch": sender.generation, "Topics": topics()});
        let groups: Value = self.ids().into_iter().map(group).collect();
        let request =
            json!({"GroupId": self.or_missing(), "Topics": topics(), "Groups": groups, "RequireStable": e.flip()});
        e.ask("OffsetFetch", request).map(drop)
    }

    fn ids(&self) -> Vec<String> {
        self.e.distinct(2, || self.or_missing())
    }

    fn partitions(&self, field: &str, partition: impl Fn(i64) -> Value) -> Value {
        let e = self.e;
        let topics = e.distinct(2, || e.pick(&self.topics).or_missing(e));
        let describe = |topic: Topic| {
            json!({
                "Name": topic.name, field: topic.some_partitions(e).into_iter().map(&partition).collect::<Value>(),
            })
        };
        topics.into_iter().map(describe).collect()
    }

    fn commit(&self, sender: &Sender) -> Step {
        let request = json!({
            "GroupId": self.id, "MemberId": sender.member, "GroupInstanceId": sender.instance,
            "GenerationIdOrMemberEpoch": sender.generation, "RetentionTimeMs": self.e.pick(&[-1, 86_400_000]),
            "Topics": self.offsets(),
        });
        self.after_commit(&self.e.ask("OffsetCommit", request)?)
    }

    /// A commit that fails may leave Kafka a new group, which it shows only after its coordinator's next write.
    /// So one follows that succeeds, unless the group has members.
    pub(super) fn after_commit(&self, answer: &Value) -> Step {
        if !succeeded(answer) {
            let topics = json!([{"Name": self.topics[0].name, "Partitions": [{"PartitionIndex": 0}]}]);
            self.e.ask("OffsetCommit", json!({"GroupId": self.id, "Topics": topics}))?;
        }
        Ok(())
    }

    fn delete_offsets(&self) -> Step {
        let topics = self.partitions("Partitions", |index| json!({"PartitionIndex": index}));
        let id = self.e.usually(self.or_missing(), &[String::new()]);
        self.e.ask("OffsetDelete", json!({"GroupId": id, "Topics": topics})).map(drop)
    }

    fn describe(&self) -> Step {
        let (api, field) = self.e.pick(&[("DescribeGroups", "Groups"), ("ConsumerGroupDescribe", "GroupIds")]);
        let ids = self.e.usually(self.ids(), &[vec![String::new()], vec![self.id.clone(); 2], Vec::new()]);
        self.e.ask(api, json!({field: ids, "IncludeAuthorizedOperations": self.e.flip()})).map(drop)
    }

    fn list(&self) -> Step {
        let e = self.e;
        let filter = |choices: &[&'static str]| if e.flip() { Vec::new() } else { e.several(2, || e.pick(choices)) };
        let states = filter(&["Empty", "stable", " Stable ", "PreparingRebalance", "Reconciling", "Asleep"]);
        e.ask("ListGroups", json!({"StatesFilter": states, "TypesFilter": filter(&["classic", "Consumer", "other"])}))
            .map(drop)
    }
}
