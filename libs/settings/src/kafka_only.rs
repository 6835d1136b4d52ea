//! Kafka's keys that Daybook does not have, so that a `server.properties` loads and its author learns what changed.
//!
//! A key is refused if going on without it would give up security, a limit or a way to connect. The others only warn.

use crate::Foreign;

#[rustfmt::skip]
pub(crate) const BROKER: &[Foreign] = &[
    Foreign::harmless(
        &["sasl.mechanism.inter.broker.protocol", "sasl.mechanism.controller.protocol",
          "listener.name.*.scram-sha-256.sasl.jaas.config", "listener.name.*.scram-sha-512.sasl.jaas.config"],
        "brokers know each other by cluster.tls.cert, and SCRAM needs no login module"),
    Foreign::refused(
        &["*sasl.jaas.config"],
        "users are not listed in settings. Remove it, and make them with kafka-configs.sh or the HTTP API"),
    Foreign::refused(
        &["ssl.*", "listener.name.*.ssl.*"],
        "TLS takes PEM files with no password, and chooses its own ciphers. Remove it: docs/security.md has the keys"),
    Foreign::refused(
        &["sasl.*", "security.*", "delegation.token.*", "password.encoder.*", "principal.builder.class"],
        "logins are by PLAIN, SCRAM or certificate, with no Kerberos, OAuth, tokens or plug-ins. Remove it"),
    Foreign::refused(
        &["listener.name.*"],
        "a listener has only the ssl.* keys, sasl.enabled.mechanisms and connections.max.reauth.ms for itself"),
    Foreign::refused(
        &["quota.producer.default", "quota.consumer.default"],
        "set default quotas with kafka-configs.sh --entity-type clients --entity-default"),
    Foreign::refused(
        &["max.connection.creation.rate"],
        "there is no quota on new connections. Remove it, and bound them with max.connections.per.ip"),
    Foreign::refused(
        &["create.topic.policy.class.name", "alter.config.policy.class.name", "client.quota.callback.class"],
        "Java plug-ins cannot be loaded. Remove it"),
    Foreign::refused(
        &["advertised.host.name", "advertised.port"],
        "use advertised.listeners or --advertise"),
    Foreign::refused(
        &["log.message.timestamp.difference.max.ms"],
        "use log.message.timestamp.before.max.ms and log.message.timestamp.after.max.ms"),
    Foreign::harmless(
        &["zookeeper.*", "process.roles", "controller.*", "metadata.*", "early.start.listeners",
          "initial.broker.registration.timeout.ms"],
        "metadata is kept in etcd, which --metadata names, or inside a standalone server"),
    Foreign::harmless(
        &["broker.id.generation.enable", "reserved.broker.max.id"],
        "a broker without a broker.id takes the lowest free one"),
    Foreign::harmless(
        &["broker.heartbeat.interval.ms"],
        "it follows from broker.session.timeout.ms"),
    Foreign::harmless(
        &["num.io.threads", "background.threads", "num.recovery.threads.per.data.dir", "group.coordinator.threads"],
        "num.network.threads sizes the one pool of threads"),
    Foreign::harmless(
        &["replica.fetch.*", "replica.socket.*", "replica.high.watermark.*", "replica.selector.class", "num.replica.*",
          "replication.quota.*", "alter.log.dirs.*", "offsets.commit.required.acks"],
        "brokers do not copy from each other, but write every copy straight to a bookie"),
    Foreign::harmless(
        &["auto.leader.rebalance.enable", "leader.imbalance.*", "unclean.leader.election.*", "controlled.shutdown.*"],
        "any broker can lead any partition with nothing lost, and partitions are always spread and handed over"),
    Foreign::harmless(
        &["log.flush.*", "group.coordinator.append.linger.ms"],
        "every write is synced before it is acknowledged"),
    Foreign::harmless(
        &["log.index.*", "log.preallocate", "log.roll.jitter.*", "log.segment.delete.delay.ms",
          "log.dir.failure.timeout.ms"],
        "bookies lay out the files, and index them by themselves"),
    Foreign::harmless(
        &["log.cleaner.*"],
        "the cleaner always runs, on one partition at a time"),
    Foreign::harmless(
        &["remote.*", "log.local.retention.*"],
        "there is no tiered storage, so set a retention that the bookies can hold"),
    Foreign::harmless(
        &["compression.lz4.level", "offsets.topic.compression.codec"],
        "LZ4 has one level, and the internal topics are not compressed"),
    Foreign::harmless(
        &["transaction.two.phase.commit.enable"],
        "a transaction is always ended by its own producer, or by its timeout"),
    Foreign::harmless(
        &["share.*", "group.share.*", "group.streams.*", "group.coordinator.rebalance.protocols"],
        "the classic and the consumer protocol are always served, and there are no share or streams groups"),
    Foreign::harmless(
        &["group.consumer.migration.policy"],
        "a group changes protocol only while it is empty"),
    Foreign::harmless(
        &["inter.broker.protocol.version", "log.message.format.version", "log.message.downconversion.enable"],
        "peers agree on a version when they connect, and records are always in format 2"),
    Foreign::harmless(
        &["metric.reporters", "metrics.*", "kafka.metrics.*", "telemetry.max.bytes", "auto.include.jmx.reporter"],
        "metrics are served at /metrics, on the address that --http gives"),
    Foreign::harmless(
        &["fetch.purgatory.*", "producer.purgatory.*", "delete.records.purgatory.*", "offsets.load.buffer.size",
          "quota.window.*", "request.timeout.ms", "socket.connection.setup.*", "socket.listen.backlog.size",
          "producer.id.expiration.check.interval.ms",
          "transaction.state.log.load.buffer.size", "transaction.abort.timed.out.transaction.cleanup.interval.ms",
          "transaction.remove.expired.transaction.cleanup.interval.ms", "add.partitions.to.txn.*",
          "group.consumer.regex.refresh.interval.ms"],
        "it tunes a part of Kafka that needs no setting here"),
];

/// Kafka 4 refuses these too. A client is never shown a warning, so none could be harmless.
#[rustfmt::skip]
pub(crate) const TOPIC: &[Foreign] = &[
    Foreign::refused(
        &["message.format.version", "message.downconversion.enable"],
        "records are always in format 2. Remove it"),
    Foreign::refused(
        &["message.timestamp.difference.max.ms"],
        "use message.timestamp.before.max.ms and message.timestamp.after.max.ms"),
];
