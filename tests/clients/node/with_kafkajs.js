// Produces and consumes with KafkaJS. See ../README.md.
"use strict";

const { on, once, EventEmitter } = require("node:events");
const { readFileSync } = require("node:fs");
const readline = require("node:readline");
const { CompressionTypes, Kafka } = require("kafkajs");

// Every other codec needs a package of its own.
const CODECS = { gzip: CompressionTypes.GZIP };

const say = (...words) => process.stdout.write(`${words.join(" ")}\n`);
const lines = () => readline.createInterface({ input: process.stdin });

async function produce(kafka, topic) {
  const producer = kafka.producer({ idempotent: true });
  await producer.connect();
  let round = new Map();
  for await (const line of lines()) {
    if (line) {
      const [codec, key, value] = line.split(" ");
      round.set(codec, round.get(codec) ?? []);
      round.get(codec).push({ key, value, headers: { codec } });
      continue;
    }
    for (const [codec, messages] of round) {
      await producer.send({ topic, messages, compression: CODECS[codec] });
    }
    round = new Map();
    say("flushed");
  }
  await producer.disconnect();
}

async function subscribed(kafka, topic, groupId) {
  // It sends heartbeats only between fetches, which by default wait for 5 seconds.
  const consumer = kafka.consumer({ groupId, sessionTimeout: 60_000, heartbeatInterval: 200, maxWaitTimeInMs: 200 });
  consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || fail(payload.error));
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  return consumer;
}

async function consume(kafka, topic, group) {
  const consumer = await subscribed(kafka, topic, group);
  let held = [];
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    say("revoked", ...held);
    held = payload.memberAssignment[topic] ?? [];
    say("assigned", ...held);
  });
  await consumer.run({
    eachMessage: async ({ message }) => say("record", message.headers.codec, message.key, message.value),
  });
  await once(lines(), "close");
  await consumer.disconnect();
}

async function transact(kafka, from, to, group) {
  const producer = kafka.producer({ transactionalId: group, idempotent: true, maxInFlightRequests: 1 });
  await producer.connect();
  const consumer = await subscribed(kafka, from, group);
  const arrivals = new EventEmitter();
  const queue = on(arrivals, "record");
  await consumer.run({ autoCommit: false, eachMessage: async (read) => arrivals.emit("record", read) });

  let read;
  for await (const outcome of lines()) {
    read ??= (await queue.next()).value[0];
    const { key, value, headers, offset } = read.message;
    const partitions = [{ partition: read.partition, offset: String(Number(offset) + 1) }];
    const transaction = await producer.transaction();
    await transaction.send({ topic: to, messages: [{ key, value, headers }] });
    await transaction.sendOffsets({ consumerGroupId: group, topics: [{ topic: from, partitions }] });
    if (outcome === "commit") {
      await transaction.commit();
      read = undefined;
    } else {
      await transaction.abort();
    }
    say("ended");
  }
  await Promise.all([consumer.disconnect(), producer.disconnect()]);
}

function login({ LOGIN_CA, LOGIN_MECHANISM, LOGIN_USER, LOGIN_PASSWORD }) {
  return {
    ssl: LOGIN_CA && { ca: readFileSync(LOGIN_CA) },
    sasl: LOGIN_MECHANISM && { mechanism: LOGIN_MECHANISM, username: LOGIN_USER, password: LOGIN_PASSWORD },
  };
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

const [verb, bootstrap, ...rest] = process.argv.slice(2);
const logCreator = () => (entry) => console.error(JSON.stringify(entry.log));
// By default it gives a connection one second, which a busy machine may miss.
const kafka = new Kafka({ brokers: bootstrap.split(","), connectionTimeout: 60_000, logCreator, ...login(process.env) });
({ produce, consume, transact })[verb](kafka, ...rest).catch(fail);
