//! Runs of faults that lead to corners which single ones reach too seldom. Chance fills in the details.

use daybook_ledger::record::State;

use super::{Aim, Chaos, Fault};
use crate::random::actions::{Action, Node};
use crate::random::ambush::Moment;
use crate::random::shape::{BROKERS, pick};
use crate::rig::{Mishap, Path};

#[derive(Clone, Copy, Debug)]
enum Plot {
    LoneTail,
    RivalRecoveries,
    UnheardRoll,
    SecondThoughts,
    SecondWound,
}

const PLOTS: [Plot; 7] = [
    Plot::LoneTail,
    Plot::LoneTail,
    Plot::RivalRecoveries,
    Plot::RivalRecoveries,
    Plot::UnheardRoll,
    Plot::SecondThoughts,
    Plot::SecondWound,
];
/// How many strikes at repair a second wound waits through, for the first to heal.
const CONVALESCENCE: usize = 15;

impl Chaos {
    pub(super) async fn plot(&mut self) {
        let plot = pick(&mut self.random, PLOTS);
        let scene = self.ambush(Moment::Adding, None).await;
        let aim = self.aim(scene.as_ref());
        let Some(members) = self.members(aim) else { return };
        self.tell(format!("plots: {plot:?}"));
        match plot {
            Plot::LoneTail => self.lone_tail(aim, &members).await,
            Plot::RivalRecoveries => self.rival_recoveries(aim, &members).await,
            Plot::UnheardRoll => self.unheard_roll(aim).await,
            Plot::SecondWound => self.second_wound(aim, &members).await,
            Plot::SecondThoughts => self.second_thoughts(aim).await,
        }
    }

    /// The writer's last entries reach only one member, where they may rot, and the writer dies.
    async fn lone_tail(&mut self, aim: Aim, members: &[usize]) {
        let broker = self.cluster.places[aim.place].owner;
        self.sever(broker, &members[1..], Path::Cut).await;
        self.wait(150..900).await;
        if self.random.u8(..3) != 0 && self.rot(members[0], aim.ledger).is_some() {
            self.tell("faults: Rot".into());
        }
        self.inflict(Fault::BrokerCrash, Aim { broker, ..aim }).await;
    }

    /// The writer and two successors each reach other members, and the first successor is overtaken halfway.
    async fn rival_recoveries(&mut self, aim: Aim, members: &[usize]) {
        let writer = self.cluster.places[aim.place].owner;
        let [first, second] = [1, 2].map(|step| (writer + step) % BROKERS);
        let (few, rest) = members.split_at(self.random.usize(..members.len()).max(1));
        self.sever(writer, few, Path::Held).await;
        self.wait(0..300).await;
        let unheard = pick(&mut self.random, [few, few, rest]);
        self.sever(first, unheard, Path::Cut).await;
        // Those that are away are given up on at once, and a spare is called in.
        if self.random.bool() {
            self.inflict(Fault::BookieCrash, Aim { bookie: unheard.first().copied().unwrap_or(members[0]), ..aim })
                .await;
        }
        let moment = pick(&mut self.random, [Moment::Fenced, Moment::Filling, Moment::Filling]);
        self.ambush(moment, Some((Fault::Takeover, Aim { successor: first, ..aim }))).await;

        let all: Vec<_> = (0..self.cluster.bookies.len()).collect();
        self.sever(first, &all, Path::Held).await;
        if self.random.bool() {
            self.sever(second, rest, Path::Cut).await;
        } else {
            for &bookie in rest {
                self.inflict(Fault::BookieCrash, Aim { bookie, ..aim }).await;
            }
        }
        self.inflict(Fault::Takeover, Aim { successor: second, ..aim }).await;
    }

    /// A roll lands, and its writer has yet to find that out when the log moves on.
    async fn unheard_roll(&mut self, aim: Aim) {
        let Some(scene) = self.ambush(Moment::Rolling, Some((Fault::OtherCopies, aim))).await else { return };
        let Some(writer) = scene.node.as_ref().and_then(|name| self.cluster.node(name)) else { return };
        let retries = std::iter::repeat_n(Mishap::RequestLost, self.random.usize(10..40));
        self.cluster.act(Action::Mishaps(writer, [Mishap::AnswerLost].into_iter().chain(retries).collect())).await;
        self.wait(5..200).await;
        let aim = self.aim(Some(&scene));
        self.inflict(Fault::Takeover, aim).await;
    }

    /// Copies are given up, and wanted again before a holder has heard of it.
    async fn second_thoughts(&mut self, Aim { place, bookie, .. }: Aim) {
        let (shape, away) = (self.cluster.shape, |away| Action::StoreAway(Node::Bookie(bookie), away));
        let minimum = shape.minimum_copies;
        self.cluster.act(away(true)).await;
        self.cluster.act(Action::SetCopies { place, copies: minimum, minimum }).await;
        self.cluster
            .schedule(self.random.u64(500..1500), Action::SetCopies { place, copies: shape.most_copies, minimum });
        self.cluster.schedule(self.random.u64(1000..3000), away(false));
    }

    /// One member is wounded, its repair is harried, and another is wounded as soon as the copies can bear it.
    async fn second_wound(&mut self, aim: Aim, members: &[usize]) {
        let [first, second, ..] = *members else { return };
        let mut harm = || pick(&mut self.random, [Fault::Wipe, Fault::Rot, Fault::Retirement]);
        let harms = [harm(), harm()];
        if !self.inflict(harms[0], Aim { bookie: first, ..aim }).await {
            return;
        }
        for _ in 0..CONVALESCENCE {
            if self.inflict(harms[1], Aim { bookie: second, ..aim }).await {
                return;
            }
            let moment = pick(&mut self.random, [Moment::Repairing, Moment::Reporting]);
            if let Some(scene) = self.ambush(moment, None).await {
                self.burst(Some(&scene)).await;
                self.wait(0..1000).await;
            }
        }
    }

    /// For a while.
    async fn sever(&mut self, broker: usize, bookies: &[usize], path: Path) {
        let (from, lasting) = (Node::Broker(broker), self.random.u64(500..2500));
        for to in bookies.iter().copied().map(Node::Bookie) {
            self.cluster.act(Action::Route { from, to, path }).await;
            self.cluster.schedule(lasting, Action::Route { from, to, path: Path::Clear });
        }
    }

    /// The machines of the ledger's members, if it is open.
    fn members(&self, aim: Aim) -> Option<Vec<usize>> {
        let truth = &self.cluster.watch.lock().truth;
        let record = Some(&truth.story(aim.ledger?).record).filter(|record| record.state == State::Open)?;
        let machine = |id| self.cluster.world.bookies.iter().position(|it| it.name == truth.registry[id].address);
        record.ensemble.iter().map(machine).collect()
    }
}
