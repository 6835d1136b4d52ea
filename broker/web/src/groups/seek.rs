//! Moving a group's commits. A `GET` gives the effect.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::{Extension, Json};
use daybook_admin::serve::{Body, Query, Segments};
use daybook_admin::{Code, Error, Move, Moves, Position, Seek, group_name};
use daybook_auth::Operation::{self, Describe, Read};
use daybook_auth::Resource;
use daybook_server::group_admin::Group;
use daybook_server::{Access, Admin};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use super::{find, has_members, refused};
use crate::guard::require;
use crate::positions::{End, check_partition, chosen, locate};
use crate::refusals::of_a_change;
use crate::topics;

/// Few, since transactions share the links to the other brokers.
const MAX_TOPICS_AT_ONCE: usize = 16;

/// Where to go in one topic.
enum Target {
    /// In one partition, or in all.
    Position(Position, Option<i32>),
    Offsets(BTreeMap<i32, i64>),
}

pub(crate) async fn effect_of_seeking(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(segment): Segments<String>,
    Query(seek): Query<Seek>,
) -> Result<Json<Moves>, Error> {
    plan(&admin, &access, Describe, group_name(&segment), seek).await.map(Json)
}

pub(crate) async fn seek(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(segment): Segments<String>,
    Body(seek): Body<Seek>,
) -> Result<Json<Moves>, Error> {
    let name = group_name(&segment);
    let planned = plan(&admin, &access, Read, name, seek).await?;
    let offsets: Vec<_> = planned.moves.iter().map(|it| (&*it.topic, it.partition, it.to)).collect();
    match admin.groups().commit(name, &offsets).await {
        Ok(()) => Ok(Json(planned)),
        Err(error) => Err(of_a_change(refused(&admin, &access, name, error).await)),
    }
}

/// The user `needs` a right on the group and on every topic.
async fn plan(admin: &Admin, access: &Access, needs: Operation, name: &str, seek: Seek) -> Result<Moves, Error> {
    require(access, needs, Resource::group(name)).await?;
    let group = find(admin, access, name).await?;
    if !group.members.is_empty() {
        return Err(has_members(name));
    }
    let targets = targets(&group, seek)?;
    for topic in targets.keys() {
        require(access, needs, Resource::topic(topic)).await?;
    }
    let each: Vec<_> =
        targets.iter().map(|(topic, target)| moves_in(admin, access, &group, topic, target).boxed()).collect();
    Ok(Moves { moves: stream::iter(each).buffered(MAX_TOPICS_AT_ONCE).try_concat().await? })
}

fn targets(group: &Group, Seek { to, topic, partition, offsets }: Seek) -> Result<BTreeMap<String, Target>, Error> {
    let targets: BTreeMap<_, _> = match (to, topic, partition) {
        (None, None, None) if !offsets.is_empty() => {
            offsets.into_iter().map(|(topic, offsets)| (topic, Target::Offsets(offsets))).collect()
        }
        (Some(to), Some(topic), _) if offsets.is_empty() => [(topic, Target::Position(to, partition))].into(),
        (Some(to), None, None) if offsets.is_empty() => {
            group.partitions.iter().map(|it| (it.topic.to_string(), Target::Position(to, None))).collect()
        }
        _ => {
            let message = "a seek has either `offsets` or `to`, and `partition` needs `topic`";
            return Err(Error::new(Code::BadRequest, message, "docs/http-api.md says what it takes"));
        }
    };
    if targets.is_empty() {
        let message = "the group has no commit in any topic that this user may describe";
        return Err(Error::new(Code::InvalidValue, message, "Name a topic"));
    }
    Ok(targets)
}

async fn moves_in(
    admin: &Admin,
    access: &Access,
    group: &Group,
    name: &str,
    target: &Target,
) -> Result<Vec<Move>, Error> {
    let topic = topics::find(admin, access, name).await?;
    let (indexes, position): (Vec<_>, _) = match target {
        Target::Position(to, partition) => (chosen(&topic, *partition)?, *to),
        Target::Offsets(offsets) => {
            offsets.keys().try_for_each(|&index| check_partition(&topic, index))?;
            (offsets.keys().copied().collect(), Position::End)
        }
    };
    let commits = group.partitions.iter().filter(|it| it.id.topic == topic.id);
    let commits: BTreeMap<_, _> = commits.filter_map(|it| Some((it.id.index, it.committed?))).collect();
    let moves = locate(admin, &topic, &indexes, position, End::Written).await?.into_iter().map(|found| {
        let (partition, end) = (found.partition, found.end);
        let wanted = match target {
            Target::Position(Position::Offset(offset), _) => *offset,
            Target::Position(..) => found.offset,
            Target::Offsets(offsets) => offsets[&partition],
        };
        // To take a mistyped offset as the end would skip every record. What lies before the start is gone anyway.
        if !(0..=end).contains(&wanted) {
            let message = format!("{name}:{partition} ends at {end}, and has no offset {wanted}");
            return Err(Error::new(Code::InvalidValue, message, "Give an offset up to that, or `end`"));
        }
        Ok(Move {
            topic: name.into(),
            partition,
            from: commits.get(&partition).copied(),
            to: wanted.max(found.start),
            end,
        })
    });
    moves.collect()
}
