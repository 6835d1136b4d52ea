//! A subscription by pattern follows its user's rights.

use daybook_tests::{acl, eventually};
use daybook_wire::messages::{ConsumerGroupHeartbeatRequest, FindCoordinatorRequest};
use uuid::Uuid;

use super::requests::{self, message, text};
use super::{Site, error};

#[test]
fn a_pattern_is_given_only_the_topics_that_its_user_may_describe_now() {
    let mut site = Site::start(&["ann"]);
    let [orders, payments] = ["orders", "payments"].map(|name| site.create_topic(name));
    site.admin.create_acls(&["allow ann Read Group billing", "allow ann Read Topic orders"]);
    let mut ann = site.connect("ann");
    ann.call(&message!(FindCoordinatorRequest { key: text("billing") }), 3);
    // A member that joins again owns nothing, and so has nothing to give up first.
    let join = message!(ConsumerGroupHeartbeatRequest {
        group_id: text("billing"),
        member_id: text("member"),
        rebalance_timeout_ms: 600_000,
        subscribed_topic_regex: Some(text(".*")),
        topic_partitions: Some(Vec::new()),
    });
    let mut assigned = || -> Vec<Uuid> {
        let answer = eventually("the coordinator", || {
            let answer = ann.call(&join, 1);
            error(answer.error_code).map_or(Ok(answer), Err)
        });
        answer.assignment.unwrap().topic_partitions.iter().map(|topic| topic.topic_id).collect()
    };
    assert_eq!(assigned(), [orders]);

    site.admin.create_acls(&["allow ann Describe Topic payments"]);
    site.admin.call(&requests::delete_acl(acl("allow ann Read Topic orders")), 3);
    assert_eq!(assigned(), [payments]);
}
