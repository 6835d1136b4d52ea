//! Runs of faults that lead to corners which single ones reach too seldom. Chance fills in the details.

use daybook_ledger::record::State;

use super::{Aim, Chaos, Fault};
use crate::random::actions::{Action, Node};
use crate::random::ambush::Moment;
use crate::random::shape::{BROKERS, pick};
use crate::rig::Path;

#[derive(Clone, Copy, Debug)]
enum Plot {
    LoneTail,
    RivalRecoveries,
    SecondThoughts,
}

impl Chaos {
    pub(super) async fn plot(&mut self) {
        let plot = pick(&mut self.random, [Plot::LoneTail, Plot::RivalRecoveries, Plot::SecondThoughts]);
        let scene = self.ambush(Moment::Adding, None).await;
        let aim = self.aim(scene.as_ref());
        let Some(members) = self.members(aim) else { return };
        self.tell(format!("plots: {plot:?}"));
        match plot {
            Plot::LoneTail => self.lone_tail(aim, &members).await,
            Plot::RivalRecoveries => self.rival_recoveries(aim, &members).await,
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
