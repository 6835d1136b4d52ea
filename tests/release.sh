# shellcheck shell=bash
# What tests/differential, tests/failover, tests/faults and tests/restart share.

# run_against_a_release_build BINARY TEST: only the servers need to be fast, so the test itself is a debug build.
run_against_a_release_build() {
    tests/run --install
    if [[ -z ${DAYBOOK_TEST_BINARY:-} ]]; then
        cargo build --release --locked --bin daybook
        DAYBOOK_TEST_BINARY=$(realpath "${CARGO_TARGET_DIR:-target}/release/daybook")
    fi
    export DAYBOOK_TEST_BINARY
    cargo test --locked --test "$1" -- --ignored --nocapture --exact "$2"
}
