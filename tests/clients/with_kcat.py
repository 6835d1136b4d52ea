"""Produces and consumes by running kcat. See README.md."""

import re
import subprocess
import sys
import threading

import contract

ASSIGNORS = {"eager": "range", "cooperative": "cooperative-sticky"}


def kcat(bootstrap, settings, *arguments):
    settings = settings | contract.librdkafka_login()
    return ["kcat", "-b", bootstrap, *(f"-X{name}={value}" for name, value in settings.items()), *arguments]


def produce(bootstrap, topic):
    for records in contract.rounds():
        runs = []
        for codec, pairs in records.items():
            settings = {"enable.idempotence": "true", "compression.codec": codec, "linger.ms": 100}
            command = kcat(bootstrap, settings, "-P", "-t", topic, "-K", " ", "-H", f"codec={codec}")
            run = subprocess.Popen(command, stdin=subprocess.PIPE)
            with run.stdin:
                run.stdin.writelines(b"%s %s\n" % pair for pair in pairs)
            runs.append(run)
        if any(run.wait() for run in runs):
            sys.exit("kcat failed")


def consume(bootstrap, topic, group, rebalancing):
    settings = {
        "partition.assignment.strategy": ASSIGNORS[rebalancing],
        "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": 100,
        "session.timeout.ms": contract.SESSION_TIMEOUT_MS,
        "heartbeat.interval.ms": contract.HEARTBEAT_INTERVAL_MS,
    }
    command = kcat(bootstrap, settings, "-E", "-u", "-f", r"record %h %k %s\n", "-G", group, topic)
    run = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    threading.Thread(target=translate, args=[run.stdout]).start()
    sys.stdin.read()
    run.terminate()
    sys.exit(run.wait())


def translate(lines):
    for line in lines:
        if line.startswith("record "):
            contract.say(line.replace("codec=", "", 1).rstrip())
        elif " rebalanced" in line:
            contract.say("revoked" if "revoke" in line else "assigned", *re.findall(r"\[(\d+)\]", line))
        else:
            sys.stderr.write(line)


contract.main(produce, consume)
