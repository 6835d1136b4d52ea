//! What AlterConfigs and IncrementalAlterConfigs both do. A resource's changes are made together or not at all.

use std::collections::{HashMap, HashSet};

use daybook_auth::Operation;
use daybook_cluster::{Cluster, Scope, Topic, TopicError};
use daybook_settings::topic::TOPIC_TABLE;
use daybook_settings::{Key, Kind, Problem};
use daybook_wire::{ResponseError, StrBytes};

use super::each::concurrently;
use super::resources::{self, Resource};
use super::{Refusal, rules};
use crate::security::Access;
use crate::settings::{Config, Description, Live, live_key};

pub(super) const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

pub(super) struct Alteration {
    pub(super) resource_type: i8,
    pub(super) resource_name: StrBytes,
    /// Whether the keys that no edit names return to their defaults.
    pub(super) replaces: bool,
    pub(super) edits: Vec<Edit>,
}

pub(super) struct Edit {
    pub(super) operation: i8,
    pub(super) name: StrBytes,
    pub(super) value: Option<StrBytes>,
}

/// Gives each alteration back with its outcome, in their order.
pub(super) async fn alter_all(
    cluster: &Cluster,
    live: &Live,
    access: &Access,
    alterations: Vec<Alteration>,
    validate_only: bool,
) -> Vec<(Alteration, Result<(), Refusal>)> {
    let resource = |alteration: &Alteration| (alteration.resource_type, alteration.resource_name.clone());
    let mut mentions = HashMap::new();
    alterations.iter().for_each(|alteration| *mentions.entry(resource(alteration)).or_insert(0) += 1);
    let (mentions, ready) = (&mentions, &cluster.catch_up().await.map_err(Refusal::from));
    let outcomes = concurrently(alterations, |alteration| async move {
        let once = if mentions[&resource(&alteration)] > 1 { Err(Refusal::repeated()) } else { Ok(()) };
        let outcome = async {
            resources::require(access, Operation::AlterConfigs, alteration.resource_type, &alteration.resource_name)
                .await?;
            once.and_then(|()| alteration.check())?;
            ready.clone()?;
            alter(cluster, live, &alteration, validate_only).await
        };
        let outcome = outcome.await;
        (alteration, outcome)
    });
    outcomes.await
}

async fn alter(cluster: &Cluster, live: &Live, alteration: &Alteration, validate_only: bool) -> Result<(), Refusal> {
    match resources::identify(cluster, alteration.resource_type, &alteration.resource_name)? {
        Resource::Topic(name) => alter_topic(cluster, live, name, alteration, validate_only).await,
        Resource::Brokers(scope) => alter_brokers(live, scope, alteration, validate_only).await,
        Resource::Group => Err(Refusal::invalid_request(
            "a group has no settings of its own: give the brokers group.consumer.session.timeout.ms and the like",
        )),
    }
}

async fn alter_topic(
    cluster: &Cluster,
    live: &Live,
    name: &str,
    alteration: &Alteration,
    validate_only: bool,
) -> Result<(), Refusal> {
    if name.is_empty() {
        return Err(Refusal::invalid_request("name a topic: the defaults of all topics are settings of the brokers"));
    }
    rules::check_name(name)?;
    let defaults = &live.current().topics;
    let edit = |config: &mut Config| {
        alteration.apply(config, &defaults.describe(config), |name| TOPIC_TABLE.key(name), Refusal::from)?;
        rules::check_config(name, config, defaults)
    };
    let known = cluster.view().topic(name).cloned();
    match known {
        // As in Kafka, a bad setting is reported before a missing topic.
        None => edit(&mut Config::new()).and(Err(TopicError::Unknown.into())),
        Some(topic) if validate_only => edit(&mut topic.config.clone()),
        Some(_) => cluster.change_topic(name, |topic: &mut Topic| edit(&mut topic.config)).await.map(drop),
    }
}

async fn alter_brokers(live: &Live, scope: Scope, alteration: &Alteration, validate_only: bool) -> Result<(), Refusal> {
    // Kafka's code for a broker's bad setting is not the one for a topic's.
    let refuse = |problem: Problem| Refusal::invalid_request(problem.to_string());
    let in_force = live.current().describe();
    live.change(scope, validate_only, |config| alteration.apply(config, &in_force, live_key, refuse), refuse).await
}

impl Alteration {
    /// What is wrong whatever the resource is.
    fn check(&self) -> Result<(), Refusal> {
        let mut seen = HashSet::new();
        for Edit { operation, name, value } in &self.edits {
            let problem = match (*operation, value) {
                _ if !seen.insert(name) => "is changed more than once",
                (DELETE, _) | (SET | APPEND | SUBTRACT, Some(_)) => continue,
                (_, None) => "has no value",
                (_, Some(_)) => "can only be set, deleted, appended to or subtracted from",
            };
            return Err(Refusal::invalid_request(format!("{:?} {problem}", &**name)));
        }
        Ok(())
    }

    /// A list that `config` lacks starts from its value in `in_force`.
    fn apply(
        &self,
        config: &mut Config,
        in_force: &[Description],
        find_key: impl Fn(&str) -> Result<&'static Key, Problem>,
        refuse: impl Fn(Problem) -> Refusal,
    ) -> Result<(), Refusal> {
        if self.replaces {
            config.clear();
        }
        for Edit { operation, name, value } in &self.edits {
            let name = &**name;
            // Whether or not it is set, or known: tools delete every key that they have heard of to set one.
            let Some(value) = value.as_deref().filter(|_| *operation != DELETE) else {
                config.remove(name);
                continue;
            };
            let key = find_key(name).map_err(&refuse)?;
            let value = match (*operation, &key.kind) {
                (SET, _) => key.parse(value),
                (_, Kind::Choices(_) | Kind::Replicas) => {
                    let inherited = || in_force.iter().find(|setting| setting.name == name)?.value.as_ref();
                    let list = config.get(name).or_else(inherited).map_or("", String::as_str);
                    key.parse(&edit_list(list, *operation, value))
                }
                _ => {
                    let message = format!("{name} is not a list, so it can only be set");
                    return Err(Refusal::new(ResponseError::InvalidConfig, message));
                }
            };
            config.insert(name.into(), value.map_err(&refuse)?.to_string());
        }
        Ok(())
    }
}

fn edit_list(list: &str, operation: i8, items: &str) -> String {
    let (list, items) = (list.split(',').filter(|item| !item.is_empty()), items.split(',').map(str::trim));
    let edited: Vec<_> = if operation == APPEND {
        let mut seen = HashSet::new();
        list.chain(items).filter(|item| seen.insert(*item)).collect()
    } else {
        let unwanted: HashSet<_> = items.collect();
        list.filter(|item| !unwanted.contains(item)).collect()
    };
    edited.join(",")
}
