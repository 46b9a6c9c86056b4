# shellcheck shell=bash
# What the scripts in this folder share.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")

# install_packages NAME...: installs those that are missing. Without dpkg it does nothing, and
# CMake names what it cannot find.
install_packages() {
  command -v dpkg-query >/dev/null || return 0
  local installed package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  # shellcheck disable=SC2016
  installed=$(dpkg-query --show --showformat='<${Package} ${db:Status-Status}>' "$@" 2>/dev/null) || true
  for package; do
    [[ $installed == *"<$package installed>"* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable source must not stop an install from the others.
  "${apt[@]}" update || true
  "${apt[@]}" -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

library_packages=(libfmt-dev libheif-dev libjpeg62-turbo-dev libpcre2-dev libpng-dev libstb-dev
  libtiff-dev libutf8proc-dev libwebp-dev libxxhash-dev nlohmann-json3-dev zlib1g-dev)

install_build_packages() {
  install_packages ca-certificates cmake g++ ninja-build pkgconf poppler-utils \
    libcli11-dev libcurl4-openssl-dev libedit-dev libmicrohttpd-dev libssl-dev \
    "${library_packages[@]}"
}

# Whether build/ is ready for Ninja, and was made for a checkout at this path.
is_configured() {
  [[ -f $root/build/build.ninja ]] &&
    grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$root/build/CMakeCache.txt"
}

# configure PRESET
configure() {
  local flags=(--log-level=WARNING)
  is_configured || flags+=(--fresh)
  (cd "$root" && cmake --preset "$1" "${flags[@]}" >/dev/null)
}
