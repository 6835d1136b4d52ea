"""The librdkafka clients of the fault run. All of them append to one history. See README.md."""

import itertools
import random
import signal
import sys
import time
import zlib

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

import contract

# Quick enough to meet every change of leader, and not just the last of several.
QUICK = {"reconnect.backoff.max.ms": 500, "retry.backoff.max.ms": 200, "topic.metadata.refresh.interval.ms": 500}
MAX_UNACKNOWLEDGED = 1000
COMMIT_INTERVAL = 0.2
# librdkafka sends a commit again by itself, and after a timeout the first copy may still be on its way.
SOONER_THAN_ANY_TIMEOUT = 1


def until_terminated():
    """Counts up until SIGTERM."""
    signals = []
    signal.signal(signal.SIGTERM, lambda *_: signals.append(True))
    return itertools.takewhile(lambda _: not signals, itertools.count())


def produce(bootstrap, topic, partitions, name, per_second, seed):
    """It never gives a record up, so any error is the cluster's."""
    settings = {"enable.idempotence": True, "message.timeout.ms": 0, "linger.ms": 10, "socket.timeout.ms": 10_000}
    # It logs each change of its epoch, after which no broker can recognize a record that is sent again.
    producer = Producer({"bootstrap.servers": bootstrap, "debug": "eos"} | QUICK | settings)
    chance = random.Random(seed)

    def delivered(error, message):
        if error:
            raise KafkaException(error)
        # There is no offset when librdkafka has inferred the acknowledgement from that of a later batch.
        contract.say("acknowledged", message.key(), -1 if message.offset() is None else message.offset())

    for number in until_terminated():
        key, partition = f"{name} {number}", chance.randrange(int(partitions))
        value = chance.randbytes(chance.randrange(100_000 if chance.random() < 0.005 else 300))
        contract.say("sent", key, partition, zlib.crc32(value))
        producer.produce(topic, value, key, partition, on_delivery=delivered)
        time.sleep(1 / int(per_second))
        producer.poll(0)
        while len(producer) > MAX_UNACKNOWLEDGED:
            producer.poll(0.1)
    producer.flush()


def consume(bootstrap, topic, partitions, name):
    consumer = member(bootstrap, {"session.timeout.ms": 3000, "heartbeat.interval.ms": 500})
    positions = {}

    def rebalanced(_consumer, _partitions):
        positions.clear()
        contract.say("rebalanced", name)

    subscribe(consumer, topic, on_assign=rebalanced, on_revoke=rebalanced)
    for _ in until_terminated():
        due = time.monotonic() + COMMIT_INTERVAL
        while (left := due - time.monotonic()) > 0:
            message = consumer.poll(max(left, 0.001))
            if message is None:
                continue
            if succeeded(message.error()):
                contract.say("read", name, *described(message))
                positions[message.partition()] = message.offset() + 1
            else:
                subscribe(consumer, topic, on_assign=rebalanced, on_revoke=rebalanced)
        # In this order, since a commit would hide the loss of the one before.
        fetch_offsets(consumer, topic, partitions, name)
        if positions:
            commit(consumer, topic, name, dict(positions))
    consumer.close()


def scan(bootstrap, topic, partitions, name):
    """Reads all that is stored, and the group's offsets, without joining it."""
    consumer = member(bootstrap, {"enable.partition.eof": True})
    unfinished = set(range(int(partitions)))
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
    while unfinished:
        message = consumer.poll()
        if message.error() and message.error().code() == KafkaError._PARTITION_EOF:
            unfinished.discard(message.partition())
        elif succeeded(message.error()):
            contract.say("stored", *described(message))
    while not fetch_offsets(consumer, topic, partitions, name):
        time.sleep(COMMIT_INTERVAL)


def member(bootstrap, settings):
    reading = {"group.id": "g", "enable.auto.commit": False, "auto.offset.reset": "earliest", "check.crcs": True}
    return Consumer({"bootstrap.servers": bootstrap, "socket.timeout.ms": 10_000} | QUICK | reading | settings)


def subscribe(consumer, topic, **listeners):
    """Also after an error: librdkafka never reads a partition whose offset it has once failed to fetch."""
    consumer.unsubscribe()
    consumer.subscribe([topic], **listeners)


def described(message):
    return message.key(), message.partition(), zlib.crc32(message.value()), message.offset()


def fetch_offsets(consumer, topic, partitions, name):
    contract.say("fetching", name)
    try:
        found = consumer.committed([TopicPartition(topic, each) for each in range(int(partitions))], timeout=10)
    except KafkaException as failure:
        return succeeded(failure.args[0])
    if all(succeeded(each.error) for each in found):
        contract.say("fetched", name, *(f"{each.partition} {each.offset}" for each in found))
        return True
    return False


def commit(consumer, topic, name, positions):
    contract.say("committing", name, *itertools.chain(*positions.items()))
    began = time.monotonic()
    try:
        results = consumer.commit(
            offsets=[TopicPartition(topic, *each) for each in positions.items()], asynchronous=False
        )
    except KafkaException as failure:
        succeeded(failure.args[0])
        return
    if all(succeeded(each.error) for each in results):
        contract.say("committed" if time.monotonic() - began < SOONER_THAN_ANY_TIMEOUT else "committed-slowly", name)


def succeeded(error):
    """Raises an error that no fault excuses, and logs any other."""
    if not error:
        return True
    if error.fatal() or error.code() in (KafkaError.UNKNOWN, KafkaError._BAD_MSG, KafkaError.UNKNOWN_TOPIC_OR_PART):
        raise KafkaException(error)
    print(error, file=sys.stderr)
    return False


if __name__ == "__main__":
    contract.main(produce, consume, scan)
