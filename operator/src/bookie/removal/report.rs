//! What to tell a person of a removal or a replacement. Of each kind of finding, the first stands.

use daybook_admin::{Bookie as Entry, Obstacle, Retirement, Tally};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::place::{ID_ANNOTATION, Place};
use super::shares;
use crate::control::{Finding, Reason, Verdict};
use crate::resources::{Bookie, REPLACE_ANNOTATION};
use crate::workload::member::State;

/// The auditor needs a moment to notice a new bookie, and writers half a minute to roll off a draining one.
const OBSTACLE_GRACE: SignedDuration = SignedDuration::from_secs(15);
const OPEN_LEDGER_GRACE: SignedDuration = SignedDuration::from_secs(90);
const MAX_PARTITIONS_NAMED: usize = 5;
const MAX_QUOTED_BYTES: usize = 100;

pub(super) struct Report<'a> {
    bookie: &'a Bookie,
    now: Timestamp,
    pub(super) verdict: Verdict,
}

pub(in crate::bookie) fn replace_command(bookie: &Bookie, id: &str) -> String {
    let (namespace, name) = (bookie.namespace().unwrap_or_default(), bookie.name_any());
    format!("kubectl annotate dbookie {name} -n {namespace} --overwrite {REPLACE_ANNOTATION}={id}")
}

impl<'a> Report<'a> {
    pub(super) fn new(bookie: &'a Bookie, now: Timestamp) -> Self {
        Self { bookie, now, verdict: Verdict::default() }
    }

    pub(super) fn under_way(&mut self, message: String) {
        self.verdict.reconciling.get_or_insert(Finding::new(Reason::Draining, message));
    }

    fn stall(&mut self, reason: Reason, message: String) {
        self.verdict.stalled.get_or_insert(Finding::new(reason, message));
    }

    /// Only a person can tell a node that is lost from one that is slow to come back.
    pub(super) fn if_lost(&mut self, place: &Place) {
        let (Some(id), pod) = (place.id(), &place.name) else { return };
        let (reason, cause) = match (&place.trouble, place.node()) {
            (Some(trouble), _) if trouble.reason == Reason::Unschedulable => (trouble.reason, trouble.message.clone()),
            (_, Some(node)) if place.is_node_silent || place.is_down() && place.state() == State::Stopping => {
                (Reason::VolumeLost, format!("Node {node}, which has pod {pod}, does not answer. Bring it back."))
            }
            _ => return,
        };
        let command = replace_command(self.bookie, id);
        self.stall(reason, format!("{cause} If the pod's volumes are gone for good, run: {command}"));
    }

    pub(super) fn if_claims_are_deleted(&mut self, place: &Place, entry: &Entry) {
        let Some(claim) = place.claim_being_deleted().filter(|_| place.state() == State::Ready) else { return };
        let (pod, command) = (&place.name, replace_command(self.bookie, &entry.id));
        let message = format!("Claim {claim} is deleted, and goes when pod {pod} stops. Drain it first: {command}");
        self.stall(Reason::VolumeLost, message);
    }

    /// For a place that is to be emptied, and whose id is not known, or not to the pool.
    pub(super) fn unknown(&mut self, place: &Place, has_roster: bool) {
        let pod = &place.name;
        let by_hand = format!("If they hold nothing that you need, delete its claims and then pod {pod}");
        match place.id() {
            None if place.pod.is_none() && place.claims.is_empty() => {}
            None if !place.may_hold_records() => self.deleting_claims(place),
            None if place.claims.is_empty() && place.answer.is_some() => {
                let step = "Give them the daybook.dev labels that the pod has";
                self.stall(Reason::Conflict, format!("The claims of pod {pod} have lost their labels. {step}."));
            }
            None if place.is_down() => {
                let cause = format!("Pod {pod} is to be removed, but has never said which bookie is on its volumes");
                self.stall(Reason::Draining, format!("{cause}. See kubectl describe pod {pod}. {by_hand}."));
            }
            Some(id) if has_roster && place.is_down() => {
                let cause = format!("The volumes of pod {pod} have bookie {id}, which this pool does not know");
                self.stall(Reason::Draining, format!("{cause}. {by_hand}."));
            }
            None => self.under_way(format!("Waiting for pod {pod} to say which bookie it is, so as to drain it.")),
            Some(_) => self.under_way(format!("Pod {pod} waits until etcd is settled, and a bookie audits the pool.")),
        }
    }

    pub(super) fn names_nothing(&mut self, value: &str) {
        let (value, name) = (&value[..value.floor_char_boundary(MAX_QUOTED_BYTES)], self.bookie.name_any());
        let step = format!("Give the id in the annotation {ID_ANNOTATION} of a claim, or a name such as {name}-etcd-0");
        let cause = format!("The annotation {REPLACE_ANNOTATION} is {value:?}, which is no bookie of this pool");
        self.stall(Reason::InvalidSpec, format!("{cause}. {step}, or remove it."));
    }

    pub(super) fn awaits_newcomer(&mut self, place: &Place, newcomer: &Place) {
        let (pod, new) = (&place.name, &newcomer.name);
        self.under_way(format!("Pod {pod} is drained once pod {new} is there to take its copies."));
        let is_spare = !newcomer.is_within(&shares::of_spec(self.bookie));
        if let Some(Finding { reason, message }) = newcomer.trouble.as_ref().filter(|_| is_spare) {
            let step =
                format!("To go without, with a copy fewer for a while, cordon the node of {pod} and delete that pod");
            self.stall(*reason, format!("{message} It is a spare, to take the copies in pod {pod}. {step}."));
        }
    }

    /// An obstacle is to be expected unless `is_calm`, which is while no pod starts or stops.
    pub(super) fn draining(&mut self, place: &Place, entry: &Entry, is_calm: bool) {
        let (pod, id) = (&place.name, &entry.id);
        self.under_way(format!("Moving the copies of bookie {id}, in pod {pod}, to other bookies."));
        let has_lasted = |obstacle| {
            let grace = if obstacle == Obstacle::Open { OPEN_LEDGER_GRACE } else { OBSTACLE_GRACE };
            place.draining_since().is_none_or(|since| self.now.duration_since(since) > grace)
        };
        // An open ledger is as a rule the result of another obstacle.
        let lasting = entry.blocked_by.iter().filter(|it| is_calm && has_lasted(it.reason));
        let Some(blocker) = lasting.min_by_key(|it| it.reason == Obstacle::Open) else { return };
        let cause = obstacle(blocker.reason, &blocker.tally);
        self.stall(Reason::Draining, format!("The drain of bookie {id}, in pod {pod}, cannot finish: {cause}."));
    }

    pub(super) fn retired(&mut self, place: &Place, entry: &Entry) {
        let (pod, command) = (&place.name, replace_command(self.bookie, &entry.id));
        self.under_way(format!("The bookie in pod {pod} was retired. Waiting for it to restart under a new id."));
        if place.is_down() {
            let cause = format!("Pod {pod} is to be removed, but was retired without a drain");
            self.stall(Reason::VolumeLost, format!("{cause}. To give up its volumes, run: {command}"));
        }
    }

    pub(super) fn deleting_claims(&mut self, place: &Place) {
        self.under_way(format!("Deleting the claims of pod {}. If that lasts, see their finalizers.", place.name));
    }

    pub(super) fn has_last_copies(&mut self, stake: &Retirement) {
        let examples = stake.last_copy_examples.iter().take(MAX_PARTITIONS_NAMED).cloned().collect();
        let (id, partitions) = (&stake.bookie.id, Tally { ledgers: 0, partitions: stake.last_copies as u64, examples });
        let cause = format!("Bookie {id} does not answer, and may have the last copy of records in {partitions}");
        let step = format!("Bring it back, or accept the loss with daybook cluster retire {id} in a broker's pod");
        self.stall(Reason::VolumeLost, format!("{cause}. {step}."));
    }

    pub(super) fn another_is_away(&mut self, entry: &Entry, other: &Entry) {
        let (id, other) = (&entry.id, &other.id);
        self.under_way(format!(
            "Bookie {id} is retired once bookie {other} is back, or lostBookieRecoveryDelay is over."
        ));
    }

    pub(super) fn stranger(&mut self, place: &Place, stranger: &Entry, places: &[Place]) {
        let (pod, id) = (&place.name, &stranger.id);
        let cause = format!("The volumes of pod {pod} are kept, since no pod says that it is bookie {id}");
        self.under_way(format!("{cause}."));
        if !stranger.connected && places.iter().all(|it| it.answer.is_some() || it.is_down()) {
            let step = format!("If that one is gone for good, run daybook cluster retire {id} in a broker's pod");
            self.stall(Reason::VolumeLost, format!("{cause}. {step}."));
        }
    }
}

fn obstacle(obstacle: Obstacle, partitions: &Tally) -> String {
    match obstacle {
        Obstacle::NoTarget => format!(
            "no other bookie can take its copies of {partitions}. Lower the replication factor of those topics, free \
             some space, or raise spec.replicas"
        ),
        Obstacle::Open => format!(
            "{partitions} still write to it. See that they have leaders, and no more copies than there will be bookies"
        ),
        Obstacle::HolderAway => {
            format!(
                "a bookie with copies of {partitions} does not answer. Bring it back, or set {REPLACE_ANNOTATION} to its id"
            )
        }
        Obstacle::Unreadable => format!(
            "no bookie that is up has a whole copy of {partitions}. Bring back those that are away, or delete those topics"
        ),
        Obstacle::Other => format!("it is held up by {partitions}. Run daybook status in a broker's pod"),
    }
}
