"""Keeps up a light load with librdkafka, and says how long it went unacknowledged. See README.md."""

import itertools
import queue
import sys
import threading
import time

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

import contract

QUICK = {
    "retry.backoff.ms": 10,
    "retry.backoff.max.ms": 20,
    "reconnect.backoff.ms": 10,
    "reconnect.backoff.max.ms": 20,
    "topic.metadata.refresh.interval.ms": 100,
}
SETTINGS = {"quick": QUICK, "idempotent": QUICK | {"enable.idempotence": True}, "default": {}}
VALUE = b"x" * 100


class Gaps:
    """The longest time between two acknowledgements of one partition. Each line of input ends a period."""

    def __init__(self, partitions):
        self.partitions = partitions
        self.latest = {}
        self.longest = 0
        self.asked_at = None
        self.awaited = set()
        self.questions = queue.SimpleQueue()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        for _ in sys.stdin:
            self.questions.put(time.monotonic())

    def acknowledged(self, partition, sent_at):
        now = time.monotonic()
        self.longest = max(self.longest, now - self.latest.get(partition, now))
        self.latest[partition] = now
        if not self.awaited and not self.questions.empty():
            self.asked_at, self.awaited = self.questions.get(), set(self.partitions)
        # A gap that is still open counts in full, so a period lasts until every partition has caught up with it.
        if partition in self.awaited and sent_at > self.asked_at:
            self.awaited.remove(partition)
            if not self.awaited:
                contract.say(f"{self.longest:.4f}")
                self.longest = 0


def produce(bootstrap, topic, settings, pace_ms, *partitions):
    partitions = [int(partition) for partition in partitions]
    producer = Producer({"bootstrap.servers": bootstrap} | SETTINGS[settings])
    gaps = Gaps(partitions)

    def send(partition):
        sent_at = time.monotonic()

        def delivered(error, _message):
            if error:
                raise KafkaException(error)
            gaps.acknowledged(partition, sent_at)

        producer.produce(topic, VALUE, partition=partition, on_delivery=delivered)

    pace = int(pace_ms) / 1000
    while True:
        due = time.monotonic() + pace
        for partition in partitions:
            send(partition)
        while (left := due - time.monotonic()) > 0:
            producer.poll(max(left, 0.001))


def commit(bootstrap, topic, settings, pace_ms, group):
    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": group} | SETTINGS[settings])
    consumer.subscribe([topic])
    while not consumer.assignment():
        consumer.poll(0.1)
    gaps = Gaps([0])
    for offset in itertools.count(1):
        sent_at = time.monotonic()
        try:
            consumer.commit(offsets=[TopicPartition(topic, 0, offset)], asynchronous=False)
            gaps.acknowledged(0, sent_at)
        except KafkaException as failure:
            print(failure, file=sys.stderr)
        consumer.poll(int(pace_ms) / 1000)


contract.main(produce, commit)
