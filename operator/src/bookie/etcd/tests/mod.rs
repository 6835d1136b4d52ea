//! Plans for etcd, carried out on a model of its members. The model fails a test as soon as a rule is broken.

mod membership;
mod model;
mod space;
mod starting;

use kube::ResourceExt;
use serde_json::json;

use crate::resources::{Bookie, REPLACE_ANNOTATION};
use crate::workload::fixture::resource;

const NOTHING: [&str; 0] = [];

fn bookie(members: i32) -> Bookie {
    resource(json!({"replicas": 1, "storage": {"size": "1Gi"}, "etcd": {"replicas": members}}))
}

fn replacing(value: &str) -> Bookie {
    let mut bookie = bookie(3);
    bookie.annotations_mut().insert(REPLACE_ANNOTATION.into(), value.into());
    bookie
}
