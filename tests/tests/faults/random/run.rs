//! Brings faults about and ends them, and waits for what the cluster owes afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use daybook_ledger::registry::Service;
use daybook_tests::{Signal, eventually};

use super::checker::Checker;
use super::history::History;
use super::plan::{Fault, Round};
use super::site::{Ledgers, Node, PARTITIONS, PIPELINE_PARTITIONS, Role, Site, TOPIC};

/// For a healed cluster to do what it owes. Repair moves real data, perhaps on a busy machine.
const PATIENCE: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Compacted every few seconds, with tombstones and markers that do not last much longer.
const COMPACTED: [(&str, &str); 4] = [
    ("cleanup.policy", "compact"),
    ("segment.ms", "5000"),
    ("min.cleanable.dirty.ratio", "0.1"),
    ("delete.retention.ms", "10000"),
];
/// No key comes twice in the first stage's results, so compaction may take only what was aborted.
const PIPELINE_TOPICS: [(&str, &[(&str, &str)]); 3] = [("first", &COMPACTED), ("second", &[]), ("latest", &COMPACTED)];

pub(super) struct Run {
    site: Site,
    history: History,
    ledgers: Ledgers,
    pub(super) faults: BTreeMap<&'static str, usize>,
}

impl Run {
    /// Returns once the clients are at work.
    pub(super) fn start(seed: u64) -> Self {
        let mut site = Site::new(seed);
        let history = History::create(&site.history());
        Role::SERVERS.into_iter().flat_map(Role::nodes).for_each(|node| site.start(node));
        let ledgers = eventually("etcd", Ledgers::connect);
        let mut run = Self { site, history, ledgers, faults: BTreeMap::new() };
        run.await_servers();
        run.site.client().create_topic(TOPIC, PARTITIONS as i32, 3, &[]);
        for (topic, settings) in PIPELINE_TOPICS {
            run.site.client().create_topic(topic, PIPELINE_PARTITIONS as i32, 3, settings);
        }
        let clients = [Role::Producer, Role::Consumer].into_iter().chain(Role::PIPELINE);
        clients.flat_map(Role::nodes).for_each(|node| run.site.start(node));
        run.await_progress();
        run
    }

    pub(super) fn checker(&mut self) -> &Checker {
        self.history.follow()
    }

    pub(super) fn play(&mut self, round: &Round) {
        for (fault, _) in &round.beginnings {
            match fault {
                Fault::WipeBookie(_) => _ = self.await_full_copies(None),
                Fault::WipeMember(_) | Fault::Drain { .. } => self.await_servers(),
                _ => {}
            }
        }
        for (fault, pause) in &round.beginnings {
            self.remark(&format!("begins: {fault:?}"));
            self.begin(fault);
            *self.faults.entry(fault.kind()).or_default() += 1;
            sleep(*pause);
        }
        sleep(round.overlap);
        for (fault, pause) in &round.endings {
            self.remark(&format!("ends: {fault:?}"));
            self.end(fault);
            sleep(*pause);
        }
        if round.settles {
            self.await_progress();
        }
    }

    fn begin(&mut self, fault: &Fault) {
        match fault {
            Fault::Kill(nodes) => nodes.iter().for_each(|&node| self.site.kill(node)),
            Fault::Terminate(nodes) => nodes.iter().for_each(|&node| self.site.signal(node, Signal::TERM)),
            Fault::Pause(nodes) => nodes.iter().for_each(|&node| self.site.signal(node, Signal::STOP)),
            Fault::Cut(ways) => self.site.network.cut(ways),
            Fault::WipeBookie(node) | Fault::WipeMember(node) => self.site.wipe(*node),
            Fault::Drain { bookie, .. } => self.set_service(*bookie, Service::Draining),
        }
    }

    fn end(&mut self, fault: &Fault) {
        match *fault {
            Fault::Kill(ref nodes) => nodes.iter().for_each(|&node| self.site.start(node)),
            Fault::Terminate(ref nodes) => {
                for &node in nodes {
                    match node.role {
                        // A member that has no quorum may never end.
                        Role::Etcd => self.site.kill(node),
                        _ => self.await_end(node),
                    }
                    self.site.start(node);
                }
            }
            Fault::Pause(ref nodes) => nodes.iter().for_each(|&node| self.site.signal(node, Signal::CONT)),
            Fault::Cut(ref ways) => self.site.network.mend(ways),
            Fault::WipeBookie(node) => self.site.start(node),
            Fault::WipeMember(node) => {
                self.wait("a new member of etcd", |run| run.site.replace_member(node));
                self.await_servers();
            }
            Fault::Drain { bookie, cancelled: true } => self.set_service(bookie, Service::Active),
            Fault::Drain { bookie, cancelled: false } => {
                self.await_full_copies(Some(bookie));
                self.site.wipe(bookie);
                self.site.start(bookie);
            }
        }
    }

    /// Stops the clients, and reads everything with nothing cached and two bookies gone. Gives the number of ledgers.
    pub(super) fn finish(&mut self, random: &mut fastrand::Rng) -> usize {
        self.await_progress();
        self.stop(Role::Producer);
        self.wait("the group to read everything", |run| match run.checker().unread() {
            0 => Ok(()),
            unread => Err(format!("{unread} records are unread")),
        });
        self.stop(Role::Consumer);
        self.wait("the pipeline to finish", |run| match run.checker().unfinished() {
            0 => run.ledgers.any_is_compacted(),
            unfinished => Err(format!("{unfinished} records have not come through")),
        });
        Role::PIPELINE.into_iter().flat_map(Role::nodes).for_each(|node| self.site.kill(node));
        self.await_full_copies(None);

        self.stop(Role::Broker);
        Role::Broker.nodes().for_each(|node| self.site.start(node));
        self.await_servers();
        // Brokers that stop together may leave a ledger open, and one copy is too few to recover that.
        let topics = PIPELINE_TOPICS.map(|(topic, _)| (topic, PIPELINE_PARTITIONS));
        let others = [(TOPIC, PARTITIONS), ("__consumer_offsets", 1), ("__transaction_state", 2)];
        for (topic, partitions) in topics.into_iter().chain(others) {
            (0..partitions as i32).for_each(|partition| _ = self.site.client().leader(topic, partition));
        }
        let ledgers = self.await_full_copies(None);
        let gone = random.choose_multiple(Role::Bookie.nodes(), 2);
        self.remark(&format!("everything is read without {gone:?}"));
        gone.into_iter().for_each(|bookie| self.site.kill(bookie));
        Role::Scanner.nodes().for_each(|node| self.site.start(node));
        Role::Scanner.nodes().for_each(|node| self.await_end(node));

        assert_eq!(self.checker().finish(), Ok(()));
        self.site.assert_none_has_panicked();
        ledgers
    }

    fn stop(&mut self, role: Role) {
        self.remark(&format!("every {role:?} is stopped"));
        role.nodes().for_each(|node| self.site.signal(node, Signal::TERM));
        role.nodes().for_each(|node| self.await_end(node));
    }

    fn set_service(&mut self, bookie: Node, service: Service) {
        self.wait("a change of service", |run| run.ledgers.set_service(run.site.bookie_id(bookie)?, service));
    }

    fn await_end(&mut self, node: Node) {
        let status = self.wait("an end", |run| run.site.reap(node).ok_or_else(|| format!("{node:?} still runs")));
        // A program that has only just been started has no handler yet.
        assert!(status.success() || status.signal() == Some(Signal::TERM.as_raw()), "{node:?} ended with {status}");
    }

    fn await_servers(&mut self) {
        self.wait("every server", |run| {
            Role::Bookie.nodes().chain(Role::Broker.nodes()).try_for_each(|node| run.site.id(node).map(drop))?;
            run.site.members_serve()
        });
    }

    /// Until every partition has been written and read again, and the group and both stages have committed.
    fn await_progress(&mut self) {
        let before = self.checker().counts.clone();
        let all_rose = |before: &BTreeMap<_, usize>, now: &BTreeMap<_, _>| {
            now.iter().filter(|&(partition, count)| Some(count) > before.get(partition)).count() == PARTITIONS
        };
        self.wait("progress", |run| {
            let now = &run.checker().counts;
            let records = all_rose(&before.acknowledged, &now.acknowledged) && all_rose(&before.read, &now.read);
            let transactions = now.transactions.iter().zip(before.transactions).all(|(&now, before)| now > before);
            (records && transactions && now.commits > before.commits)
                .then_some(())
                .ok_or_else(|| format!("{before:?} became {now:?}"))
        });
    }

    /// Gives the number of ledgers.
    fn await_full_copies(&mut self, drained: Option<Node>) -> usize {
        self.wait("full copies", |run| {
            let bookies = Role::Bookie.nodes().filter(|&bookie| Some(bookie) != drained);
            run.ledgers.are_full_on(&bookies.map(|node| run.site.bookie_id(node)).collect::<Result<BTreeSet<_>, _>>()?)
        })
    }

    /// A violation or an exit meanwhile fails the test at once.
    fn wait<T>(&mut self, what: &str, mut attempt: impl FnMut(&mut Self) -> Result<T, String>) -> T {
        let began = Instant::now();
        loop {
            self.history.follow();
            self.site.assert_none_has_ended();
            match attempt(self) {
                Ok(value) => {
                    self.remark(&format!("waited {:.1} s for {what}", began.elapsed().as_secs_f64()));
                    return value;
                }
                Err(reason) => assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}: {reason}"),
            }
            sleep(POLL_INTERVAL);
        }
    }

    /// With the time of day, by which the servers' logs go.
    fn remark(&mut self, text: &str) {
        let now = humantime::format_rfc3339_millis(std::time::SystemTime::now());
        println!("{now} {text}");
        self.history.remark(&format!("{now} {text}"));
    }
}
