//! DescribeCluster.

use std::ops::RangeInclusive;

use daybook_cluster::Cluster;
use daybook_wire::messages::describe_cluster_response::DescribeClusterBroker;
use daybook_wire::messages::{DescribeClusterRequest, DescribeClusterResponse};
use daybook_wire::{ResponseError, StrBytes};

use super::brokers::{Reachable, cluster_operations};
use crate::api::Context;

pub(super) const VERSIONS: RangeInclusive<i16> = 0..=2;

const BROKER_ENDPOINTS: i8 = 1;
const CONTROLLER_ENDPOINTS: i8 = 2;

pub(super) async fn handle(
    cluster: Cluster,
    context: Context,
    request: DescribeClusterRequest,
) -> DescribeClusterResponse {
    let mut response = DescribeClusterResponse::default();
    if request.endpoint_type != BROKER_ENDPOINTS {
        let error = match request.endpoint_type {
            CONTROLLER_ENDPOINTS => ResponseError::MismatchedEndpointType,
            _ => ResponseError::UnsupportedEndpointType,
        };
        let message = StrBytes::from_static_str("every endpoint here is a broker's: use bootstrap.servers");
        return response.with_error_code(error.code()).with_error_message(Some(message));
    }
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = cluster_operations(&context.access).await;
    }

    cluster.refresh().await;
    let (me, view) = (cluster.me(), cluster.view());
    let reachable = Reachable::through(&context.listener, &me, &view);
    let brokers = reachable.brokers.iter().map(|(broker, address)| {
        DescribeClusterBroker::default()
            .with_broker_id(broker.id.0.into())
            .with_host(address.host.clone().into())
            .with_port(address.port.into())
            .with_rack(broker.zone.clone().map(StrBytes::from))
    });
    response
        .with_cluster_id(cluster.cluster_id().to_string().into())
        .with_controller_id(reachable.controller.0.into())
        .with_brokers(brokers.collect())
}
