"""The command line and the lines in and out that README.md describes, for the programs in Python."""

import os
import sys
import threading

# Long enough for a busy machine: no test waits for a session to end.
SESSION_TIMEOUT_MS = 60_000
HEARTBEAT_INTERVAL_MS = 200


def login(**names):
    """The variables LOGIN_* that are set, under the names that a client has for them."""
    return {name: value for key, name in names.items() if (value := os.environ.get(f"LOGIN_{key}"))}


def librdkafka_login():
    return login(
        PROTOCOL="security.protocol",
        CA="ssl.ca.location",
        CERTIFICATE="ssl.certificate.location",
        KEY="ssl.key.location",
        MECHANISM="sasl.mechanism",
        USER="sasl.username",
        PASSWORD="sasl.password",
    )


def say(*words):
    # One write, so that lines from two threads do not mix.
    sys.stdout.write(" ".join(word.decode() if isinstance(word, bytes) else str(word) for word in words) + "\n")
    sys.stdout.flush()


def rounds():
    """Yields the records up to each empty line, as {codec: [(key, value)]}. The caller flushes before it goes on."""
    records = {}
    for line in sys.stdin:
        if words := line.split():
            codec, key, value = words
            records.setdefault(codec, []).append((key.encode(), value.encode()))
        else:
            yield records
            say("flushed")
            records = {}


def transactions(read):
    """Yields a record from `read` for each line, and whether to commit it. An aborted one comes again."""
    record = None
    for line in sys.stdin:
        record = read() if record is None else record
        commits = line.strip() == "commit"
        yield record, commits
        say("ended")
        if commits:
            record = None


def end_of_input():
    """An event that is set when standard input closes."""
    ended = threading.Event()

    def watch():
        sys.stdin.read()
        ended.set()

    threading.Thread(target=watch, daemon=True).start()
    return ended


def main(*verbs):
    {verb.__name__: verb for verb in verbs}[sys.argv[1]](*sys.argv[2:])
