"""Produces and consumes with kafka-python. See README.md. `release BOOTSTRAP` prints the release that it infers."""

import functools
import logging
import os

from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

import contract

ASSIGNORS = {"eager": RangePartitionAssignor, "cooperative": CooperativeStickyAssignor}


class Reporter(ConsumerRebalanceListener):
    def on_partitions_assigned(self, assigned):
        contract.say("assigned", *(each.partition for each in assigned))

    def on_partitions_revoked(self, revoked):
        contract.say("revoked", *(each.partition for each in revoked))


def connection(bootstrap):
    login = contract.login(
        PROTOCOL="security_protocol",
        CA="ssl_cafile",
        CERTIFICATE="ssl_certfile",
        KEY="ssl_keyfile",
        MECHANISM="sasl_mechanism",
        USER="sasl_plain_username",
        PASSWORD="sasl_plain_password",
    )
    assumed = tuple(map(int, os.environ["KAFKA_RELEASE"].split("."))) if "KAFKA_RELEASE" in os.environ else None
    return {"bootstrap_servers": bootstrap.split(","), "api_version": assumed} | login


def produce(bootstrap, topic):
    @functools.cache
    def producer(codec):
        return KafkaProducer(**connection(bootstrap), enable_idempotence=True, compression_type=codec, linger_ms=100)

    for records in contract.rounds():
        sent = [
            producer(codec).send(topic, value, key, headers=[("codec", codec.encode())])
            for codec, pairs in records.items()
            for key, value in pairs
        ]
        for acknowledgement in sent:
            acknowledgement.get()


def member(bootstrap, topic, group, rebalancing, instance=None):
    consumer = KafkaConsumer(
        **connection(bootstrap),
        group_id=group,
        group_instance_id=instance,
        partition_assignment_strategy=[ASSIGNORS[rebalancing]],
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        isolation_level="read_committed",
        session_timeout_ms=contract.SESSION_TIMEOUT_MS,
        heartbeat_interval_ms=contract.HEARTBEAT_INTERVAL_MS,
    )
    consumer.subscribe([topic], listener=Reporter())
    # This client joins a second time, which rebalances if it leads, when the topic's metadata arrives after its join
    # or when a join ends between two polls. So it gets the metadata first, and polls for long.
    consumer.topics()
    return consumer


def consume(bootstrap, topic, group, rebalancing, instance=None):
    consumer = member(bootstrap, topic, group, rebalancing, instance)
    ended = contract.end_of_input()
    while not ended.is_set():
        records = [record for records in consumer.poll(timeout_ms=3000).values() for record in records]
        for record in records:
            contract.say("record", dict(record.headers)["codec"], record.key, record.value)
        if records:
            consumer.commit()
    consumer.close()


def transact(bootstrap, source, target, group):
    producer = KafkaProducer(**connection(bootstrap), transactional_id=group)
    producer.init_transactions()
    consumer = member(bootstrap, source, group, "eager")
    for record, commits in contract.transactions(lambda: next(consumer)):
        producer.begin_transaction()
        producer.send(target, record.value, record.key, headers=record.headers).get()
        position = {TopicPartition(source, record.partition): OffsetAndMetadata(record.offset + 1, "", -1)}
        producer.send_offsets_to_transaction(position, consumer.group_metadata())
        if commits:
            producer.commit_transaction()
        else:
            producer.abort_transaction()
    consumer.close()
    producer.close()


def release(bootstrap):
    producer = KafkaProducer(bootstrap_servers=bootstrap)
    contract.say(".".join(map(str, producer.config["api_version"])))
    producer.close()


logging.basicConfig(level=logging.WARNING)
contract.main(produce, consume, transact, release)
