//! A user with no rights tries every API that is advertised and every HTTP route. What lacks a row here fails the test.

use std::collections::BTreeSet;
use std::fmt::Debug;

use daybook_tests::{Connection, eventually};
use daybook_wire::messages::*;
use daybook_wire::{Request, ResponseError};
use uuid::Uuid;

use super::requests::{self, SECRET, Target, message, text};
use super::{Site, error};

const TOPIC: Option<ResponseError> = Some(ResponseError::TopicAuthorizationFailed);
const GROUP: Option<ResponseError> = Some(ResponseError::GroupAuthorizationFailed);
const TRANSACTION: Option<ResponseError> = Some(ResponseError::TransactionalIdAuthorizationFailed);
const CLUSTER: Option<ResponseError> = Some(ResponseError::ClusterAuthorizationFailed);
const NO_LOGIN_DUE: Option<ResponseError> = Some(ResponseError::IllegalSaslState);
/// It is answered, with nothing in it that needs a right.
const OPEN: Option<ResponseError> = None;

const BROKER_SETTINGS: i8 = 4;
const GROUP_SETTINGS: i8 = 32;

/// Its ids are filled in once it has been made.
const REAL: Target = Target {
    topic: "orders",
    topic_id: Uuid::nil(),
    group: "billing",
    transactional_id: "checkout",
    producer: ProducerId(0),
    user: "annie",
};
const MISSING: Target =
    Target { topic: "no-topic", group: "no-group", transactional_id: "no-id", user: "no-user", ..REAL };

fn walk_apis(walk: &mut Walk) {
    walk.row(12, TOPIC, Target::produce);
    walk.row(13, TOPIC, Target::produce);
    walk.row(12, TRANSACTION, Target::produce_in_transaction);
    walk.row(12, TOPIC, Target::fetch);
    walk.row(18, TOPIC, Target::fetch);
    walk.row(12, TOPIC, |it| it.fetch().with_replica_id(BrokerId(1)));
    walk.row(10, TOPIC, Target::list_offsets);
    walk.row(4, TOPIC, Target::epoch_end);
    walk.row(2, TOPIC, Target::delete_records);
    walk.row(0, TOPIC, Target::describe_producers);

    walk.row(13, TOPIC, Target::metadata);
    walk.row(13, TOPIC, Target::metadata_by_id);
    walk.row(13, OPEN, |_| MetadataRequest::default().with_topics(None));
    walk.row(0, TOPIC, Target::describe_partitions);
    walk.row(0, OPEN, |_| DescribeTopicPartitionsRequest::default().with_response_partition_limit(1));
    walk.row(7, TOPIC, |it| requests::create_topic(it.topic));
    walk.row(3, TOPIC, Target::grow);
    walk.row(6, TOPIC, Target::delete_topic);
    walk.row(6, TOPIC, Target::delete_topic_by_id);
    walk.row(2, CLUSTER, |_| ElectLeadersRequest::default().with_topic_partitions(None));
    walk.row(1, CLUSTER, Target::reassign);
    walk.row(0, CLUSTER, |_| ListPartitionReassignmentsRequest::default());
    walk.row(4, CLUSTER, |_| DescribeLogDirsRequest::default().with_topics(None));

    walk.row(4, TOPIC, Target::describe_configs);
    walk.row(4, GROUP, |it| requests::describe_configs(GROUP_SETTINGS, it.group));
    walk.row(4, CLUSTER, |_| requests::describe_configs(BROKER_SETTINGS, ""));
    walk.row(2, TOPIC, Target::replace_configs);
    walk.row(1, TOPIC, Target::set_config);
    walk.row(1, CLUSTER, |_| requests::set_config(BROKER_SETTINGS, "", "log.retention.ms"));
    walk.row(1, CLUSTER, |_| ListConfigResourcesRequest::default());

    walk.row(6, GROUP, Target::find_group);
    walk.row(3, GROUP, Target::join);
    walk.row(4, GROUP, |it| message!(SyncGroupRequest { group_id: text(it.group) }));
    walk.row(4, GROUP, |it| message!(HeartbeatRequest { group_id: text(it.group) }));
    walk.row(5, GROUP, |it| message!(LeaveGroupRequest { group_id: text(it.group) }));
    walk.row(1, GROUP, Target::join_consumers);
    walk.row(6, GROUP, Target::describe_group);
    walk.row(1, GROUP, |it| message!(ConsumerGroupDescribeRequest { group_ids: vec![text(it.group)] }));
    walk.row(5, OPEN, |_| ListGroupsRequest::default());
    walk.row(2, GROUP, |it| message!(DeleteGroupsRequest { groups_names: vec![text(it.group)] }));
    walk.row(9, GROUP, |it| it.commit(2));
    walk.row(9, GROUP, Target::fetch_offsets);
    walk.row(0, GROUP, Target::delete_offsets);

    walk.row(6, TRANSACTION, Target::find_transaction);
    walk.row(5, TRANSACTION, Target::init_producer);
    walk.row(5, CLUSTER, |_| InitProducerIdRequest::default().with_transactional_id(None));
    walk.row(3, TRANSACTION, Target::add_partitions);
    walk.row(5, CLUSTER, Target::add_partitions_as_a_broker);
    walk.row(4, TRANSACTION, Target::add_offsets);
    walk.row(5, TRANSACTION, Target::commit_in_transaction);
    walk.row(5, TRANSACTION, Target::abort);
    walk.row(1, CLUSTER, Target::write_marker);
    walk.row(0, TRANSACTION, Target::describe_transaction);
    walk.row(2, OPEN, |_| ListTransactionsRequest::default());

    walk.row(3, CLUSTER, |_| requests::describe_acls());
    walk.row(3, CLUSTER, |it| message!(CreateAclsRequest { creations: vec![it.acl("All")] }));
    walk.row(3, CLUSTER, |it| requests::delete_acl(it.acl("Read")));
    walk.row(0, CLUSTER, |_| DescribeUserScramCredentialsRequest::default());
    walk.row(0, CLUSTER, Target::delete_password);
    walk.row(1, CLUSTER, |_| DescribeClientQuotasRequest::default());
    walk.row(1, CLUSTER, |it| it.set_quota(1.0));

    walk.row(0, OPEN, |_| ApiVersionsRequest::default());
    walk.row(2, OPEN, |_| DescribeClusterRequest::default());
    walk.row(2, NO_LOGIN_DUE, |_| SaslAuthenticateRequest::default());
    walk.row(1, NO_LOGIN_DUE, |_| SaslHandshakeRequest::default().with_mechanism(text("PLAIN")));
}

#[test]
fn a_user_with_no_rights_changes_nothing_and_learns_nothing() {
    let mut site = Site::start(&["nobody", REAL.user]);
    let real = furnish(&mut site);
    let before = survey(&mut site.admin, &real);
    assert!(secrets(&real).iter().all(|secret| before.concat().contains(secret)), "{before:#?}");

    // An id cannot be guessed, so as in Kafka an answer may say that no topic has one.
    let missing = Target { topic_id: real.topic_id, producer: real.producer, ..MISSING };
    let mut walk = Walk { site: &site, targets: [real.clone(), missing], tried: BTreeSet::new() };
    walk_apis(&mut walk);
    let advertised = site.connect("nobody").call(&ApiVersionsRequest::default(), 0).api_keys;
    let untried = advertised.iter().filter(|api| !walk.tried.contains(&api.api_key));
    assert_eq!(untried.map(|api| ApiKey::try_from(api.api_key)).collect::<Vec<_>>(), [], "these APIs have no row");
    super::routes::walk(&site, real.topic, real.group, real.user, &secrets(&real));

    assert_eq!(survey(&mut site.admin, &real), before);
}

struct Walk<'a> {
    site: &'a Site,
    /// Things that exist, and things that do not.
    targets: [Target; 2],
    tried: BTreeSet<i16>,
}

impl Walk<'_> {
    /// The answer has this error and no other, tells nothing new, and is the same whether or not the things exist.
    #[track_caller]
    fn row<R>(&mut self, version: i16, refusal: Option<ResponseError>, request: impl Fn(&Target) -> R)
    where
        R: Request<Response: Debug> + Debug,
    {
        self.tried.insert(R::API as i16);
        let [real, missing] = &self.targets;
        let ask = |target| format!("{:?}", self.site.connect("nobody").call(&request(target), version));
        let (asked, answer) = (format!("{:?}", request(real)), ask(real));
        assert_eq!(errors(&answer), Vec::from_iter(refusal), "{answer}");
        for secret in secrets(real) {
            assert!(!answer.contains(&secret) || secret != SECRET && asked.contains(&secret), "{secret} in {answer}");
        }
        let renamings = names(missing).into_iter().zip(names(real));
        assert_eq!(renamings.fold(ask(missing), |answer, (from, to)| answer.replace(from, to)), answer);
    }
}

/// The different errors in a response that has been printed, at whatever depth.
fn errors(answer: &str) -> Vec<ResponseError> {
    let code = |rest: &str| rest.split(',').next().unwrap().parse().unwrap();
    answer.split("error_code: ").skip(1).map(code).collect::<BTreeSet<_>>().into_iter().filter_map(error).collect()
}

fn names(target: &Target) -> [&'static str; 4] {
    [target.topic, target.group, target.transactional_id, target.user]
}

fn secrets(real: &Target) -> Vec<String> {
    let others = [SECRET.into(), real.topic_id.to_string(), "__consumer_offsets".into()];
    names(real).map(String::from).into_iter().chain(others).collect()
}

/// A topic with records, a group with an offset, an open transaction, and a user with an ACL and a quota.
fn furnish(site: &mut Site) -> Target {
    fn done<R: Request<Response: Debug>>(admin: &mut Connection, request: R, version: i16) -> R::Response {
        eventually("the administrator's request", || {
            let response = admin.call(&request, version);
            if errors(&format!("{response:?}")).is_empty() { Ok(response) } else { Err(response) }
        })
    }
    let mut real = Target { topic_id: site.create_topic(REAL.topic), ..REAL };
    let admin = &mut site.admin;
    done(admin, real.produce(), 12);
    done(admin, real.find_group(), 6);
    done(admin, real.commit(1), 9);
    done(admin, real.find_transaction(), 6);
    real.producer = done(admin, real.init_producer(), 5).producer_id;
    done(admin, real.produce_in_transaction(), 12);
    done(admin, message!(CreateAclsRequest { creations: vec![real.acl("Read")] }), 3);
    done(admin, real.set_quota(1e6), 1);
    real
}

/// All that the administrator sees of what the walk might have changed.
fn survey(admin: &mut Connection, real: &Target) -> Vec<String> {
    macro_rules! answers {
        ($($request:expr => $version:literal,)*) => { vec![$(format!("{:?}", admin.call(&$request, $version))),*] };
    }
    answers![
        MetadataRequest::default().with_topics(None) => 13,
        real.fetch() => 12,
        real.describe_configs() => 4,
        requests::describe_configs(BROKER_SETTINGS, "") => 4,
        ListGroupsRequest::default() => 5,
        real.describe_group() => 6,
        real.fetch_offsets() => 9,
        ListTransactionsRequest::default() => 2,
        real.describe_transaction() => 0,
        requests::describe_acls() => 3,
        DescribeUserScramCredentialsRequest::default() => 0,
        DescribeClientQuotasRequest::default() => 1,
    ]
}
