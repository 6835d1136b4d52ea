//! Scheduled backups of the metadata, into a claim that is the user's and is never changed.
//!
//! - A restore waits for the bookies that its backup names. So besides those of the schedule, one is taken promptly
//!   whenever the pool has come to consist of other bookies, and that includes a new cluster's first.
//! - None is taken while the metadata is lost, so that a restore has the claim to itself.

pub(super) mod job;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::json;

use self::job::{Run, Task};
use super::{observed, recovery};
use crate::control::{Context, Defaults, Finding, Reason, Verdict};
use crate::resources::{Bookie, EtcdBackup};
use crate::workload::{Change, Component, Group, stateful_set, typed};

/// An older backup restores as many records as a newer one, so these are only against a damaged file.
const FILES_KEPT: usize = 48;

#[derive(Clone, Default)]
pub(super) struct Observed {
    pub(super) cron_job: Option<Arc<CronJob>>,
    /// Those of restores too.
    pub(super) runs: Vec<Run>,
    pub(super) lacks_claim: bool,
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) changes: Vec<Change>,
    pub(super) last: Option<Time>,
    refusal: Option<Finding>,
    trouble: Option<Finding>,
}

impl Observed {
    pub(super) fn read(context: &Context, bookie: &Bookie) -> Self {
        let group = Group::of(bookie, Component::Backup);
        let cron_job = group.child(&context.cron_jobs, &group.name());
        Self { cron_job, runs: Run::all(context, bookie), lacks_claim: false }
    }
}

/// The claim has no label of ours, so it is in no cache. In doubt it is taken to be there, and a Job finds out.
pub(super) async fn lacks_claim(context: &Context, bookie: &Bookie) -> bool {
    let Some(backup) = &bookie.spec.etcd.backup else { return false };
    let claims = context.claims.api(&bookie.namespace().expect("a Bookie is namespaced"));
    let claim = claims.get_opt(&backup.claim_name).await;
    claim.is_ok_and(|claim| claim.is_none_or(|claim| claim.metadata.deletion_timestamp.is_some()))
}

pub(super) fn missing_claim(backup: &EtcdBackup) -> String {
    format!("There is no claim {} for backups. Create it, or change spec.etcd.backup.claimName.", backup.claim_name)
}

pub(super) fn plan(bookie: &Bookie, defaults: &Defaults, observed: &observed::Observed, is_lost: bool) -> Plan {
    let Observed { cron_job, runs, lacks_claim } = &observed.backup;
    let runs: Vec<_> = runs.iter().filter(|run| run.is(Task::ScheduledBackup) || run.is(Task::PromptBackup)).collect();
    let delete = |run: &&Run| Change::DeleteJob(run.job.clone());
    let Some(backup) = &bookie.spec.etcd.backup else {
        let changes = cron_job.iter().cloned().map(Change::DeleteCronJob).chain(runs.iter().map(delete)).collect();
        return Plan { changes, ..Plan::default() };
    };
    let before = bookie.status.as_ref().and_then(|status| status.facts.last_backup.as_ref());
    let scheduled = cron_job.as_ref().and_then(|it| it.status.as_ref()?.last_successful_time.as_ref());
    let last = runs.iter().filter_map(|run| run.succeeded()).chain(before).chain(scheduled).max().cloned();
    let template =
        |task| job::template(bookie, defaults, task, vec![format!("--keep={FILES_KEPT}"), job::FOLDER.into()]);
    let (scheduled, prompt) = match (template(Task::ScheduledBackup), template(Task::PromptBackup)) {
        (Ok(scheduled), Ok(prompt)) => (scheduled, prompt),
        (Err(why), _) | (_, Err(why)) => {
            return Plan { last, refusal: Some(Finding::new(Reason::InvalidSpec, why)), ..Plan::default() };
        }
    };

    let group = Group::of(bookie, Component::Backup);
    let is_suspended = is_lost || *lacks_claim || recovery::cluster_id(observed).is_none();
    let mut changes = vec![Change::ApplyCronJob(Arc::new(typed(json!({
        "metadata": group.metadata(group.name()),
        "spec": {
            "schedule": backup.schedule,
            "suspend": is_suspended,
            // A Job never gives up, so one that is stuck would otherwise hold up all later ones.
            "concurrencyPolicy": "Replace",
            "successfulJobsHistoryLimit": 1,
            "jobTemplate": scheduled,
        },
    }))))];
    if is_suspended {
        // A pod that has ended holds back its claim's deletion too.
        changes.extend(runs.iter().filter(|run| *lacks_claim || run.succeeded().is_none()).map(delete));
    } else if let Some(bookies) = settled_bookies(observed) {
        let digest = job::digest((json!(prompt).to_string(), bookies, recovery::last_restored(&observed.recovery)));
        let wanted = job::named(bookie, format!("{}-{digest}", group.name()), prompt);
        changes.extend(only_prompt_backup(wanted, &runs));
    }
    let unanswered = runs.iter().filter(|run| run.job.creation_timestamp() >= last);
    let trouble = match unanswered.filter_map(|run| run.trouble(observed.bookies.now)).next_back() {
        _ if *lacks_claim => Some(missing_claim(backup)),
        trouble => trouble.map(|why| format!("The metadata is not being backed up. {why}")),
    };
    Plan { changes, last, refusal: None, trouble: trouble.map(|why| Finding::new(Reason::BackupFailing, why)) }
}

/// The Job stays when it is done, as the sign that it need not be made again.
fn only_prompt_backup(wanted: Arc<Job>, runs: &[&Run]) -> Vec<Change> {
    let jobs = runs.iter().filter(|run| run.is(Task::PromptBackup)).map(|run| run.job.clone());
    let (same, others): (Vec<_>, Vec<_>) = jobs.partition(|job| job.metadata.name == wanted.metadata.name);
    others.into_iter().map(Change::DeleteJob).chain(same.is_empty().then_some(Change::CreateJob(wanted))).collect()
}

/// Their ids, if every pod answers and the metadata names no other bookie that a restore would wait for.
fn settled_bookies(observed: &observed::Observed) -> Option<BTreeSet<&String>> {
    let pods: i32 = observed.bookies.sets.iter().map(|set| stateful_set::replicas(set)).sum();
    let ids = observed.answers.values().map(|answer| {
        let (bookie, pool) = answer.as_ref().and_then(|bookie| Some((bookie, bookie.pool.as_ref()?)))?;
        pool.audit.as_ref()?.away.is_empty().then_some(&bookie.id)
    });
    ids.collect::<Option<BTreeSet<_>>>().filter(|ids| pods > 0 && ids.len() == pods as usize)
}

impl Plan {
    /// Whatever else is amiss comes first.
    pub(super) fn amend(&self, verdict: Verdict) -> Verdict {
        let degraded = verdict.degraded.or(self.trouble.clone().filter(|_| verdict.serving));
        Verdict { stalled: verdict.stalled.or(self.refusal.clone()), degraded, ..verdict }
    }
}
