//! DescribeClientQuotas.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use daybook_auth::{Entity, Limits, Operation, Party};
use daybook_cluster::Cluster;
use daybook_wire::ResponseError;
use daybook_wire::messages::describe_client_quotas_request::ComponentData;
use daybook_wire::messages::describe_client_quotas_response::{EntityData, EntryData, ValueData};
use daybook_wire::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};

use super::status_never_null;
use crate::api::Context;
use crate::api::admin::Refusal;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=1;
pub(super) const USER: &str = "user";
pub(super) const CLIENT_ID: &str = "client-id";
/// There are no quotas of this type, and Kafka's tools ask all the same.
const IP: &str = "ip";

const MATCH_NAME: i8 = 0;
const MATCH_DEFAULT: i8 = 1;
const MATCH_ANY: i8 = 2;

pub(super) async fn handle(
    cluster: Cluster,
    context: Context,
    request: DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    let found = describe(&cluster, &context, &request).await;
    let (code, message) = status_never_null(&found);
    DescribeClientQuotasResponse::default().with_error_code(code).with_error_message(message).with_entries(found.ok())
}

async fn describe(
    cluster: &Cluster,
    context: &Context,
    request: &DescribeClientQuotasRequest,
) -> Result<Vec<EntryData>, Refusal> {
    super::require(context, Operation::DescribeConfigs).await?;
    let wanted = read(&request.components)?;
    cluster.catch_up().await?;
    let matches = |entity: &Entity| {
        let fits = |(kind, party): (&str, &Option<Party>)| match (wanted.get(kind), party) {
            (Some(wanted), Some(party)) => wanted.as_ref().is_none_or(|wanted| wanted == party),
            (Some(_), None) => false,
            (None, party) => !request.strict || party.is_none(),
        };
        !wanted.contains_key(IP) && parties(entity).into_iter().all(fits)
    };
    Ok(cluster.directory().quotas().iter().filter(|(entity, _)| matches(entity)).map(entry).collect())
}

/// By type. `None` is any party.
fn read(components: &[ComponentData]) -> Result<BTreeMap<&str, Option<Party>>, Refusal> {
    let mut wanted = BTreeMap::new();
    for ComponentData { entity_type, match_type, _match: name, .. } in components {
        if ![USER, CLIENT_ID, IP].contains(&entity_type.as_str()) {
            let error =
                if entity_type.is_empty() { ResponseError::InvalidRequest } else { ResponseError::UnsupportedVersion };
            return Err(Refusal::new(error, format!("the type of an entity is {USER} or {CLIENT_ID}")));
        }
        let party = match (*match_type, name) {
            (MATCH_NAME, Some(name)) => Some(Party::Named(name.as_str().into())),
            (MATCH_DEFAULT, None) => Some(Party::Default),
            (MATCH_ANY, None) => None,
            _ => return Err(Refusal::invalid_request("a component matches one name, or else has none")),
        };
        if wanted.insert(entity_type.as_str(), party).is_some() {
            return Err(Refusal::repeated());
        }
    }
    if wanted.contains_key(IP) && wanted.len() > 1 {
        return Err(Refusal::invalid_request(format!("{IP} goes with no other type")));
    }
    Ok(wanted)
}

fn parties(entity: &Entity) -> [(&'static str, &Option<Party>); 2] {
    [(USER, &entity.user), (CLIENT_ID, &entity.client_id)]
}

fn entry((entity, limits): (&Entity, &Limits)) -> EntryData {
    let entity = parties(entity).into_iter().filter_map(|(kind, party)| {
        let name = match party.as_ref()? {
            Party::Default => None,
            Party::Named(name) => Some(name.to_string().into()),
        };
        Some(EntityData::default().with_entity_type(kind.into()).with_entity_name(name))
    });
    let values =
        limits.iter().map(|(quota, &limit)| ValueData::default().with_key(quota.name().into()).with_value(limit));
    EntryData::default().with_entity(entity.collect()).with_values(values.collect())
}
