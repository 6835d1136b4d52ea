//! Whatever was acknowledged survives, wherever the power goes.

use std::collections::BTreeMap;
use std::time::Duration;

use daybook_ledger::LedgerId;
use daybook_ledger::protocol::{Answer, Call, CallId, Refusal, Request, Response};
use daybook_ledger::record::{Ledger, Record};
use tokio::time::{Instant, sleep};

use crate::peer::{Peer, adds, fenced};
use crate::rig::{INDEX, JOURNAL, LEDGERS, Rig, collect, settle};

/// What the bookie has said of one ledger, and what it has been told.
struct Promised {
    ledger: Ledger,
    bytes: usize,
    acknowledged: u32,
    sent: u32,
    fenced: bool,
    fence_sent: bool,
    deleted: bool,
}

/// A bookie, and a model of what it must hold.
struct Trial {
    rig: Rig,
    peer: Peer,
    model: BTreeMap<LedgerId, Promised>,
    trace: Vec<(Duration, Response)>,
    started: Instant,
}

impl Trial {
    async fn start(mut rig: Rig) -> Self {
        let peer = rig.start().await;
        Self { rig, peer, model: BTreeMap::new(), trace: Vec::new(), started: Instant::now() }
    }

    async fn open(&mut self, bytes: usize) -> LedgerId {
        let ledger = self.rig.open_ledger(self.rig.id()).await;
        let id = ledger.id;
        let promised =
            Promised { ledger, bytes, acknowledged: 0, sent: 0, fenced: false, fence_sent: false, deleted: false };
        self.model.insert(id, promised);
        id
    }

    fn promised(&mut self, ledger: LedgerId) -> &mut Promised {
        self.model.get_mut(&ledger).unwrap()
    }

    /// Adds `count` entries to each ledger in one frame, and waits for what the bookie says.
    async fn add(&mut self, ledgers: &[LedgerId], count: u32) {
        let mut requests = Vec::new();
        for &ledger in ledgers {
            let promised = self.promised(ledger);
            requests.extend(adds(ledger, promised.sent..promised.sent + count, promised.bytes));
            promised.sent += count;
        }
        self.peer.send(requests).await;
        self.hear(ledgers.len()).await;
    }

    async fn fence(&mut self, ledger: LedgerId) {
        self.promised(ledger).fence_sent = true;
        self.peer.send([Request::Call(CallId(ledger.0 << 32), Call::Fence(ledger))]).await;
        self.hear(1).await;
    }

    async fn delete(&mut self, ledger: LedgerId) {
        self.promised(ledger).deleted = true;
        self.rig.change(&self.model[&ledger].ledger, Record::delete).await;
    }

    async fn hear(&mut self, responses: usize) {
        for _ in 0..responses {
            let Some(response) = self.peer.next().await else { return };
            self.trace.push((self.started.elapsed(), response.clone()));
            match response {
                Response::Synced { ledger, entries } => self.promised(ledger).acknowledged = entries.0,
                Response::Answer(call, Ok(Answer::Holding(holding))) => {
                    let promised = self.promised(LedgerId(call.0 >> 32));
                    (promised.acknowledged, promised.fenced) = (holding.entries.0, true);
                }
                Response::Rejected { refusal: Refusal::Unwritable, .. }
                | Response::Answer(_, Err(Refusal::Unwritable)) => {}
                other => panic!("{other:?}"),
            }
        }
    }

    /// Expects every promise to hold. What the bookie says now is a promise too.
    async fn verify(&mut self) {
        // Two answers in a row may otherwise lie on either side of a deletion.
        sleep(Duration::from_millis(200)).await;
        for (&ledger, promised) in &mut self.model {
            let holding = self.peer.probe(ledger).await;
            if promised.deleted {
                assert_eq!(holding, fenced(0), "ledger {ledger}");
                continue;
            }
            assert!(
                (promised.acknowledged..=promised.sent).contains(&holding.entries.0),
                "ledger {ledger}: {holding:?}"
            );
            assert!((promised.fenced..=promised.fence_sent).contains(&holding.fenced), "ledger {ledger}: {holding:?}");
            (promised.acknowledged, promised.sent) = (holding.entries.0, holding.entries.0);
            (promised.fenced, promised.fence_sent) = (holding.fenced, holding.fenced);
            self.peer.check(ledger, 0..promised.sent, promised.bytes).await;
        }
    }

    async fn reboot(&mut self) {
        self.peer = self.rig.reboot().await;
        self.verify().await;
    }

    /// Deletes all, and expects no crash to have leaked a file.
    async fn finish(&mut self) {
        for ledger in self.ledgers(|promised| !promised.deleted) {
            self.delete(ledger).await;
        }
        collect(&self.rig).await;
        assert_eq!(self.rig.health.death(), None);
        assert_eq!(self.rig.disk.counts().overwrites, 0);
        for extension in ["log", "index", "new"] {
            assert_eq!(self.rig.files(extension).first(), None);
        }
        assert_eq!(self.rig.files("journal").len(), 2 * self.rig.config.journal_directories.len());
    }

    fn ledgers(&self, wanted: impl Fn(&Promised) -> bool) -> Vec<LedgerId> {
        self.model.values().filter(|promised| wanted(promised)).map(|promised| promised.ledger.id).collect()
    }
}

/// Two of each kind of directory, with one journal on a device of its own.
fn doubled(seed: u64) -> Rig {
    let mut rig = Rig::new(seed);
    rig.config.file_bytes = 24 << 10;
    rig.config.journal_directories.push("/fast/journal".into());
    rig.config.ledger_directories.push("/data/ledgers-2".into());
    rig.config.index_directories.push("/data/index-2".into());
    rig.disk.mount("/fast");
    rig
}

#[tokio::test(start_paused = true)]
async fn two_journals_with_one_stalled_flush_survive_a_power_cut_at_each_step() {
    for stalled in [LEDGERS, INDEX, JOURNAL] {
        for step in 0.. {
            println!("{stalled} stalled, power cut after {step} operations");
            let mut trial = Trial::start(doubled(step)).await;
            let ledgers =
                [trial.open(1500).await, trial.open(1500).await, trial.open(200).await, trial.open(200).await];
            settle().await;
            let before = trial.rig.disk.counts().operations;
            trial.rig.disk.cut_power_after(step);
            for round in 0..7 {
                if round == 2 {
                    trial.rig.disk.stall(stalled);
                }
                trial.add(&ledgers, 2).await;
            }
            trial.fence(ledgers[3]).await;
            trial.delete(ledgers[0]).await;
            trial.delete(ledgers[1]).await;
            collect(&trial.rig).await;
            let finished = trial.rig.disk.counts().operations < before + step;
            trial.reboot().await;
            if finished {
                // The journal that is not held up has gone on.
                assert_eq!(trial.model[&ledgers[2]].acknowledged.max(trial.model[&ledgers[3]].acknowledged), 14);
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn checkpoints_and_collection_survive_a_power_cut_at_each_step() {
    for step in 0.. {
        println!("power cut after {step} operations");
        let mut trial = Trial::start(doubled(step)).await;
        let ledgers = [trial.open(3000).await, trial.open(3000).await, trial.open(200).await, trial.open(200).await];
        let before = trial.rig.disk.counts().operations;
        trial.rig.disk.cut_power_after(step);
        for _ in 0..5 {
            trial.add(&ledgers, 2).await;
        }
        trial.delete(ledgers[0]).await;
        trial.delete(ledgers[1]).await;
        collect(&trial.rig).await;
        let finished = trial.rig.disk.counts().operations < before + step;
        trial.reboot().await;
        trial.finish().await;
        if finished {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn splitting_a_file_by_ledger_survives_a_power_cut_at_each_step() {
    let mut before = Trial::start(Rig::new(1)).await;
    let ledgers = [before.open(9000).await, before.open(9000).await, before.open(100).await];
    before.add(&ledgers, 4).await;
    settle().await;
    before.rig.stop().await;
    before.rig.config.file_per_ledger = true;
    for step in 0.. {
        println!("power cut after {step} operations");
        let mut rig = before.rig.duplicate(step);
        rig.try_start().await.unwrap();
        rig.disk.cut_power_after(step);
        settle().await;
        let finished = rig.files("log").len() == ledgers.len() && rig.files("index").len() == ledgers.len();
        // Whatever the cut has left must also do for a bookie that splits no more.
        rig.config.file_per_ledger = false;
        let mut peer = rig.reboot().await;
        for ledger in ledgers {
            peer.check(ledger, 0..4, before.model[&ledger].bytes).await;
        }
        if finished && rig.files("log").len() == ledgers.len() {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_relies_on_no_name_that_a_process_killed_at_any_step_left_unsynced() {
    for step in 0.. {
        println!("killed after {step} operations");
        let mut trial = Trial::start(Rig::new(step)).await;
        let (id, ledger) = (trial.rig.id(), trial.open(200).await);
        for _ in 0..20 {
            trial.add(&[ledger], 1).await;
        }
        // The padded files are merged into a directory that holds none of them.
        settle().await;
        trial.rig.config.ledger_directories.insert(0, "/a".into());
        trial.rig.config.ledger_directories.insert(0, "/b".into());
        trial.rig.start().await;
        let before = trial.rig.disk.counts().operations;
        trial.rig.disk.kill_after(step);
        collect(&trial.rig).await;
        let finished = trial.rig.disk.counts().operations < before + step;
        trial.rig.disk.heal();
        assert_eq!(trial.rig.try_start().await.unwrap(), id);
        for seed in 0..6 {
            let mut rig = trial.rig.duplicate(seed);
            rig.cut_power();
            rig.start().await.check(ledger, 0..20, 200).await;
        }
        if finished {
            break;
        }
    }
}

async fn random_trial(seed: u64) -> Trial {
    println!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let mut rig = if random.bool() { doubled(seed) } else { Rig::new(seed) };
    rig.config.flush_interval = Duration::from_millis(random.u64(20..2000));
    rig.config.index_cache_bytes = random.usize(..40_000);
    rig.config.file_entries = random.usize(5..200);
    let mut trial = Trial::start(rig).await;
    for _ in 0..8 {
        trial.rig.config.file_per_ledger = random.u8(..3) == 0;
        trial.rig.disk.vacate("/");
        if random.u8(..3) == 0 {
            // Above the warning threshold, and far from full.
            trial.rig.disk.fill("/", trial.rig.disk.free_bytes("/") / 100 * 8);
        }
        let (crash, after) = (random.u8(..4), random.u64(..250));
        match crash {
            0 => {}
            1 => trial.rig.disk.kill_after(after),
            _ => trial.rig.disk.cut_power_after(after),
        }
        for _ in 0..25 {
            let mut writable = trial.ledgers(|promised| !promised.deleted && !promised.fence_sent);
            random.shuffle(&mut writable);
            match (random.u8(..20), random.choice(trial.ledgers(|promised| !promised.deleted))) {
                (0..=2, _) | (_, None) => drop(trial.open([0, 100, 1000, 5000][random.usize(..4)]).await),
                (3..=4, Some(ledger)) => trial.delete(ledger).await,
                (5, Some(ledger)) => trial.fence(ledger).await,
                (6..=7, _) => sleep(Duration::from_millis(random.u64(..1000))).await,
                _ => trial.add(&writable[..writable.len().min(3)], random.u32(1..4)).await,
            }
        }
        if crash == 0 {
            // These reads race with checkpoints and collection.
            trial.verify().await;
        }
        if crash <= 1 {
            trial.rig.disk.heal();
            let id = trial.rig.id();
            trial.peer = trial.rig.start().await;
            assert_eq!(trial.rig.id(), id);
            trial.verify().await;
        }
        if random.bool() {
            // The power goes again during recovery.
            let id = trial.rig.id();
            trial.rig.cut_power();
            trial.rig.disk.cut_power_after(random.u64(..20));
            let _ = trial.rig.try_start().await;
            trial.rig.disk.heal();
            assert_eq!(trial.rig.try_start().await.unwrap(), id);
        }
        trial.reboot().await;
    }
    trial.finish().await;
    trial
}

/// `DAYBOOK_TEST_SEEDS` asks for more than the usual few.
#[tokio::test(start_paused = true)]
async fn random_work_with_random_power_cuts_keeps_every_promise() {
    let seeds = std::env::var("DAYBOOK_TEST_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        random_trial(seed).await;
    }
}

#[test]
fn one_seed_gives_one_history() {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let Trial { trace, rig, .. } = runtime.block_on(random_trial(7));
        (trace, rig.disk.counts(), rig.snapshot())
    };
    assert!(run() == run());
}
