# shellcheck shell=bash
# Installs missing programs from Debian's packages, builds tools into target/test-tools, and copes with an older Go.
# tests/run, tests/kubernetes, tests/benchmark/run and .ci/run read this file.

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

# provide NAME BUILDER FILE...: calls the builder with an empty folder and the files, unless the folder that is there
# was built from these very files.
provide() {
    local folder=$PWD/target/test-tools/$1 digest
    digest=$(cat "${@:3}" | sha256sum)
    [[ $digest != "$(cat "$folder/built-from" 2>/dev/null)" ]] || return 0
    rm -rf "$folder" && mkdir -p "$folder"
    "$2" "$folder" "${@:3}"
    echo "$digest" >"$folder/built-from"
}

# Debian 12 has promtool only in the server's package, and installing that would start a server. So it is unpacked.
unpack_promtool() (
    local package=promtool
    command -v apt-get >/dev/null || die "install Prometheus's promtool, and run this again."
    ((EUID != 0)) || apt-get --quiet update || true
    apt-cache show "$package" &>/dev/null || package=prometheus
    cd "$(mktemp --directory)" || exit
    trap 'rm -rf "$PWD"' EXIT
    apt-get --quiet download "$package" || die "cannot fetch promtool. As root, run: apt-get update"
    dpkg-deb --extract ./*.deb .
    install -D usr/bin/promtool "$1/promtool"
)

# Puts promtool on the PATH, unless it is there.
provide_promtool() {
    local folder=$PWD/target/test-tools/promtool
    export PATH=$PATH:$folder
    command -v promtool >/dev/null || unpack_promtool "$folder"
}

build_java() {
    mvn --quiet --batch-mode --file "$2" dependency:copy-dependencies -DoutputDirectory="$1"
    (($# == 2)) || javac -proc:none -cp "$1/*" -d "$1/classes" "${@:3}"
}

# go_suits FOLDER: whether the installed Go is new enough for the module there.
go_suits() {
    { awk '$1 == "go" { print "go" $2 }' "$1/go.mod" && GOTOOLCHAIN=local go env GOVERSION; } |
        sort --version-sort --check=quiet
}

# quick_go VERB ARGUMENT...: compiling takes far longer than the tests do, so nothing is optimized.
quick_go() {
    CGO_ENABLED=0 go "$1" -buildvcs=false -gcflags='all=-N -l -dwarf=false' "${@:2}" .
}

# in_go_module VERB ARGUMENT...: runs Go on the clients in tests/clients/go.
in_go_module() (
    cd tests/clients/go || exit
    local modfile=go.mod
    if ! go_suits .; then
        echo "The present Go clients need a newer Go, so this one gets the older releases in older.mod." >&2
        modfile=older.mod
    fi
    quick_go "$1" -modfile="$modfile" "${@:2}"
)
