# shellcheck shell=bash
# Sourced by the other scripts: where the checkout is, and how to install and build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/build/venv

# npm only fetches librdkafka's source. Debian's is large, and conflicts with one from elsewhere.
packages_for_fetching() {
  command -v npm >/dev/null || "$root/scripts/build-librdkafka" "$@" --is-built || echo npm ca-certificates
}

# A Go or Node from elsewhere will do.
packages_for_clients() {
  local packages=(ca-certificates)
  command -v go >/dev/null || packages+=(golang-go)
  command -v npm >/dev/null || packages+=(npm)
  echo "${packages[*]}"
}

# Prints the Debian 12 packages that one purpose needs.
packages_for() {
  case $1 in
    build)
      echo cmake ninja-build make pkg-config patch ccache clang-19 lld-19 g++ libboost1.81-dev libboost-json1.81-dev \
        libfmt-dev libspdlog-dev doctest-dev libcli11-dev libtomlplusplus-dev libssl-dev zlib1g-dev libsasl2-dev \
        libzstd-dev libcurl4-openssl-dev libabsl-dev libre2-dev libisal-dev librapidcheck-dev libjs-chart.js \
        prometheus-cpp-dev libcsv-dev "$(packages_for_fetching)"
      ;;
    kafka) echo openjdk-17-jdk-headless maven kcat openssl python3 zsh sqlite3 ;;
    clients) echo krb5-kdc krb5-admin-server "$(packages_for_clients)" ;;
    fixtures) echo openjdk-17-jdk-headless maven ;;
    balancer) echo haproxy iproute2 ;;
    emulator) echo qemu-user-static ;;
    browser) echo chromium chromium-driver fonts-dejavu-core ;;
    package) echo dpkg-dev file nasm ca-certificates "$(packages_for_fetching --no-kerberos)" ;;
    package-checks) echo git man-db systemd iproute2 dnsmasq-base buildah podman runc uidmap ;;
    python) echo python3 python3-venv ;;
    lint) echo clang-tidy-19 clang-format-19 libclang-rt-19-dev llvm-19 shellcheck procps ;;
    *)
      echo "unknown purpose '$1': choose from build, kafka, clients, fixtures, balancer, browser, package," \
        "package-checks, emulator, python and lint" >&2
      return 2
      ;;
  esac
}

apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" >&2 </dev/null
}

install_packages() {
  local package missing=()
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. Assuming the equivalents of these Debian 12 packages: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  if ((${#missing[@]} > 0)); then
    echo "Installing ${missing[*]}" >&2
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}"
  fi
}

install_venv() {
  local requirements=$root/tests/requirements.txt
  if ! cmp -s "$requirements" "$venv/requirements.txt"; then
    echo "Installing the Python tools and Kafka clients in $venv" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$requirements" >&2
    cp "$requirements" "$venv/requirements.txt"
  fi
}

# need PURPOSE...: installs what is missing for those purposes.
need() {
  local purpose names packages=()
  for purpose; do
    names=$(packages_for "$purpose")
    read -ra names <<<"$names"
    packages+=("${names[@]}")
  done
  install_packages "${packages[@]}"
  if [[ " $* " == *" python "* ]]; then
    install_venv
  fi
}

configure() {
  cmake -S "$root" --preset "$1" --log-level=WARNING >&2
}

# build PRESET TARGET...
build() {
  configure "$1"
  cmake --build "$root/build/$1" --parallel "$(nproc)" --target "${@:2}" >&2
}

run_unit_tests() {
  ctest --test-dir "$root/build/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}

# Prints the comment at the top of the calling script, and exits, if the first argument asks for help.
offer_help() {
  if [[ ${1-} == -h || ${1-} == --help ]]; then
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
    exit
  fi
}
