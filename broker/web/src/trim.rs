//! Deleting the records before a position. A `GET` gives the effect.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::{Extension, Json};
use daybook_admin::serve::{Body, Query, Segments};
use daybook_admin::{Code, Cut, Error, Position, Trim, Trimmed};
use daybook_auth::Operation::{Delete, Describe};
use daybook_auth::Resource;
use daybook_cluster::Topic;
use daybook_server::{Access, Admin};

use crate::guard::require;
use crate::positions::{self, End, Located};
use crate::{refusals, topics};

pub(crate) async fn effect(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
    Query(trim): Query<Trim>,
) -> Result<Json<Trimmed>, Error> {
    require(&access, Describe, Resource::topic(&name)).await?;
    let topic = topics::find(&admin, &access, &name).await?;
    Ok(Json(Trimmed { partitions: plan(&admin, &topic, trim).await? }))
}

pub(crate) async fn trim(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(name): Segments<String>,
    Body(trim): Body<Trim>,
) -> Result<Json<Trimmed>, Error> {
    require(&access, Delete, Resource::topic(&name)).await?;
    let topic = topics::find(&admin, &access, &name).await?;
    let mut cuts = plan(&admin, &topic, trim).await?;
    let answers = admin.leaders().trim(&topic, cuts.iter().map(|cut| (cut.partition, cut.to)).collect()).await;
    let hint = "Look at the effect again, since a part may have been done";
    let starts = positions::all(&topic, answers).map_err(|error| Error::new(error.code, error.message, hint))?;
    for (cut, (_, start)) in cuts.iter_mut().zip(starts) {
        cut.to = start;
    }
    Ok(Json(Trimmed { partitions: cuts }))
}

async fn plan(admin: &Admin, topic: &Topic, trim: Trim) -> Result<Vec<Cut>, Error> {
    if topic.is_internal() {
        return Err(invalid("only the brokers may trim an internal topic", "Leave it to compaction"));
    } else if !admin.leaders().is_trimmable(topic).map_err(refusals::refused)? {
        return Err(invalid("the topic is only compacted", "Set its cleanup.policy to compact,delete first"));
    }
    let (partitions, position, exact) = match trim {
        Trim { before: Some(before), partition, offsets } if offsets.is_empty() => {
            let partitions = positions::chosen(topic, partition)?;
            match (before, &partitions[..]) {
                (Position::Offset(offset), &[only]) => (partitions, before, BTreeMap::from([(only, offset)])),
                (Position::Offset(_), _) => {
                    return Err(invalid("each partition has offsets of its own", "Give a partition too, or a time"));
                }
                _ => (partitions, before, offsets),
            }
        }
        Trim { before: None, partition: None, offsets } if !offsets.is_empty() => {
            offsets.keys().try_for_each(|&index| positions::check_partition(topic, index))?;
            (offsets.keys().copied().collect(), Position::Start, offsets)
        }
        _ => return Err(Error::new(Code::BadRequest, "a trim has either before or offsets", "Give one of them")),
    };
    let located = positions::locate(admin, topic, &partitions, position, End::Written).await?;
    let cut = |Located { partition, start, end, offset }| match exact.get(&partition).copied().unwrap_or(offset) {
        to if (0..=end).contains(&to) => Ok(Cut { partition, from: start, to: to.max(start), end }),
        // To take it for the end would let one digit too many delete everything.
        to => {
            Err(invalid(format!("partition {partition} has no offset {to}: it ends at {end}"), "Give one that it has"))
        }
    };
    located.into_iter().map(cut).collect()
}

fn invalid(message: impl Into<String>, hint: &str) -> Error {
    Error::new(Code::InvalidValue, message, hint)
}
