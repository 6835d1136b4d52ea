#!/bin/bash
# Runs a cluster on this machine until you press Ctrl-C: etcd, three bookies and two brokers.
#
#   examples/cluster.sh [DIR]
#
# Data and logs go in DIR, where the next run finds them again. Without one they are deleted at the end.
# PORT is the first broker's port (default 9092), and 0 picks free ones. A broker's HTTP port is 100 above its own.
# DAYBOOK is the program (default: build it).
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
port=${PORT:-9092}
children=()

die() {
    echo "cluster.sh: $*" >&2
    exit 1
}

# Last first, so that brokers hand over while the bookies and etcd are still there.
stop() {
    trap '' INT TERM HUP
    for ((i = ${#children[@]} - 1; i >= 0; i--)); do
        # The id of a child that is gone may be another program's by now.
        if running "${children[i]}"; then
            kill "${children[i]}" || true
            wait "${children[i]}" || true
        fi
    done
    [[ $keep ]] || rm -rf "$dir"
}

running() {
    grep -qx "$1" <<<"$(jobs -pr)"
}

# launch NAME PATTERN COMMAND...: starts a child, and waits until its output matches. Sets `found` to the first group.
launch() {
    local log=$dir/$1.log
    : >"$log"
    # In a session of its own, Ctrl-C does not reach it out of turn.
    setsid "${@:3}" </dev/null &>"$log" &
    children+=($!)
    until [[ $(<"$log") =~ $2 ]]; do
        running "${children[-1]}" || die "$1 did not start:"$'\n'"$(tail -n 5 "$log")"
        sleep 0.05
    done
    found=${BASH_REMATCH[1]}
}

show() {
    printf '%-9s pid=%-8s %s\n' "$1" "${children[-1]}" "$2"
}

# server NAME ROLE FLAG...
server() {
    launch "$1" "daybook $2 ready: ([^"$'\n'"]+)" "$DAYBOOK" "${@:2}" --metadata "$metadata"
    show "$1" "$found"
}

command -v etcd >/dev/null || die "etcd is missing. On Debian or Ubuntu: sudo apt-get install etcd-server"
if [[ -z ${DAYBOOK:-} ]]; then
    (cd "$root" && cargo build --release --bin daybook)
    DAYBOOK=${CARGO_TARGET_DIR:-$root/target}/release/daybook
fi

keep=${1:-}
dir=${keep:-$(mktemp -d -t daybook-cluster.XXXXXX)}
mkdir -p "$dir"
trap stop EXIT
trap 'exit 0' INT TERM HUP

anywhere=http://127.0.0.1:0
launch etcd 'serving client traffic insecurely[^}]*"address":"([^"]+)"' \
    etcd --data-dir "$dir/etcd" --logger zap --log-outputs stderr --enable-grpc-gateway=false \
    --listen-client-urls $anywhere --advertise-client-urls $anywhere --listen-peer-urls $anywhere
metadata=http://$found
show etcd "metadata=$metadata"

for n in 1 2 3; do
    server "bookie-$n" bookie --listen 127.0.0.1:0 --http 127.0.0.1:0 --data-dir "$dir/bookie-$n"
done

bootstrap=
consoles=()
for n in 1 2; do
    server "broker-$n" broker --id $n --listen "127.0.0.1:$((port == 0 ? 0 : port + n - 1))" \
        --http "127.0.0.1:$((port == 0 ? 0 : port + n + 99))"
    [[ $found =~ \ http=([^ ]+) ]] && consoles+=("http://${BASH_REMATCH[1]}")
    [[ $found =~ \ listen=([^ ]+) ]] && bootstrap+=,${BASH_REMATCH[1]}
done

echo "ready: bootstrap=${bootstrap#,} logs=$dir"
cat >&2 <<TEXT

Either broker serves the console and the command line: ${consoles[0]} or ${consoles[1]}
Topics keep three copies. Try these, and kill -9 any one bookie, or broker-2, in between:
  export DAYBOOK_SERVER=${consoles[0]}
  daybook topic create greetings
  echo hello | daybook produce greetings
  daybook consume greetings
  daybook status
TEXT
wait
