#!/usr/bin/env bash
# Sourced by the scripts that install Debian packages.

have() { command -v "$1" >/dev/null; }

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# The tests look in the same places, in this order: RABBITMQ_SBIN, the user's cache, Debian's package.
RABBITMQ_PREFIX=${XDG_CACHE_HOME:-$HOME/.cache}/backorder/rabbitmq

# True if there is a RabbitMQ, or micromamba could install 4.x. Debian's package is older.
find_or_create_rabbitmq() {
    [[ -n ${RABBITMQ_SBIN:-} || -x $RABBITMQ_PREFIX/lib/rabbitmq/sbin/rabbitmq-server ]] && return
    have micromamba &&
        micromamba create --yes --quiet --prefix "$RABBITMQ_PREFIX" --override-channels \
            --channel conda-forge 'rabbitmq-server=4' && return
    [[ -x /usr/lib/rabbitmq/bin/rabbitmq-server ]]
}

# Tests and benchmarks start their own servers, so Debian is told not to start these.
install_packages() (
    local policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod +x "$policy"
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
)
