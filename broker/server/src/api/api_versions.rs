//! ApiVersions: what the table serves, and the features that are switched on.

use std::ops::RangeInclusive;
use std::sync::Arc;

use daybook_wire::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey, SupportedFeatureKey};
use daybook_wire::messages::{ApiVersionsRequest, ApiVersionsResponse};
use daybook_wire::{ApiKey, ResponseError};

use super::{Context, Reply, Route};

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=4;
/// Each has the one level. Without them, Java's clients keep to the first version of transactions and do not say so.
const FEATURES: [(&str, i16); 2] = [("group.version", 1), ("transaction.version", 2)];
/// Clients keep the features of the highest epoch that they have seen, so raise this when a level changes.
const FEATURES_EPOCH: i64 = 1;

/// The route that advertises itself and `others`.
pub(super) fn route(others: &[Route]) -> Route {
    let others = others.iter().map(|route| advertise(route.api, route.advertised_from..=*route.versions.end()));
    let mut served: Vec<_> = others.chain([advertise(ApiKey::ApiVersions, VERSIONS)]).collect();
    served.sort_by_key(|api| api.api_key);
    Route::new(VERSIONS, Arc::from(served), handle)
}

/// The answer to a version that we lack. Every client can read version 0, and learns from it which one to send next.
pub(super) fn refuse_version(correlation_id: i32) -> Reply {
    let response = ApiVersionsResponse::default()
        .with_error_code(ResponseError::UnsupportedVersion.code())
        .with_api_keys(vec![advertise(ApiKey::ApiVersions, VERSIONS)]);
    Reply::of(&response, 0, correlation_id)
}

async fn handle(served: Arc<[ApiVersion]>, context: Context, request: ApiVersionsRequest) -> ApiVersionsResponse {
    let named = [&request.client_software_name, &request.client_software_version];
    if context.version >= 3 && !named.into_iter().all(|name| is_software_name(name)) {
        return ApiVersionsResponse::default().with_error_code(ResponseError::InvalidRequest.code());
    }
    let supported = FEATURES.map(|(name, level)| {
        SupportedFeatureKey::default().with_name(name.into()).with_min_version(level).with_max_version(level)
    });
    let finalized = FEATURES.map(|(name, level)| {
        FinalizedFeatureKey::default()
            .with_name(name.into())
            .with_min_version_level(level)
            .with_max_version_level(level)
    });
    // These are tagged fields, which versions before 3 leave out.
    ApiVersionsResponse::default()
        .with_api_keys(served.to_vec())
        .with_supported_features(supported.into())
        .with_finalized_features_epoch(FEATURES_EPOCH)
        .with_finalized_features(finalized.into())
}

fn advertise(api: ApiKey, versions: RangeInclusive<i16>) -> ApiVersion {
    ApiVersion::default().with_api_key(api as i16).with_min_version(*versions.start()).with_max_version(*versions.end())
}

/// Letters and digits, with dots and hyphens between them.
fn is_software_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(plain) && name.ends_with(plain) && name.chars().all(|c| plain(c) || c == '.' || c == '-')
}
