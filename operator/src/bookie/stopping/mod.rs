//! Whether the bookies can do without one of them for a while. A roll and a node drain both wait for that.
//!
//! A drain may pick any pod, so the pool consents only when every bookie may stop.

#[cfg(test)]
pub(super) mod tests;

use std::collections::{BTreeMap, BTreeSet};

use daybook_admin::{Hazard, Stop};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::health::Answers;
use super::observed::{Observed, bookie_in};
use crate::control::Context;
use crate::workload::{self, Group, Objection, Roll, is_caught_up};

/// Any bookie answers for all. A second is asked in case the first has just died.
const MAX_BOOKIES_ASKED: usize = 2;

#[derive(Clone, Debug, Default)]
pub(super) enum Stops {
    #[default]
    NotAsked,
    /// The pod that was asked last, and what went wrong.
    Unknown(String, String),
    /// By the UID of each pod that was Ready before the question was put, so that no answer is older than a restart.
    /// `None` for one whose bookie is not known.
    Known(BTreeMap<String, Option<Stop>>),
}

pub(super) async fn ask(context: &Context, group: &Group, answers: &Answers) -> Stops {
    let bookies = workload::Observed::read(context, group).await;
    if !bookies.are_all_ready() || is_at_rest(&bookies, answers) {
        return Stops::NotAsked;
    }
    let status = |pod: &Pod| answers.get(&pod.name_any())?.as_ref();
    let mut pods: Vec<_> = bookies.live_pods().collect();
    // A new pod may run a bad build.
    pods.sort_by_key(|pod| (status(pod).is_none(), !is_caught_up(pod)));
    let mut outcome = Stops::NotAsked;
    for pod in pods.iter().take(MAX_BOOKIES_ASKED) {
        let Some(server) = bookie_in(context, group, pod) else { continue };
        match server.stops().await {
            Ok(stops) => {
                let has_broker = !context.brokers_on(&group.namespace, group.resource_name()).is_empty();
                let stop = |pod: &Pod| stops.of(&status(pod)?.id).cloned();
                let stop = |pod: &Pod| stop(pod).map(|stop| if has_broker { stop } else { without_writers(stop) });
                return Stops::Known(pods.iter().filter_map(|pod| Some((pod.uid()?, stop(pod)))).collect());
            }
            Err(error) => outcome = Stops::Unknown(pod.name_any(), error.to_string()),
        }
    }
    outcome
}

/// Only a broker can put an open ledger right, and with none, no write is at stake.
fn without_writers(mut stop: Stop) -> Stop {
    stop.blocked_by.retain(|risk| risk.reason != Hazard::Open);
    Stop { may_stop: stop.blocked_by.is_empty(), ..stop }
}

/// The question costs a read of every ledger's record. While no pod is due or new, the auditor's word will do.
fn is_at_rest(bookies: &workload::Observed, answers: &Answers) -> bool {
    let mut audits = answers.values().map(|answer| answer.as_ref()?.pool.as_ref()?.audit.as_ref());
    let is_whole = audits.all(|audit| audit.is_some_and(|audit| audit.under_replicated == 0));
    // The auditor leaves out open ledgers, which a full bookie can leave short.
    let are_all_writable = answers.values().flatten().all(|bookie| bookie.writable);
    is_whole && are_all_writable && bookies.is_undisturbed() && bookies.are_all_current()
}

/// Tells the roll what the bookies have said.
pub(super) fn heed(roll: &mut Roll, observed: &Observed) {
    let pods: BTreeMap<_, _> = observed.bookies.live_pods().map(|pod| (pod.name_any(), pod)).collect();
    let unasked = || Objection::new("Asking the bookies whether one of them may stop.");
    let known = match &observed.stops {
        Stops::Known(known) => known,
        Stops::NotAsked if is_at_rest(&observed.bookies, &observed.answers) => return,
        Stops::NotAsked => return roll.object(unasked()),
        Stops::Unknown(pod, why) => {
            let message = format!("Pod {pod} cannot tell whether a bookie may stop: {}.", why.trim_end_matches('.'));
            // An only bookie has nobody else to speak for it.
            let but = pods.keys().filter(|_| pods.len() == 1).cloned().collect();
            return roll.object(Objection { needs_a_person: true, but, ..Objection::new(message) });
        }
    };
    let said = pods.iter().map(|(name, pod)| Some((name, known.get(pod.metadata.uid.as_ref()?)?.as_ref())));
    let Some(said) = said.collect::<Option<Vec<_>>>() else { return roll.object(unasked()) };
    let but: BTreeSet<_> =
        said.iter().filter(|(_, stop)| stop.is_none_or(|it| it.may_stop)).map(|(pod, _)| pod.to_string()).collect();
    let objections = said.iter().filter_map(|(pod, stop)| objection(pod, *stop));
    if let Some(objection) = objections.min_by_key(|it| !it.needs_a_person) {
        roll.object(Objection { but, ..objection });
    }
    roll.warnings = said.iter().filter_map(|(pod, stop)| Some((pod.to_string(), warning(pod, (*stop)?)?))).collect();
}

fn objection(pod: &str, stop: Option<&Stop>) -> Option<Objection> {
    let lasting = |message: String| Some(Objection { needs_a_person: true, ..Objection::new(message) });
    let Some(stop) = stop else {
        return lasting(format!("Waiting for pod {pod} to join the pool. If that lasts, see kubectl logs {pod}."));
    };
    // What passes by itself changes by the second, and each new text is a write. So those name no partition.
    let until = match stop.blocked_by.first() {
        _ if stop.may_stop => return None,
        Some(risk) if !risk.reason.passes_unaided() => return lasting(format!("Pod {pod} may not stop: {risk}.")),
        Some(risk) if risk.reason == Hazard::Open => "the brokers write to all copies again",
        _ => "the missing copies are back",
    };
    Some(Objection::new(format!("Waiting until {until}. If that lasts, run daybook status in a broker's pod.")))
}

fn warning(pod: &str, stop: &Stop) -> Option<String> {
    let risks = stop.warnings.iter().map(ToString::to_string).reduce(|all, one| format!("{all}. Also, {one}"))?;
    Some(format!("Pod {pod} restarts, though {risks}."))
}
