//! The Jobs that run `daybook metadata`, and how each of them is doing.
//!
//! A Job never gives up. So one that fails keeps its pod and its log, and succeeds unaided once the cause is gone.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use k8s_openapi::api::batch::v1::{Job, JobTemplateSpec};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::json;

use crate::bookie::certificates::ETCD_FILES;
use crate::bookie::{etcd, recovery};
use crate::control::{Context, Defaults};
use crate::resources::Bookie;
use crate::workload::pod::{DAYBOOK, Probes, Server};
use crate::workload::{Component, Group, secrets, trouble, typed};

/// Where the claim of the backups is mounted.
pub(in crate::bookie) const FOLDER: &str = "/var/lib/daybook/backups";
const VOLUME: &str = "backups";
/// A digest of what was sent, before the API server filled in its defaults.
const TEMPLATE_ANNOTATION: &str = "daybook.dev/template";
const TASK_LABEL: &str = "daybook.dev/task";
/// Kubernetes makes a Job's pod at once, unless admission refuses it.
const POD_GRACE: SignedDuration = SignedDuration::from_secs(30);
const MAX_QUOTE_BYTES: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::bookie) enum Task {
    ScheduledBackup,
    PromptBackup,
    Verify,
    Restore,
}

#[derive(Clone, Debug)]
pub(in crate::bookie) struct Run {
    pub(in crate::bookie) job: Arc<Job>,
    pub(in crate::bookie) pod: Option<Arc<Pod>>,
}

impl Task {
    pub(in crate::bookie) fn name(self) -> &'static str {
        match self {
            Self::ScheduledBackup => "scheduled-backup",
            Self::PromptBackup => "prompt-backup",
            Self::Verify => "verify",
            Self::Restore => "restore",
        }
    }
}

/// `arguments` are those of the task's verb, but for how it reaches the cluster.
pub(in crate::bookie) fn template(
    bookie: &Bookie,
    defaults: &Defaults,
    task: Task,
    arguments: Vec<String>,
) -> Result<JobTemplateSpec, String> {
    let (group, backup) = (Group::of(bookie, Component::Backup), bookie.spec.etcd.backup.as_ref());
    let (verb, reach) = match task {
        Task::ScheduledBackup | Task::PromptBackup => ("backup", reach(bookie)),
        Task::Verify => ("verify", Vec::new()),
        Task::Restore => ("restore", reach(bookie)),
    };
    // A restore that reads no file must not wait for a volume, which may have been lost with etcd's.
    let mounted = backup.filter(|_| arguments.iter().any(|argument| argument.starts_with(FOLDER)));
    let claim = mounted.map(|it| json!({"name": VOLUME, "persistentVolumeClaim": {"claimName": it.claim_name}}));
    let server = Server {
        image: bookie.spec.image.as_ref().unwrap_or(&defaults.image),
        pull_secrets: &defaults.image_pull_secrets,
        program: DAYBOOK,
        arguments: [vec!["metadata".into(), verb.into(), recovery::cluster_id_flag()], reach, arguments].concat(),
        variables: secrets::member_file_variables(),
        annotations: Vec::new(),
        ports: &[],
        probes: Probes::DAYBOOK,
        mounts: mounted.map(|_| (VOLUME.into(), FOLDER.into())).into_iter().chain([secrets::member_mount()]).collect(),
        volumes: claim.into_iter().chain([secrets::member_volume(group.resource_name())]).collect(),
        zones: &[],
        resources: None,
        overlay: backup.and_then(|backup| backup.pod_template.as_ref()),
    };
    let mut pod = server.template(&group).map_err(|why| format!("spec.etcd.backup.podTemplate: {why}."))?;
    let spec = pod.spec.as_mut().expect("a pod has a spec");
    spec.restart_policy = Some("OnFailure".into());
    // Unlike a server, it has no port to be probed on.
    (spec.containers[0].liveness_probe, spec.containers[0].readiness_probe) = (None, None);
    let mut labels = group.labels();
    labels.insert(TASK_LABEL.into(), task.name().into());
    Ok(typed(json!({"metadata": {"labels": labels}, "spec": {"backoffLimit": i32::MAX, "template": pod}})))
}

/// A Job that the operator starts itself.
pub(in crate::bookie) fn named(bookie: &Bookie, name: String, template: JobTemplateSpec) -> Arc<Job> {
    let mut metadata = Group::of(bookie, Component::Backup).metadata(name);
    metadata.annotations = Some([(TEMPLATE_ANNOTATION.into(), digest(json!(template).to_string()))].into());
    metadata.labels = template.metadata.and_then(|it| it.labels);
    Arc::new(Job { metadata, spec: template.spec, status: None })
}

pub(super) fn digest(of: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    format!("{:08x}", hasher.finish() as u32)
}

fn reach(bookie: &Bookie) -> Vec<String> {
    let mut flags = Vec::from(etcd::location_flags(bookie));
    if bookie.spec.etcd.tls.is_some() {
        let files = ["ca", "cert", "cert-key"].into_iter().zip(ETCD_FILES);
        flags.extend(files.map(|(flag, (_, key))| format!("--metadata-{flag}={}", secrets::member_file(key))));
    }
    flags
}

impl Run {
    pub(in crate::bookie) fn all(context: &Context, bookie: &Bookie) -> Vec<Self> {
        let group = Group::of(bookie, Component::Backup);
        let pods = group.children(&context.pods);
        let run = |job: Arc<Job>| {
            let is_its =
                |pod: &&Arc<Pod>| pod.owner_references().iter().any(|it| Some(&it.uid) == job.metadata.uid.as_ref());
            Self { pod: pods.iter().filter(is_its).max_by_key(|pod| pod.creation_timestamp()).cloned(), job }
        };
        group.children(&context.jobs).into_iter().map(run).collect()
    }

    pub(in crate::bookie) fn is(&self, task: Task) -> bool {
        self.job.labels().get(TASK_LABEL).is_some_and(|label| label == task.name())
    }

    pub(in crate::bookie) fn is_like(&self, wanted: &Job) -> bool {
        self.job.annotations().get(TEMPLATE_ANNOTATION) == wanted.annotations().get(TEMPLATE_ANNOTATION)
    }

    pub(in crate::bookie) fn succeeded(&self) -> Option<&Time> {
        self.job.status.as_ref()?.completion_time.as_ref()
    }

    /// Whether its last try has failed, and the next has not begun.
    pub(in crate::bookie) fn is_between_tries(&self) -> bool {
        self.last_words().is_some() && self.container().and_then(|it| it.state.as_ref()?.running.as_ref()).is_none()
    }

    /// Sentences that say why it has yet to succeed, unless that may be only a matter of time.
    pub(in crate::bookie) fn trouble(&self, now: Timestamp) -> Option<String> {
        let job = self.job.name_any();
        if self.succeeded().is_some() {
            return None;
        }
        let Some(pod) = &self.pod else {
            let is_overdue = now.duration_since(self.job.creation_timestamp()?.0) > POD_GRACE;
            return is_overdue.then(|| format!("Job {job} has no pod. See kubectl describe job {job}."));
        };
        match self.last_words() {
            Some(words) => Some(format!("Job {job} fails: {words}. See kubectl logs job/{job}.")),
            None if self.has_exited_well() => None,
            None => trouble::of(pod, now).map(|finding| finding.message),
        }
    }

    fn container(&self) -> Option<&ContainerStatus> {
        let mut containers = self.pod.as_ref()?.status.as_ref()?.container_statuses.iter().flatten();
        containers.find(|container| container.name == Component::Backup.name())
    }

    /// The Job says so a moment later.
    fn has_exited_well(&self) -> bool {
        self.container().and_then(|it| it.state.as_ref()?.terminated.as_ref()).is_some_and(|end| end.exit_code == 0)
    }

    /// The last line of its last try, if that failed, without the time and the level that a log puts first.
    fn last_words(&self) -> Option<String> {
        let states = self.container().map(|it| [&it.state, &it.last_state])?;
        let end = states.into_iter().find_map(|it| it.as_ref()?.terminated.as_ref()).filter(|it| it.exit_code != 0)?;
        let Some(line) = end.message.as_deref().and_then(|log| log.trim_end().lines().next_back()) else {
            return Some(format!("it exits with code {}", end.exit_code));
        };
        let line = line.split_once("ERROR").map_or(line, |(_, words)| words).trim();
        Some(line[..line.floor_char_boundary(MAX_QUOTE_BYTES)].trim_end_matches('.').into())
    }
}

/// For tests of plans.
#[cfg(test)]
impl Run {
    pub(in crate::bookie) fn started(job: &Arc<Job>, now: Timestamp) -> Self {
        let mut job = Job::clone(job);
        job.metadata.creation_timestamp = Some(Time(now));
        Self { job: Arc::new(job), pod: None }
    }

    pub(in crate::bookie) fn succeed(&mut self, now: Timestamp) {
        Arc::make_mut(&mut self.job).status = typed(json!({"completionTime": Time(now)}));
    }

    pub(in crate::bookie) fn fail(&mut self, words: &str) {
        let end = json!({"exitCode": 1, "message": format!("Before.\n2030-01-01T00:00:00Z ERROR {words}\n")});
        let container = json!({"name": "backup", "state": {"waiting": {}}, "lastState": {"terminated": end}});
        self.pod = Some(Arc::new(typed(json!({"status": {"containerStatuses": [container]}}))));
    }

    pub(in crate::bookie) fn arguments(&self) -> String {
        let pod = self.job.spec.as_ref().unwrap().template.spec.as_ref().unwrap();
        pod.containers[0].args.as_ref().unwrap().join(" ")
    }
}
