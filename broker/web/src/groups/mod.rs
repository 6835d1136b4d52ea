//! Listing, describing, moving and deleting groups. What the user may not describe is left out, as in Kafka.

mod seek;
mod show;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use daybook_admin::serve::Segments;
use daybook_admin::{self as api, Code, Error, Groups, Unanswered, did_you_mean, group_name};
use daybook_auth::Operation::{Delete, Describe};
use daybook_auth::Resource;
use daybook_server::group_admin::{Gathered, Group, GroupError, Listed, Silence};
use daybook_server::{Access, Admin};

pub(crate) use self::seek::{effect_of_seeking, seek};
use crate::guard::require;
use crate::positions::SEE_STATUS;
use crate::refusals::of_a_change;

pub(crate) async fn list(State(admin): State<Admin>, Extension(access): Extension<Access>) -> Json<Groups> {
    let _turn = admin.groups().turn_to_list().await;
    let listed = listed_for(&admin, &access).await;
    let wanted = listed.found.values().filter(|group| access.sees(Describe, Resource::group(&group.name)));
    let mut described = admin.groups().describe_all(wanted.collect()).await;
    described.found.retain(|_, group| screen(group, &access).is_ok());
    let partitions = described.found.values_mut().flat_map(|group| &mut group.partitions);
    admin.groups().measure(partitions.filter(|it| it.committed.is_some()).collect()).await;

    let groups = listed.found.into_values().map(|listed| match described.found.remove(&listed.name) {
        Some(group) => show::summary(show::group(group)),
        None => show::bare_summary(listed),
    });
    let unanswered = |Silence { broker, reason }: &Silence| Unanswered {
        broker: broker.map(|broker| broker.0),
        reason: reason.clone(),
    };
    let unanswered = listed.silences.union(&described.silences).map(unanswered).collect();
    Json(Groups { groups: groups.collect(), unanswered })
}

pub(crate) async fn get(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(segment): Segments<String>,
) -> Result<Json<api::Group>, Error> {
    let name = group_name(&segment);
    require(&access, Describe, Resource::group(name)).await?;
    let mut group = find(&admin, &access, name).await?;
    admin.groups().measure(group.partitions.iter_mut().collect()).await;
    Ok(Json(show::group(group)))
}

pub(crate) async fn delete(
    State(admin): State<Admin>,
    Extension(access): Extension<Access>,
    Segments(segment): Segments<String>,
) -> Result<StatusCode, Error> {
    let name = group_name(&segment);
    require(&access, Delete, Resource::group(name)).await?;
    match admin.groups().delete(name).await {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        Err(error) => Err(of_a_change(refused(&admin, &access, name, error).await)),
    }
}

/// The group as this user may see it. The right to the group itself is the caller's to check.
async fn find(admin: &Admin, access: &Access, name: &str) -> Result<Group, Error> {
    match admin.groups().describe(name).await {
        Ok(mut group) => screen(&mut group, access).map(|()| group),
        Err(error) => Err(refused(admin, access, name, error).await),
    }
}

async fn listed_for(admin: &Admin, access: &Access) -> Gathered<Listed> {
    let mut listed = admin.groups().list().await;
    if !access.sees(Describe, Resource::CLUSTER) {
        listed.found.retain(|name, _| access.sees(Describe, Resource::group(name)));
    }
    listed
}

/// Takes out the topics that the user may not describe. ConsumerGroupDescribe refuses a group that is assigned one.
fn screen(group: &mut Group, access: &Access) -> Result<(), Error> {
    let sees = |topic: &str| access.sees(Describe, Resource::topic(topic));
    let mut assigned = group.members.iter().flat_map(|member| &member.assignment);
    if !group.listed.is_classic && assigned.any(|(topic, _)| !sees(topic)) {
        let message = format!("{:?} lacks Describe on a topic that the group reads", access.user());
        return Err(Error::new(Code::Forbidden, message, "Ask an administrator for an ACL that allows it"));
    }
    group.members.iter_mut().for_each(|member| member.assignment.retain(|(topic, _)| sees(topic)));
    group.partitions.retain(|partition| sees(&partition.topic));
    Ok(())
}

async fn refused(admin: &Admin, access: &Access, name: &str, error: GroupError) -> Error {
    match error {
        GroupError::Unknown => {
            let near = did_you_mean(name, listed_for(admin, access).await.found.keys().map(String::as_str));
            let hint = near.unwrap_or("A group exists once a consumer has joined it or committed for it".into());
            Error::new(Code::UnknownGroup, format!("there is no group {name:?}"), hint)
        }
        GroupError::HasMembers => has_members(name),
        GroupError::Unanswered(Silence { broker, reason }) => {
            let place = broker.map(|broker| format!(", broker {},", broker.0)).unwrap_or_default();
            let message = format!("the group's coordinator{place} gives no answer: {reason}");
            Error::new(Code::Unavailable, message, SEE_STATUS)
        }
    }
}

fn has_members(name: &str) -> Error {
    let hint = "Stop its consumers first. One that was killed is a member until its session times out";
    Error::new(Code::GroupHasMembers, format!("the group {name:?} has members"), hint)
}
