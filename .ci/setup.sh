# shellcheck shell=bash
# What ./dev does around a command: install packages, configure and build, and count the results.
# The first three write to stderr and leave stdin alone, so that both belong to the command.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
builds=$(realpath -m "${JOBPOOL_BUILDS:-$root/build-dev}")
apt_updated=false

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 1
}

has() { command -v "$1" >/dev/null; }

has_apt() { has apt-get && has dpkg-query; }

as_root() {
  if [[ $(id -u) == 0 ]]; then "$@"; else sudo "$@"; fi
}

apt_get() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 "$@" \
    </dev/null >&2
}

# One unreachable source fails the update, though the others may have all that we need.
update_apt_once() {
  $apt_updated || apt_get update || say "could not update every package list; going on"
  apt_updated=true
}

# need PACKAGE...: installs the Debian packages that are missing, or without apt names them all.
need() {
  if ! has_apt; then
    say "this needs your system's equivalents of these Debian packages: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  local advice="as root, run: apt-get install --no-install-recommends ${missing[*]}"
  [[ $(id -u) == 0 ]] || has sudo || die "packages are missing and there is no sudo; $advice"
  say "installing ${missing[*]}"
  update_apt_once
  apt_get install -y --no-install-recommends "${missing[@]}" || die "could not install; $advice"
}

# Debian's redis-server and prometheus packages start a daemon and enable it at boot. The tests
# want only a program from each, so the next two functions put it in a private folder instead.
tools=$builds/tools/usr/bin
PATH=$PATH:$tools

need_redis_server() {
  has redis-server && return
  has_apt || die "this needs redis-server"
  need redis-tools
  mkdir -p "$tools"
  # The same link as in the redis-server package: the program acts on the name it is called by.
  ln -sf /usr/bin/redis-check-rdb "$tools/redis-server"
}

need_promtool() {
  has promtool && return
  has_apt || die "this needs promtool, from Prometheus"
  apt-get download --print-uris prometheus &>/dev/null || update_apt_once
  if [[ $(apt-cache depends prometheus) == *promtool* ]]; then
    need promtool # After Debian 12 it has a package of its own.
    return
  fi
  say "unpacking promtool into $tools"
  mkdir -p "$tools"
  (
    cd "$builds/tools" || exit
    apt-get -q download prometheus || { update_apt_once && apt-get -q download prometheus; }
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool
    rm prometheus_*.deb
  ) </dev/null >&2
}

# conda_install FOLDER PACKAGE...: fails only if there is nothing to install with.
conda_install() {
  local installer
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  [[ -n $installer ]] || return 1
  say "installing ${*:2} into $1"
  "$installer" create -y -p "$1" -c conda-forge "${@:2}" </dev/null >&2 ||
    die "could not install ${*:2}"
}

# need_from_conda PROGRAM [PACKAGE]: for a program that Debian lacks. It goes in a private folder.
need_from_conda() {
  PATH=$PATH:$builds/conda/$1/bin
  has "$1" || conda_install "$builds/conda/$1" "${2:-$1}" ||
    die "this needs ${2:-$1} on the PATH, or micromamba or conda to install it"
}

# The benchmark's peers that Debian lacks, or has an old version of.
need_peers() {
  [[ -z ${JOBPOOL_PEERS_PREFIX:-} ]] || return 0
  local folder=$builds/conda/peers
  if [[ -d $folder/include/taskflow ]] ||
    conda_install "$folder" tbb-devel=2023.1 folly taskflow libboost-devel; then
    export JOBPOOL_PEERS_PREFIX=$folder
  else
    say "not comparing with folly or Taskflow, which need micromamba or conda"
  fi
}

# Debian lacks OpenTelemetry's headers too. Without them only their own test is left out.
need_opentelemetry() {
  local folder=$builds/conda/opentelemetry
  if ! pkg-config --exists opentelemetry_api && [[ ! -d $folder/lib/pkgconfig ]] &&
    ! conda_install "$folder" libopentelemetry-cpp-headers; then
    say "not testing OpenTelemetry, which needs its headers, or micromamba or conda"
    return
  fi
  [[ ${PKG_CONFIG_PATH:-} == *"$folder"* ]] ||
    export PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$folder/lib/pkgconfig
}

# locked NAME COMMAND...: two ./dev commands in one pipeline may share the build folder NAME.
locked() {
  mkdir -p "$builds/$1"
  (
    flock 9
    "${@:2}" 9>&-
  ) 9>"$builds/$1/dev.lock" </dev/null >&2
}

# Meson ignores new options on a configured folder, and remembers that a header was missing.
# Without coredata.dat it starts afresh, and unlike after --wipe the object files stay.
configure_if_stale() {
  local folder=$1 stamp
  shift
  stamp="$root ${CXX:-} ${PKG_CONFIG_PATH:-} $*
$(stat -c %y /var/lib/dpkg/status /usr/include /usr/local/include "$tools" 2>/dev/null || true)"
  [[ -f $folder/dev.stamp && $(<"$folder/dev.stamp") == "$stamp" ]] && return
  rm -f "$folder"/{dev.stamp,meson-private/{coredata.dat,cmd_line.txt}}
  meson setup "$folder" "$root" "$@"
  echo "$stamp" >"$folder/dev.stamp"
}

# configure NAME MESON_OPTION...
configure() { locked "$1" configure_if_stale "$builds/$1" "${@:2}"; }

# build NAME [TARGET...]
build() { locked "$1" ninja -C "$builds/$1" "${@:2}"; }

# count LOG LABEL: the figure in the last "LABEL: N" line. Earlier ones are a test's output.
count() {
  awk -v label="$2" '$0 ~ "^" label ": +[0-9]+ *$" { n = $NF } END { print n + 0 }' "$1"
}

# count_failures LOG STATUS: a run that fails with no test failing, as in a build, counts as one.
count_failures() {
  local bad=$(($(count "$1" Fail) + $(count "$1" Timeout) + $(count "$1" "Unexpected Pass")))
  if ((bad == 0 && ($2 != 0 || $(count "$1" Ok) == 0))); then bad=1; fi
  echo "$bad"
}
