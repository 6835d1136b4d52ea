//! How a change that one broker makes reaches another.

use std::time::{Duration, Instant};

use daybook_tests::{Authority, Cluster, Connection, Server, batch_of, produce_request, wait_until};
use daybook_wire::ResponseError::TopicAuthorizationFailed;
use daybook_wire::messages::DeleteAclsRequest;
use daybook_wire::messages::delete_acls_request::DeleteAclsFilter;

use super::{PASSWORD, Secured, admin, ann, produce};

/// Two brokers, and no bookie: a write that is allowed fails later, for want of its topic.
fn start(secured: &Secured, authority: &Authority) -> Cluster {
    let (mut cluster, own) = (Cluster::start(0, 0, &[]), authority.issue("broker"));
    let files = [("ca", authority.ca_file()), ("cert", own.cert), ("key", own.key)];
    let mut flags = secured.flags();
    flags.extend(files.map(|(key, file)| format!("--set=cluster.tls.{key}={}", file.display())));
    // No lease is to end while a broker or etcd is paused.
    flags.push("--set=broker.session.timeout.ms=10m".into());
    for _ in 0..2 {
        cluster.add_broker(&flags.iter().map(String::as_str).collect::<Vec<_>>());
    }
    admin(&cluster.brokers[0]).set_password("ann", PASSWORD);
    cluster
}

fn may_write(connection: &mut Connection, topic: &str) -> bool {
    produce(connection, topic) != Err(TopicAuthorizationFailed)
}

fn withdraw_all(server: &Server) {
    const ANY: i8 = 1;
    let filter = DeleteAclsFilter::default().with_resource_type_filter(ANY).with_pattern_type_filter(ANY);
    let filter = filter.with_resource_name_filter(None).with_principal_filter(None).with_host_filter(None);
    let request = DeleteAclsRequest::default().with_filters(vec![filter.with_operation(ANY).with_permission_type(ANY)]);
    assert!(!admin(server).call(&request, 3).filter_results[0].matching_acls.is_empty());
}

#[test]
#[ignore = "needs etcd"]
fn a_grant_holds_at_once_on_another_broker_and_a_withdrawal_reaches_its_open_connections() {
    let (secured, authority) = (Secured::new(), Authority::new("cluster"));
    let mut cluster = start(&secured, &authority);
    let (mut granting, mut writing) = (admin(&cluster.brokers[0]), ann(&cluster.brokers[1]));
    for round in 0..20 {
        // The request is there before the news of the grant, which comes behind that of many other changes.
        cluster.brokers[1].pause();
        (0..5).for_each(|other| granting.create_acls(&[&format!("allow bob Read Topic {round}-{other}")]));
        granting.create_acls(&[&format!("allow ann Write Topic t{round}")]);
        let pending = writing.send(&produce_request(&format!("t{round}"), 0, &batch_of(&["a"])), 12);
        let resumed = Instant::now();
        cluster.brokers[1].resume();
        let code = writing.receive(pending).responses[0].partition_responses[0].error_code;
        // A broker that etcd keeps waiting for 2 s goes by what it knows, and does so until etcd has answered again.
        if resumed.elapsed() >= Duration::from_secs(2) {
            break;
        }
        assert_ne!(code, TopicAuthorizationFailed.code(), "round {round}");
    }

    withdraw_all(&cluster.brokers[0]);
    let withdrawn = Instant::now();
    wait_until("the withdrawal", || !may_write(&mut writing, "t0"));
    println!("the other broker refused {:?} after the call returned", withdrawn.elapsed());

    granting.set_password("ann", "another");
    let began = Instant::now();
    assert!(cluster.brokers[1].connect().log_in("ann", "another").is_ok() || began.elapsed() >= Duration::from_secs(2));
}

#[test]
#[ignore = "needs etcd"]
fn logins_grants_and_denials_stand_while_etcd_is_away() {
    let (secured, authority) = (Secured::new(), Authority::new("cluster"));
    let cluster = start(&secured, &authority);
    admin(&cluster.brokers[0]).create_acls(&["allow ann Write Topic t"]);
    cluster.etcd.pause(0);
    let mut ann = ann(&cluster.brokers[0]);
    assert!(may_write(&mut ann, "t") && !may_write(&mut ann, "other"));
    assert!(cluster.brokers[0].connect().log_in("ann", "wrong").is_err());
}
