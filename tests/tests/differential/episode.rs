//! What an episode works with: it asks both brokers at once, has their answers compared, and goes on from Kafka's.
//!
//! Episodes run side by side, so each uses only names of its own. In a restricted episode, a request that is answered
//! at once comes from a user with random rights. If it is denied, the super user repeats it, so that the story goes on.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::ops::{Deref, RangeInclusive};
use std::time::{Duration, Instant};

use daybook_tests::{PATIENCE, now_ms};
use serde_json::{Value, json};

use crate::brokers::Brokers;
use crate::compare::{compare, join_topics, sort_entities};
use crate::dice::Dice;
use crate::ids::{Ids, Side};
use crate::intended::{Case, INTENDED};
use crate::link::{Link, asks_for_patience, is_denied, succeeded};
use crate::protocol::Api;
use crate::rights;
use crate::tally::Tally;

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const CLIENT_METRICS: i8 = 16;
/// A restricted user gets other rights after one request in this many.
const NEW_RIGHTS_ONE_IN: u32 = 20;
/// How the names of all episodes start.
const NAMES: &str = "diff";

/// The answers that cover a whole cluster, with the field that names each item. Other episodes' items are dropped.
const LISTINGS: [(&str, &str); 9] = [
    ("DescribeLogDirs", "Name"),
    ("DescribeTopicPartitions", "Name"),
    ("DescribeUserScramCredentials", "User"),
    ("ElectLeaders", "Topic"),
    ("ListConfigResources", "ResourceName"),
    ("ListGroups", "GroupId"),
    ("ListPartitionReassignments", "Name"),
    ("ListTransactions", "TransactionalId"),
    ("Metadata", "Name"),
];

/// The brokers no longer hold the same things, so further answers would say nothing.
pub(crate) struct Divided;

pub(crate) type Step<T = ()> = Result<T, Divided>;

pub(crate) struct Episode<'a> {
    pub(crate) started_ms: i64,
    brokers: &'a Brokers,
    title: String,
    prefix: String,
    dice: Dice,
    client: Client,
    user: &'a str,
    users_client: Client,
    is_restricted: Cell<bool>,
    acls: RefCell<Vec<Value>>,
    ids: RefCell<Ids>,
    tally: RefCell<Tally>,
    barriers: Cell<u32>,
    /// Whether to print every request and answer.
    traced: bool,
}

/// A connection to each broker.
pub(crate) struct Client(RefCell<[Link; 2]>);

/// A request whose answers have not been read.
pub(crate) struct Sent<'a> {
    api: &'a Api,
    version: i16,
    request: Value,
}

impl Deref for Episode<'_> {
    type Target = Dice;

    fn deref(&self) -> &Dice {
        &self.dice
    }
}

impl<'a> Episode<'a> {
    pub(crate) fn new(brokers: &'a Brokers, seed: u64, number: u64, kind: &str, user: &'a str, traced: bool) -> Self {
        Self {
            started_ms: now_ms(),
            brokers,
            title: format!("seed {seed}, episode {number} ({kind})"),
            prefix: format!("{NAMES}{}-{number}-", brokers.run),
            dice: Dice::new(seed, number),
            client: Client::new(brokers.addresses, "episode", None),
            user,
            users_client: Client::new(brokers.login_addresses, "episode", Some(user)),
            is_restricted: Cell::new(false),
            acls: RefCell::default(),
            ids: RefCell::default(),
            tally: RefCell::default(),
            barriers: Cell::new(0),
            traced,
        }
    }

    pub(crate) fn restricted(&self, play: fn(&Episode) -> Step) -> Step {
        self.is_restricted.set(true);
        self.set_acls(rights::random(self))?;
        play(self)
    }

    /// Takes the place of the ACLs that were last set.
    pub(crate) fn set_acls(&self, acls: Vec<Value>) -> Step {
        let filters: Vec<_> = self.acls.replace(acls.clone()).iter().map(rights::filter_for).collect();
        if filters.is_empty() && acls.is_empty() {
            return Ok(());
        }
        self.ask_by(&self.client, "DeleteAcls", self.version("DeleteAcls"), json!({"Filters": filters}))?;
        self.ask_by(&self.client, "CreateAcls", self.version("CreateAcls"), json!({"Creations": acls}))?;
        self.await_controller()
    }

    /// Leaves its user with no rights, for the next episode.
    pub(crate) fn finish(self) -> Tally {
        let _ = self.set_acls(Vec::new());
        self.tally.into_inner()
    }

    pub(crate) fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub(crate) fn brokers(&self) -> &'a Brokers {
        self.brokers
    }

    /// No other episode has it at the same time.
    pub(crate) fn user(&self) -> &str {
        self.user
    }

    pub(crate) fn users_client(&self) -> &Client {
        &self.users_client
    }

    /// The super user's connections, for a request that may be held.
    pub(crate) fn client(&self, id: &str) -> Client {
        Client::new(self.brokers.addresses, id, None)
    }

    /// Connections that have yet to log in.
    pub(crate) fn newcomer(&self) -> Client {
        Client::new(self.brokers.login_addresses, "newcomer", None)
    }

    /// Any that is served.
    pub(crate) fn version(&self, api: &str) -> i16 {
        self.version_in(self.brokers.served(self.brokers.protocol.api(api)))
    }

    pub(crate) fn version_in(&self, versions: RangeInclusive<i16>) -> i16 {
        self.within((*versions.start()).into()..=(*versions.end()).into()) as i16
    }

    pub(crate) fn ask(&self, api: &str, request: Value) -> Step<Value> {
        self.ask_at(api, self.version(api), request)
    }

    pub(crate) fn ask_at(&self, api: &str, version: i16, request: Value) -> Step<Value> {
        if !self.is_restricted.get() {
            return self.ask_by(&self.client, api, version, request);
        }
        let mut answer = self.ask_by(&self.users_client, api, version, request.clone())?;
        self.tally.borrow_mut().count_restricted(api, is_denied(&answer));
        // A fetch changes nothing but its session, which is the user's own.
        if is_denied(&answer) && api != "Fetch" {
            answer = self.ask_by(&self.client, api, version, request)?;
        }
        if self.one_in(NEW_RIGHTS_ONE_IN) {
            self.set_acls(rights::random(self))?;
        }
        Ok(answer)
    }

    pub(crate) fn ask_by(&self, client: &Client, api: &str, version: i16, request: Value) -> Step<Value> {
        self.receive(client, self.send(client, api, version, request))
    }

    /// For a request that gets no response.
    pub(crate) fn tell(&self, api: &str, version: i16, request: Value) {
        self.send(if self.is_restricted.get() { &self.users_client } else { &self.client }, api, version, request);
    }

    pub(crate) fn send(&self, client: &Client, api: &str, version: i16, request: Value) -> Sent<'a> {
        let api = self.brokers.protocol.api(api);
        if self.traced {
            println!("{} {version} {request}", api.name);
        }
        let [kafka, daybook] = &mut *client.0.borrow_mut();
        kafka.send(api, version, &request);
        daybook.send(api, version, &self.ids.borrow_mut().translate("", &request));
        Sent { api, version, request }
    }

    /// Compares the answers, and returns Kafka's.
    pub(crate) fn receive(&self, client: &Client, sent: Sent) -> Step<Value> {
        let Sent { api, version, request } = &sent;
        let mut answers = client.0.borrow_mut().each_mut().map(|link| link.receive(api, *version));
        if let Some((_, field)) = LISTINGS.iter().find(|(name, _)| *name == api.name) {
            answers.iter_mut().for_each(|answer| self.drop_others(answer, field));
        }
        match api.name.as_str() {
            "Fetch" => answers.iter_mut().for_each(join_topics),
            "AlterClientQuotas" | "DescribeClientQuotas" => answers.iter_mut().for_each(sort_entities),
            _ => {}
        }
        self.tally.borrow_mut().count(&api.name, *version, answers.iter().all(succeeded));
        self.judge(&sent, &answers)?;
        if answers.iter().any(asks_for_patience) {
            for side in [Side::Kafka, Side::Daybook] {
                if asks_for_patience(&answers[side as usize]) {
                    answers[side as usize] =
                        self.poll(client, side, &api.name, *version, request, &|answer| !asks_for_patience(answer))?;
                }
            }
            self.judge(&sent, &answers)?;
        }
        let [kafka, _] = answers;
        Ok(kafka)
    }

    fn judge(&self, Sent { api, version, request }: &Sent, answers: &[Value; 2]) -> Step {
        if self.traced {
            println!("    Kafka   {}\n    Daybook {}", answers[0], answers[1]);
        }
        let (mut tally, mut divided) = (self.tally.borrow_mut(), false);
        for difference in &compare(answers, &mut self.ids.borrow_mut(), self.started_ms..=now_ms()) {
            let case = Case { api: &api.name, version: *version, request, started_ms: self.started_ms, difference };
            match INTENDED.iter().position(|intended| (intended.covers)(&case)) {
                Some(entry) => {
                    tally.excuse(entry);
                    divided |= INTENDED[entry].divides && difference.divides();
                }
                None => {
                    tally.blame(&self.title, &case);
                    divided |= difference.divides();
                }
            }
        }
        if divided { Err(Divided) } else { Ok(()) }
    }

    /// Asks each broker until its answer is `ready`. These answers are neither compared nor counted.
    pub(crate) fn wait(&self, api: &str, version: i16, request: Value, ready: impl Fn(&Value) -> bool) -> Step {
        self.wait_by(&self.client, api, version, request, ready)
    }

    pub(crate) fn wait_by(
        &self,
        client: &Client,
        api: &str,
        version: i16,
        request: Value,
        ready: impl Fn(&Value) -> bool,
    ) -> Step {
        self.poll(client, Side::Kafka, api, version, &request, &ready)?;
        self.poll(client, Side::Daybook, api, version, &request, &ready).map(drop)
    }

    /// Waits until Kafka's broker has acted on all that its controller has acknowledged.
    ///
    /// It shows a change before it has acted on it, but takes changes in order, in batches. So once it shows a second
    /// change, which was made after it showed a first, it is done with all that came before the first.
    pub(crate) fn await_controller(&self) -> Step {
        let name = format!("{NAMES}-barrier-{}", self.prefix);
        for _ in 0..2 {
            self.barriers.set(self.barriers.get() + 1);
            let value = (1000 + self.barriers.get()).to_string();
            let configs = json!([{"Name": "interval.ms", "Value": value}]);
            let change = json!({"ResourceType": CLIENT_METRICS, "ResourceName": name, "Configs": configs});
            self.poll(
                &self.client,
                Side::Kafka,
                "IncrementalAlterConfigs",
                1,
                &json!({"Resources": [change]}),
                &succeeded,
            )?;
            let resource =
                json!({"ResourceType": CLIENT_METRICS, "ResourceName": name, "ConfigurationKeys": ["interval.ms"]});
            let shown = |answer: &Value| answer["Results"][0]["Configs"][0]["Value"] == value;
            self.poll(&self.client, Side::Kafka, "DescribeConfigs", 4, &json!({"Resources": [resource]}), &shown)?;
        }
        Ok(())
    }

    fn poll(
        &self,
        client: &Client,
        side: Side,
        api: &str,
        version: i16,
        request: &Value,
        ready: &dyn Fn(&Value) -> bool,
    ) -> Step<Value> {
        let request = &match side {
            Side::Kafka => request.clone(),
            Side::Daybook => self.ids.borrow_mut().translate("", request),
        };
        let deadline = Instant::now() + PATIENCE;
        loop {
            let answer = client.0.borrow_mut()[side as usize].call(self.brokers.protocol.api(api), version, request);
            if ready(&answer) {
                return Ok(answer);
            }
            if Instant::now() > deadline {
                let example = format!("{}\n    request {request}\n    answer  {answer}", self.title);
                self.tally.borrow_mut().fail(format!("{api}: {side:?} never became ready"), example);
                return Err(Divided);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    fn drop_others(&self, answer: &mut Value, field: &str) {
        let is_others = |name: &str| name.starts_with(NAMES) && !name.starts_with(&self.prefix);
        match answer {
            Value::Object(fields) => fields.values_mut().for_each(|value| self.drop_others(value, field)),
            Value::Array(items) => {
                items.retain(|item| !item[field].as_str().is_some_and(is_others));
                items.iter_mut().for_each(|item| self.drop_others(item, field));
            }
            _ => {}
        }
    }
}

impl Client {
    fn new(addresses: [SocketAddr; 2], id: &str, user: Option<&str>) -> Self {
        Self(addresses.map(|address| Link::new(address, id, user)).into())
    }
}
