"""The second stage of the fault run's pipeline, and the readers that check both stages. See README.md."""

import contextlib
import itertools
import os
import random
import sys
import threading
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

import contract
from history import QUICK, SOONER_THAN_ANY_TIMEOUT, subscribe, succeeded

STAGES = ["first", "second"]
LATEST = "latest"
REREAD_INTERVAL = 5
PATIENCE = 10
INEXCUSABLE = (KafkaError.UNKNOWN, KafkaError._BAD_MSG, KafkaError.UNSUPPORTED_VERSION)


def transform(bootstrap, _topic, _partitions, name):
    """Copies the first stage's results, on the oldest protocols for groups and transactions."""
    transactional = {"transactional.id": f"second-{name}", "transaction.timeout.ms": 5000}
    consumer = reader(bootstrap, {"group.id": "second", "session.timeout.ms": 3000, "heartbeat.interval.ms": 500})
    subscribe(consumer, STAGES[0])
    while True:
        producer = Producer({"bootstrap.servers": bootstrap} | QUICK | transactional)
        try:
            producer.init_transactions(PATIENCE)
            rewind(consumer)
            while True:
                with restart_if_stuck():
                    if not copy_some(consumer, producer):
                        break
        except KafkaException as failure:
            if failure.args[0].code() in INEXCUSABLE:
                raise
            print(failure, file=sys.stderr)
        producer.purge()


@contextlib.contextmanager
def restart_if_stuck():
    """If a broker dies at the wrong moment, librdkafka's send_offsets_to_transaction outlasts any timeout."""

    def restart():
        print("starting again, since a call is stuck", file=sys.stderr, flush=True)
        os.execv(sys.executable, [sys.executable, *sys.argv])

    timer = threading.Timer(3 * PATIENCE, restart)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def rewind(consumer):
    for each in consumer.committed(consumer.assignment(), PATIENCE):
        if each.error:
            raise KafkaException(each.error)
        consumer.seek(TopicPartition(each.topic, each.partition, each.offset if each.offset >= 0 else OFFSET_BEGINNING))


def copy_some(consumer, producer):
    """Returns whether the producer may go on under its epoch."""
    first = consumer.poll(1)
    # A rebalance is acted on in a poll, and must not fall between a message and its transaction.
    messages = [] if first is None else [first]
    generation = consumer.consumer_group_metadata()
    time.sleep(0.1)
    messages += itertools.islice(iter(lambda: consumer.poll(0), None), 1000)
    if not all(succeeded(message.error()) for message in messages):
        subscribe(consumer, STAGES[0])
        return False
    if consumer.consumer_group_metadata() != generation:
        return False
    if not messages:
        return True

    transaction, began = random.getrandbits(63), time.monotonic()
    producer.begin_transaction()
    for message in messages:
        producer.produce(STAGES[1], str(transaction), message.key())
    for seen in {message.value() for message in messages}:
        contract.say("seen", seen)
    ends = {message.partition(): message.offset() + 1 for message in messages}
    offsets = [TopicPartition(STAGES[0], *each) for each in ends.items()]
    producer.send_offsets_to_transaction(offsets, generation, PATIENCE)
    if random.randrange(8) == 0:
        producer.flush(PATIENCE)
        producer.abort_transaction(PATIENCE)
        rewind(consumer)
    else:
        contract.say("proposed", transaction, 1, len(messages))
        producer.commit_transaction(PATIENCE)
        contract.say("decided", transaction)
    # Only a new epoch keeps a request that was sent twice from taking effect in this protocol's next transaction.
    return time.monotonic() - began < SOONER_THAN_ANY_TIMEOUT


def observe(bootstrap, _topic, partitions, _name):
    """Follows the second stage, and reads the latest values from their start again and again, as they are compacted."""
    consumer, seen = reader(bootstrap, {}), set()
    consumer.assign(beginnings([STAGES[1], LATEST], partitions))
    due = time.monotonic() + REREAD_INTERVAL
    while True:
        message = consumer.poll(1)
        if message is not None and succeeded(message.error()) and transaction_of(message) not in seen:
            seen.add(transaction_of(message))
            contract.say("seen", transaction_of(message))
        if time.monotonic() > due:
            due = time.monotonic() + REREAD_INTERVAL
            consumer.incremental_unassign(beginnings([LATEST], partitions))
            consumer.incremental_assign(beginnings([LATEST], partitions))


def scan(bootstrap, _topic, partitions, _name):
    """Reads all that is committed, once no transaction is left open."""
    everything = beginnings([*STAGES, LATEST], partitions)
    impatient = reader(bootstrap, {"isolation.level": "read_uncommitted"})
    ends = {(each.topic, each.partition): high_watermark(impatient, each) for each in everything}
    consumer = reader(bootstrap, {"enable.partition.eof": True})
    consumer.assign(everything)
    while ends:
        message = consumer.poll()
        place = message.topic(), message.partition()
        if message.error() and message.error().code() == KafkaError._PARTITION_EOF:
            if message.offset() >= ends.get(place, 0):
                ends.pop(place, None)
        elif not succeeded(message.error()):
            pass
        elif message.topic() == LATEST:
            contract.say("latest", transaction_of(message), message.key(), message.value() or -1)
        else:
            contract.say("result", transaction_of(message), message.key())


def high_watermark(consumer, partition):
    while True:
        try:
            return consumer.get_watermark_offsets(partition, PATIENCE)[1]
        except KafkaException as failure:
            succeeded(failure.args[0])
            time.sleep(0.2)


def transaction_of(message):
    return dict(message.headers())["transaction"] if message.topic() == LATEST else message.value()


def beginnings(topics, partitions):
    return [TopicPartition(topic, each, OFFSET_BEGINNING) for topic in topics for each in range(int(partitions))]


def reader(bootstrap, settings):
    reading = {"group.id": "unused", "enable.auto.commit": False, "auto.offset.reset": "earliest", "check.crcs": True}
    return Consumer({"bootstrap.servers": bootstrap, "socket.timeout.ms": 10_000} | QUICK | reading | settings)


contract.main(transform, observe, scan)
