//! AlterClientQuotas. One entity's changes are made together or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use daybook_auth::{Entity, Limits, MAX_NAME_BYTES, Operation, Party, Quota};
use daybook_cluster::Cluster;
use daybook_wire::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use daybook_wire::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, alter_client_quotas_response as reply,
};

use super::describe_client_quotas::{CLIENT_ID, USER};
use crate::api::Context;
use crate::api::admin::{Refusal, status};

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=1;

pub(super) async fn handle(
    cluster: Cluster,
    context: Context,
    request: AlterClientQuotasRequest,
) -> AlterClientQuotasResponse {
    let allowed = super::require(&context, Operation::AlterConfigs).await;
    let (mut seen, mut entries) = (BTreeSet::new(), Vec::new());
    for EntryData { entity: sent, ops, .. } in request.entries {
        let alter = async {
            allowed.clone()?;
            let (entity, changes) = (entity(&sent)?, changes(&ops)?);
            if !seen.insert(entity.clone()) {
                return Err(Refusal::repeated());
            }
            if !request.validate_only {
                cluster.change_limits(&entity, |limits| apply(&changes, limits)).await?;
                tracing::info!(by = context.access.user(), ?entity, ?changes, "changed quotas");
            }
            Ok(())
        };
        let (code, message) = status(&alter.await);
        let echo = sent.into_iter().map(|part| {
            reply::EntityData::default().with_entity_type(part.entity_type).with_entity_name(part.entity_name)
        });
        entries.push(
            reply::EntryData::default().with_error_code(code).with_error_message(message).with_entity(echo.collect()),
        );
    }
    AlterClientQuotasResponse::default().with_entries(entries)
}

fn entity(parts: &[EntityData]) -> Result<Entity, Refusal> {
    let types = || Refusal::invalid_request(format!("a quota is for a {USER}, a {CLIENT_ID} or both"));
    let mut entity = Entity::default();
    for EntityData { entity_type, entity_name, .. } in parts {
        let party = match entity_name.as_deref() {
            None => Party::Default,
            Some(name) if (1..=MAX_NAME_BYTES).contains(&name.len()) => Party::Named(name.into()),
            Some(_) => return Err(Refusal::invalid_request(format!("a name has from 1 to {MAX_NAME_BYTES} bytes"))),
        };
        match entity_type.as_str() {
            USER if entity.user.is_none() => entity.user = Some(party),
            CLIENT_ID if entity.client_id.is_none() => entity.client_id = Some(party),
            _ => return Err(types()),
        }
    }
    if parts.is_empty() { Err(types()) } else { Ok(entity) }
}

/// `None` removes a limit.
fn changes(ops: &[OpData]) -> Result<BTreeMap<Quota, Option<f64>>, Refusal> {
    let mut changes = BTreeMap::new();
    for OpData { key, value, remove, .. } in ops {
        let quota = match Quota::ALL.into_iter().find(|quota| quota.name() == key.as_str()) {
            Some(quota) => quota,
            None if *remove => continue,
            None => {
                return Err(Refusal::invalid_request(format!(
                    "the quotas are {}",
                    Quota::ALL.map(Quota::name).join(", ")
                )));
            }
        };
        let limit = (!remove).then(|| quota.check(*value).map(|()| *value)).transpose();
        if changes.insert(quota, limit.map_err(Refusal::invalid_request)?).is_some() {
            return Err(Refusal::repeated());
        }
    }
    Ok(changes)
}

fn apply(changes: &BTreeMap<Quota, Option<f64>>, limits: &mut Limits) {
    limits.retain(|quota, _| !changes.contains_key(quota));
    limits.extend(changes.iter().filter_map(|(&quota, &limit)| Some((quota, limit?))));
}
