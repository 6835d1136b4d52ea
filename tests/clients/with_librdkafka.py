"""Produces and consumes with librdkafka. See README.md."""

import functools
import os
import sys

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

import contract

ASSIGNORS = {"eager": "range", "cooperative": "cooperative-sticky"}
MOVING = {
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError._WAIT_COORD,
    KafkaError._TRANSPORT,
}


def connection(bootstrap):
    def failed(error):
        print(error, file=sys.stderr, flush=True)
        # The library itself would go on trying, and an exception from here does not end a flush.
        # The code alone would also match a connection that is lost while it logs in.
        if error.code() == KafkaError._AUTHENTICATION and "Authentication failed" in error.str():
            os._exit(1)

    return {"bootstrap.servers": bootstrap, "error_cb": failed} | contract.librdkafka_login()


def produce(bootstrap, topic):
    @functools.cache
    def producer(codec):
        settings = {"enable.idempotence": True, "compression.type": codec, "linger.ms": 100}
        return Producer(connection(bootstrap) | settings)

    def delivered(error, _message):
        if error:
            raise KafkaException(error)

    for records in contract.rounds():
        for codec, pairs in records.items():
            for key, value in pairs:
                producer(codec).produce(topic, value, key, headers={"codec": codec}, on_delivery=delivered)
        for codec in records:
            producer(codec).flush()


def member(bootstrap, group, rebalancing, instance=None):
    # Under the newer protocol the broker chooses these.
    classic = {
        "partition.assignment.strategy": ASSIGNORS.get(rebalancing),
        "session.timeout.ms": contract.SESSION_TIMEOUT_MS,
        "heartbeat.interval.ms": contract.HEARTBEAT_INTERVAL_MS,
    }
    return Consumer(
        connection(bootstrap)
        | {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": False}
        | ({"group.protocol": "consumer"} if rebalancing == "consumer" else classic)
        | ({"group.instance.id": instance} if instance else {})
    )


def consume(bootstrap, topic, group, rebalancing, instance=None):
    consumer = member(bootstrap, group, rebalancing, instance)

    def report(event):
        return lambda _consumer, partitions: contract.say(event, *(each.partition for each in partitions))

    consumer.subscribe([topic], on_assign=report("assigned"), on_revoke=report("revoked"))
    ended = contract.end_of_input()
    while not ended.is_set():
        messages = consumer.consume(500, timeout=0.1)
        for message in messages:
            if message.error():
                raise KafkaException(message.error())
            contract.say("record", dict(message.headers())["codec"], message.key(), message.value())
        if messages:
            commit(consumer)
    consumer.close()


def commit(consumer):
    """librdkafka retries a commit only twice, which need not outlast a coordinator's move."""
    while True:
        try:
            return consumer.commit(asynchronous=False)
        except KafkaException as failure:
            if failure.args[0].code() not in MOVING:
                raise


def transact(bootstrap, source, target, group):
    producer = Producer(connection(bootstrap) | {"transactional.id": group})
    producer.init_transactions()
    consumer = member(bootstrap, group, "eager")
    consumer.subscribe([source])
    for message, commits in contract.transactions(consumer.poll):
        if message.error():
            raise KafkaException(message.error())
        producer.begin_transaction()
        producer.produce(target, message.value(), message.key(), headers=message.headers())
        # An abort would otherwise drop the record before it is sent.
        producer.flush()
        position = TopicPartition(source, message.partition(), message.offset() + 1)
        producer.send_offsets_to_transaction([position], consumer.consumer_group_metadata())
        if commits:
            producer.commit_transaction()
        else:
            producer.abort_transaction()
    consumer.close()


contract.main(produce, consume, transact)
