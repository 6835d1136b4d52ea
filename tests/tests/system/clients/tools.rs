//! Kafka's own command-line tools, on topics, groups and settings.

use daybook_tests::{Server, eventually};

use super::toolbox::{
    CONFIGS, CONSUMER, CONSUMER_PERFORMANCE, DELETE_RECORDS, ELECTION, FEATURES, GROUPS, LOG_DIRS, OFFSETS, PRODUCER,
    PRODUCER_PERFORMANCE, REASSIGN, TOPICS, TRANSACTIONS, Tools,
};

#[test]
#[ignore = "needs Kafka's tools"]
fn kafkas_own_tools_work() {
    let server =
        Server::standalone(&["--set=offsets.topic.num.partitions=2", "--set=transaction.state.log.num.partitions=2"]);
    let tools = &mut Tools::start(server.address());
    topics(tools, &server);
    configs(tools);
    consoles(tools);
    consumer_groups(tools);
    performance_tests(tools, &server);
    transactions(tools);
    storage(tools);
    leaders(tools, &server);
}

fn topics(tools: &mut Tools, server: &Server) {
    tools.expect(TOPICS, "--create --topic words --partitions 1 --config retention.ms=3600000", "Created topic words.");
    tools.expect(TOPICS, "--create --topic spare --partitions 2 --replication-factor 1", "Created topic spare.");
    tools.expect_soon(TOPICS, "--list", "spare\nwords");
    tools.run(TOPICS, "--alter --topic spare --partitions 3");
    let leader = server.broker_id();
    tools.expect_soon(TOPICS, "--describe --topic spare", &format!("Partition: 2 Leader: {leader} Replicas: {leader}"));
    tools.expect(TOPICS, "--describe --topic words", "retention.ms=3600000");
    tools.run(TOPICS, "--delete --topic spare");
    eventually("the topic to go", || Some(tools.run(TOPICS, "--list")).filter(|listed| listed == "words").ok_or(()));
}

fn configs(tools: &mut Tools) {
    let updated = "Completed updating";
    tools.expect(CONFIGS, "--topic words --alter --add-config max.message.bytes=4096", updated);
    tools.expect(CONFIGS, "--topic words --alter --delete-config retention.ms", updated);
    tools.expect_soon(CONFIGS, "--topic words --describe --all", "\nretention.ms=604800000 ");
    tools.expect(CONFIGS, "--topic words --describe", "{DYNAMIC_TOPIC_CONFIG:max.message.bytes=4096");

    tools.expect(CONFIGS, "--broker-defaults --alter --add-config log.retention.ms=7200000", updated);
    tools.expect_soon(CONFIGS, "--broker-defaults --describe", "log.retention.ms=7200000");
    tools.expect_soon(CONFIGS, "--topic words --describe --all", "\nretention.ms=7200000 ");
    tools.expect(CONFIGS, "--entity-type brokers --describe --all", "num.partitions=");
}

fn consoles(tools: &mut Tools) {
    tools.run(PRODUCER, "--topic words < one two three");
    let read = "--topic words --from-beginning --max-messages 3";
    assert_eq!(tools.run(CONSUMER, &format!("{read} --group classic")), "one\ntwo\nthree");
    let newer = "--group newer --consumer-property group.protocol=consumer";
    assert_eq!(tools.run(CONSUMER, &format!("{read} {newer}")), "one\ntwo\nthree");
}

fn consumer_groups(tools: &mut Tools) {
    tools.expect_soon(GROUPS, "--list --type --state", "classic Classic Empty");
    tools.expect_soon(GROUPS, "--list --type --state", "newer Consumer Empty");
    for group in ["classic", "newer"] {
        let mut expect = |arguments, expected: &str| {
            tools.expect(GROUPS, &format!("--group {group} {arguments}"), expected);
        };
        // The columns are the topic, the partition, the group's offset, the end and the lag.
        expect("--describe", "words 0 3 3 0");
        expect("--reset-offsets --topic words --shift-by -2 --execute", "words 0 1");
        expect("--describe", "words 0 1 3 2");
        expect("--reset-offsets --topic words --to-datetime 2020-01-01T00:00:00.000 --execute", "words 0 0");
        expect("--describe --state", "Empty 0");
    }
    tools.expect(GROUPS, "--group classic --delete-offsets --topic words", "words 0 Successful");
    assert!(!tools.run(GROUPS, "--group classic --describe").contains("words"));
    tools.expect(GROUPS, "--group newer --delete", "was successful");
    assert!(!tools.run(GROUPS, "--list").contains("newer"));
}

fn performance_tests(tools: &mut Tools, server: &Server) {
    tools.expect(TOPICS, "--create --topic load --partitions 2", "Created topic load.");
    let load = "--topic load --num-records 1000 --record-size 100 --throughput -1";
    let produce = format!("{PRODUCER_PERFORMANCE} {load} --producer-props bootstrap.servers={}", server.address());
    for command in [produce.clone(), produce + " --transactional-id loader"] {
        let printed = tools.run_as_given(&command);
        assert!(printed.contains("1000 records sent"), "{printed}");
    }
    tools.expect(CONSUMER_PERFORMANCE, "--topic load --messages 2000 --timeout 60000", ", 2000, ");
}

fn transactions(tools: &mut Tools) {
    tools.expect_soon(TRANSACTIONS, "list", "CompleteCommit");
    tools.expect(TRANSACTIONS, "describe --transactional-id loader", "CompleteCommit");
    // Under its heading, the console producer: it is idempotent, and its last sequence number was 2.
    let producers = tools.run(TRANSACTIONS, "describe-producers --topic words --partition 0");
    assert_eq!(producers.lines().nth(1).and_then(|line| line.split(' ').nth(3)), Some("2"), "{producers}");
    assert_eq!(tools.run(TRANSACTIONS, "find-hanging --topic load").lines().count(), 1, "only a heading");
    tools.expect(FEATURES, "describe", "SupportedMaxVersion: 2 FinalizedVersionLevel: 2");
}

fn storage(tools: &mut Tools) {
    let file = tools.file(r#"{"version": 1, "partitions": [{"topic": "words", "partition": 0, "offset": 2}]}"#);
    tools.expect(DELETE_RECORDS, &format!("--offset-json-file {file}"), "words-0 low_watermark: 2");
    tools.expect(OFFSETS, "--topic words --time earliest", "words:0:2");
    tools.expect(LOG_DIRS, "--describe --topic-list words", r#"{"partition":"words-0","size":"#);
}

fn leaders(tools: &mut Tools, server: &Server) {
    tools.expect(ELECTION, "--election-type preferred --topic words --partition 0", "already elected");
    let replicas = [server.broker_id()];
    let plan =
        serde_json::json!({"version": 1, "partitions": [{"topic": "words", "partition": 0, "replicas": replicas}]});
    let file = tools.file(&plan.to_string());
    tools.expect(REASSIGN, &format!("--execute --reassignment-json-file {file}"), "Successfully started");
    tools.expect_soon(REASSIGN, &format!("--verify --reassignment-json-file {file}"), "words-0 is completed");
    tools.expect(REASSIGN, "--list", "No partition reassignments found.");
}
