# shellcheck shell=bash
# Installs missing programs from Debian's packages, and copes with its older Go. tests/run and .ci/run read this file.

missing=()

die() {
    echo "$0: $*" >&2
    exit 1
}

# need PACKAGE COMMAND...: notes the package as missing, unless the command works.
need() {
    "${@:2}" &>/dev/null || missing+=("$1")
}

install_missing() {
    ((${#missing[@]})) || return 0
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes)
    command -v apt-get >/dev/null ||
        die "install what Debian calls ${missing[*]}, and run this again. Plain 'cargo test' needs only Rust."
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing ${missing[*]}" >&2
    # One stale source must not stop packages that another has.
    "${apt[@]}" update || true
    "${apt[@]}" install --no-install-recommends "${missing[@]}"
    missing=()
}

# in_go_module VERB ARGUMENT...: runs Go on the clients in tests/clients/go.
in_go_module() (
    cd tests/clients/go || exit
    local modfile=go.mod needed version
    needed=$(awk '$1 == "go" { print "go" $2 }' go.mod)
    version=$(GOTOOLCHAIN=local go env GOVERSION)
    if ! printf '%s\n' "$needed" "$version" | sort --version-sort --check=quiet; then
        echo "The present Go clients need $needed, so $version gets the older releases in older.mod." >&2
        modfile=older.mod
    fi
    # Compiling takes far longer than the tests do, so nothing is optimized.
    CGO_ENABLED=0 go "$1" -modfile="$modfile" -buildvcs=false -gcflags='all=-N -l -dwarf=false' "${@:2}" .
)
