//! From the annotation, the record and what has become of the metadata, to the next step of a restore.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::diagnosis::{Members, Metadata};
use super::record::{Record, Restore};
use super::request::Request;
use crate::bookie::backup::job::{self, Run, Task};
use crate::bookie::backup::missing_claim;
use crate::bookie::observed::Observed;
use crate::control::{Defaults, Finding, Reason, Verdict};
use crate::resources::{Bookie, RESTORE_ANNOTATION, RestoreFacts, RestoreStep};
use crate::workload::member::State;
use crate::workload::{Change, stateful_set, trouble};

/// How long a restore waits for bookies, before it fails so that the status can name them. It then tries again.
const PATIENCE: &str = "1m";

#[derive(Default)]
pub(in crate::bookie) struct Plan {
    pub(in crate::bookie) changes: Vec<Change>,
    pub(in crate::bookie) facts: Option<RestoreFacts>,
    /// Or not yet restored.
    pub(in crate::bookie) is_lost: bool,
    progress: Option<Finding>,
    stalled: Option<Finding>,
}

struct Planner<'a> {
    bookie: &'a Bookie,
    defaults: &'a Defaults,
    observed: &'a Observed,
    members: &'a Members,
    metadata: Metadata,
    plan: Plan,
}

pub(in crate::bookie) fn plan(bookie: &Bookie, defaults: &Defaults, observed: &Observed, members: &Members) -> Plan {
    let metadata = Metadata::of(observed, members);
    let stalled = metadata.finding(bookie);
    let plan = Plan { is_lost: stalled.is_some(), stalled, ..Plan::default() };
    let mut planner = Planner { bookie, defaults, observed, members, metadata, plan };
    let stored = observed.recovery.record.as_ref();
    let mut record = stored.cloned().unwrap_or_default();
    if !super::has_past(observed) {
        record.forget_the_cluster();
    } else {
        let told = observed.answers.values().flatten().next().map(|bookie| bookie.cluster_id.as_str());
        record.cluster_id = super::cluster_id(observed).or(told).map(String::from);
    }
    // An etcd that has yet to start for the first time has nothing to lose.
    let is_down = members.are_down && record.cluster_id.is_some();
    record.down_since = is_down.then(|| record.down_since.unwrap_or(observed.bookies.now));
    let request = bookie.annotations().get(RESTORE_ANNOTATION).filter(|value| !record.has_seen(value));
    let refusal = request.and_then(|value| planner.consider(value, &mut record).err());
    // Only a step that is seen to be recorded is taken.
    if let Some(restore) = stored.and_then(Record::under_way).filter(|it| record.restore.as_ref() == Some(it)) {
        record.restore = Some(planner.advance(restore));
    }
    let mut plan = planner.plan;
    if stored != Some(&record) {
        plan.changes.insert(0, record.put(bookie, observed.recovery.map.as_ref()));
    }
    if record.under_way().is_some() && plan.progress.is_none() {
        (plan.progress, plan.stalled) = (Some(Finding::new(Reason::Restoring, "Restoring the metadata.")), None);
    }
    plan.changes.extend(needless_jobs(bookie, observed, stored));
    plan.is_lost |= record.under_way().is_some();
    plan.stalled = refusal.or(plan.stalled);
    let restore = stored.and_then(|record| record.restore.as_ref());
    plan.facts = restore.map(|it| RestoreFacts { request: it.request.clone(), step: it.step });
    plan
}

/// The last restore's stay for their logs, if they succeeded. One that has not must not try again on a cluster that runs.
fn needless_jobs(bookie: &Bookie, observed: &Observed, stored: Option<&Record>) -> Vec<Change> {
    let is_needed = |run: &Run, task| {
        stored.is_some_and(|record| {
            record.restore.as_ref().is_some_and(|restore| run.job.name_any() == job_name(bookie, task, restore))
                && (record.under_way().is_some() || run.succeeded().is_some())
        })
    };
    let is_needless = |run: &&Run| [Task::Verify, Task::Restore].iter().any(|&it| run.is(it) && !is_needed(run, it));
    observed.backup.runs.iter().filter(is_needless).map(|run| Change::DeleteJob(run.job.clone())).collect()
}

fn job_name(bookie: &Bookie, task: Task, restore: &Restore) -> String {
    format!("{}-{}-{}", bookie.name_any(), task.name(), restore.number)
}

impl<'a> Planner<'a> {
    /// Takes up a new request, declines it, or leaves it until more is known.
    fn consider(&mut self, value: &str, record: &mut Record) -> Result<(), Finding> {
        let request = Request::parse(value).map_err(|why| Finding::new(Reason::InvalidSpec, why))?;
        let is_any_ready = self.observed.bookies.pods.values().any(|pod| State::of(pod) == State::Ready);
        let (step, from_backup) = match self.metadata {
            // With no record, it cannot be told from a request that was carried out long ago.
            _ if self.observed.recovery.record.is_none() || !super::has_past(self.observed) => {
                (RestoreStep::Declined, false)
            }
            Metadata::Whole => (RestoreStep::Declined, false),
            Metadata::Frozen(_) if request.file.is_none() => (RestoreStep::Stopping, false),
            Metadata::Frozen(_) | Metadata::Empty | Metadata::Gone(_) => (RestoreStep::Checking, true),
            // Bookies whose volumes were brought from elsewhere exit on an empty etcd, and so tell nothing.
            Metadata::Unknown if record.cluster_id.is_none() && !is_any_ready => (RestoreStep::Checking, true),
            Metadata::Foreign | Metadata::Unknown => {
                let message = format!("{RESTORE_ANNOTATION} waits until the metadata is known to be lost, or whole.");
                self.plan.progress = Some(Finding::new(Reason::Restoring, message));
                return Ok(());
            }
        };
        record.take_up(value, step, from_backup, self.observed.bookies.now.as_second());
        if step == RestoreStep::Stopping {
            record.restore = record.restore.take().map(|restore| self.stopping(restore));
        }
        Ok(())
    }

    /// Plans the step that it is at, and gives it as it is to be recorded.
    fn advance(&mut self, restore: &Restore) -> Restore {
        let at = |step| Restore { step, brokers: Vec::new(), ..restore.clone() };
        let run = self.run(Task::Restore, restore);
        if run.is_some_and(|run| run.succeeded().is_some()) {
            return at(RestoreStep::Done);
        }
        let (are_down, is_gone) = (self.members.are_down, matches!(self.metadata, Metadata::Gone(_)));
        let is_emptying = restore.step == RestoreStep::Emptying && self.members.lack_quorum;
        // etcd has come back by itself, or a person has restored it. A Job that runs may have just done so.
        if self.metadata == Metadata::Whole && !is_emptying && run.is_none_or(Run::is_between_tries) {
            return at(RestoreStep::Declined);
        }
        let next = match restore.step {
            RestoreStep::Checking => self.verify(restore).then(|| self.stopping(restore.clone())),
            RestoreStep::Stopping if !self.stop_brokers(restore) => None,
            RestoreStep::Stopping if restore.from_backup && is_gone => Some(at(RestoreStep::Emptying)),
            RestoreStep::Stopping if restore.from_backup && are_down => {
                self.report("Waiting until etcd has a quorum, or is known to have lost it.", None);
                None
            }
            RestoreStep::Emptying if is_emptying => {
                self.report("Making a new, empty etcd.", None);
                None
            }
            RestoreStep::Stopping | RestoreStep::Emptying => Some(at(RestoreStep::Restoring)),
            RestoreStep::Restoring => {
                self.restore(restore);
                // To be lost once more takes a new request.
                if is_gone {
                    self.plan.stalled = self.metadata.finding(self.bookie);
                }
                None
            }
            RestoreStep::Done | RestoreStep::Declined => None,
        };
        next.unwrap_or_else(|| restore.clone())
    }

    fn stopping(&self, restore: Restore) -> Restore {
        let brokers = self.observed.recovery.brokers.iter().filter_map(|pod| pod.uid()).collect();
        Restore { step: RestoreStep::Stopping, brokers, ..restore }
    }

    /// Says whether the backup has been found sound.
    fn verify(&mut self, restore: &Restore) -> bool {
        let next = "Nothing has been changed.";
        self.keep_running(Task::Verify, restore, "Checking the backup", next, |request| vec![backup_path(request)]);
        self.run(Task::Verify, restore).is_some_and(|run| run.succeeded().is_some())
    }

    /// Says whether they are gone. Their successors wait for the restore.
    fn stop_brokers(&mut self, restore: &Restore) -> bool {
        let is_old = |pod: &&Arc<Pod>| pod.uid().is_some_and(|uid| restore.brokers.contains(&uid));
        let old: Vec<_> = self.observed.recovery.brokers.iter().filter(is_old).collect();
        self.plan.changes.extend(old.iter().map(|&pod| Change::StopPod(pod.clone())));
        let mut stopping = old.iter().filter(|pod| State::of(pod) == State::Stopping);
        let stuck = stopping.find_map(|pod| trouble::of(pod, self.observed.bookies.now));
        self.report("Stopping the brokers.", stuck.map(|finding| finding.message));
        old.is_empty()
    }

    fn restore(&mut self, restore: &Restore) {
        let bookies = &self.observed.bookies;
        let places = bookies.sets.iter().map(|set| stateful_set::replicas(set) as usize).sum::<usize>();
        let running = self.observed.answers.values().flatten().count() + self.observed.recovery.excuses.len();
        let next = format!(
            "To do without a bookie, add give-up=ID to {RESTORE_ANNOTATION}. To lose the data that it lists, add \
             accept-loss=true."
        );
        if places == 0 {
            return self.report("Waiting for the bookies' StatefulSets.", None);
        }
        self.keep_running(Task::Restore, restore, "Restoring the metadata", &next, |request| {
            // A bookie that joined after the backup is in no list. An id that is given up may never have had a pod.
            let heard = running.max(places.saturating_sub(request.give_up.len()));
            let mut arguments = vec!["--yes".into(), format!("--bookies={heard}"), format!("--patience={PATIENCE}")];
            arguments.extend((!request.accepts_loss).then(|| "--refuse-loss".into()));
            arguments.extend(request.give_up.iter().map(|id| format!("--give-up={id}")));
            arguments.extend(restore.from_backup.then(|| backup_path(request)));
            arguments
        });
    }

    /// Makes the task's Job unless it is there, and reports on it. `next` follows its trouble.
    fn keep_running(
        &mut self,
        task: Task,
        restore: &Restore,
        doing: &str,
        next: &str,
        arguments: impl FnOnce(&Request) -> Vec<String>,
    ) {
        let name = job_name(self.bookie, task, restore);
        let wanted = match &self.bookie.spec.etcd.backup {
            None if restore.from_backup => {
                Err("There is no backup to restore. Name a claim that holds one in spec.etcd.backup.".into())
            }
            Some(backup) if restore.from_backup && self.observed.backup.lacks_claim => Err(missing_claim(backup)),
            _ => Request::parse(&restore.request)
                .and_then(|request| job::template(self.bookie, self.defaults, task, arguments(&request)))
                .map(|template| job::named(self.bookie, name.clone(), template)),
        };
        let run = self.run(task, restore);
        let mut trouble = run.and_then(|run| run.trouble(self.observed.bookies.now)).map(|why| format!("{why} {next}"));
        match (run, wanted) {
            (None, Ok(job)) => self.plan.changes.push(Change::CreateJob(job)),
            (None, Err(why)) => trouble = Some(why),
            // A Job cannot be edited, and what has changed may be the cure.
            (Some(run), Ok(job)) if trouble.is_some() && !run.is_like(&job) => {
                self.plan.changes.push(Change::DeleteJob(run.job.clone()));
            }
            (Some(_), _) => {}
        }
        self.report(&format!("{doing}, in Job {name}."), trouble);
    }

    fn run(&self, task: Task, restore: &Restore) -> Option<&'a Run> {
        let name = job_name(self.bookie, task, restore);
        self.observed.backup.runs.iter().find(|run| run.job.name_any() == name)
    }

    fn report(&mut self, progress: &str, trouble: Option<String>) {
        self.plan.progress = Some(Finding::new(Reason::Restoring, progress));
        self.plan.stalled = trouble.map(|why| Finding::new(Reason::MetadataLost, why));
    }
}

fn backup_path(request: &Request) -> String {
    request.file.as_ref().map_or_else(|| job::FOLDER.into(), |file| format!("{}/{file}", job::FOLDER))
}

impl Plan {
    /// Lost metadata explains why servers exit or are not Ready, so it goes before what those would say.
    pub(in crate::bookie) fn amend(&self, verdict: Verdict) -> Verdict {
        let is_apart = |finding: &Finding| {
            use Reason::{ImagePullFailed, InvalidSpec, PodRefused, Unschedulable};
            !self.is_lost || matches!(finding.reason, ImagePullFailed | InvalidSpec | PodRefused | Unschedulable)
        };
        let stalled = self.stalled.clone().or(verdict.stalled.filter(is_apart));
        // The bookies are Ready long before a restore is done.
        let serving = verdict.serving && !(self.is_lost && self.progress.is_some());
        Verdict { serving, stalled, reconciling: self.progress.clone().or(verdict.reconciling), ..verdict }
    }
}
