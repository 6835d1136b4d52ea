//! Recent throughput, added up over the brokers.

use axum::extract::State;
use axum::{Extension, Json};
use daybook_admin::serve::Segments;
use daybook_admin::{Error, Sample, Throughput};
use daybook_auth::Operation::Describe;
use daybook_auth::Resource;
use daybook_server::{Access, Admin, Amounts, Recent};

use crate::guard::require;
use crate::topics::find;

pub(crate) async fn of_cluster(State(admin): State<Admin>) -> Json<Throughput> {
    Json(describe(admin.throughput().recent(None).await))
}

pub(crate) async fn of_topic(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
) -> Result<Json<Throughput>, Error> {
    require(&access, Describe, Resource::topic(&name)).await?;
    let topic = find(&admin, &access, &name).await?;
    Ok(Json(describe(admin.throughput().recent(Some(topic.id)).await)))
}

fn describe(Recent { interval, samples, silent }: Recent) -> Throughput {
    let sample = |Amounts { produced_bytes, produced_records, fetched_bytes, fetched_records }| Sample {
        produced_bytes,
        produced_records,
        fetched_bytes,
        fetched_records,
    };
    Throughput {
        interval_seconds: interval.as_secs(),
        samples: samples.into_iter().map(|amounts| amounts.map(sample)).collect(),
        silent_brokers: silent.into_iter().map(|broker| broker.0).collect(),
    }
}
