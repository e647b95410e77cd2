# Sourced by the launchers, with $root set. Sets $python: NVSHIM_PYTHON, or else the checkout's
# .venv, which is made on first use. With extras=test it also holds what the tests need.
python=${NVSHIM_PYTHON:-$root/.venv/bin/python}
stamp=$root/.venv/ready${extras:+-$extras}

is_ready() {
    [ -e "$stamp" ] && [ ! "$root/pyproject.toml" -nt "$stamp" ]
}

install() {
    is_ready && return  # another launcher did it while this one waited
    echo "nvshim: setting up $root/.venv" >&2
    if [ ! -e "$root/.venv/ready" ]; then
        for base in python3 python3.14 python3.13 python3.12 python3.11 ""; do
            [ -n "$base" ] || { echo "nvshim: error: needs Python 3.11 or later" >&2; return 1; }
            "$base" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        "$base" -m venv "$root/.venv" || return
    fi
    # The search for nvcc may try this very launcher, which must not wait for the lock.
    NVSHIM_PYTHON=$python "$python" -P "$root/scripts/install.py" $extras &&
        touch "$root/.venv/ready" "$stamp"
}

if [ -z "$NVSHIM_PYTHON" ] && ! is_ready; then
    # The lock lets `make -j` start many launchers at once. Standard output belongs to the build.
    (flock 9 && install) 9>"$root/.venv.lock" >&2 </dev/null || {
        echo "nvshim: error: could not set up $root/.venv;" \
            "NVSHIM_PYTHON names an interpreter to use instead" >&2
        exit 1
    }
fi
