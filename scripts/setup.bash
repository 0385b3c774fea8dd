# Sourced by scripts/run and scripts/test: system packages and the virtual environment.
# Everything is said on stderr, so that a task's JSON has stdout to itself.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# The packages of these purposes in packages.txt that this machine lacks.
missing_packages() {
    local purpose package checks check
    while read -r purpose package checks; do
        [[ " $* " == *" $purpose "* ]] || continue
        for check in ${checks//|/ }; do
            if [[ $check == /* && -e $check ]] ||
                PATH=$PATH:/usr/local/sbin:/usr/sbin:/usr/libexec command -v "$check" >/dev/null; then
                continue 2
            fi
        done
        echo "$package"
    done <"$root/pipeline/system/packages.txt"
}

install_packages() {
    (($#)) || return 0
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-apt-get}" >/dev/null; then
        echo "These system packages are missing (by their Debian names): $*" >&2
        echo "Have them or their equivalents installed." >&2
        return 1
    fi
    echo "Installing missing system packages: $*" >&2
    # One unreachable third-party repository must not stop the installation.
    "${as_root[@]}" apt-get update -qq >&2 || true
    # --no-remove: another MySQL or MariaDB on this machine is never replaced.
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends --no-remove "$@" >&2 || {
        echo "Could not install $*. Install them by hand." >&2
        return 1
    }
}

find_python() {
    local python
    for python in python3 python3.{14,13,12,11}; do
        if "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

# make_venv REQUIREMENT: made once, and again whenever pyproject.toml changes.
make_venv() {
    local stamp=$venv/.installed${1//[^a-z]/}
    if cmp -s "$root/pyproject.toml" "$stamp" && "$venv/bin/invoke" --version >/dev/null 2>&1; then
        return
    fi
    find_python >/dev/null || install_packages python3-venv || true
    find_python >/dev/null || install_packages python3.11-venv || true # where python3 is older
    find_python >/dev/null || {
        echo "error: sqldyno needs Python 3.11 or later, with its venv module, on the PATH." >&2
        exit 1
    }
    echo "Making the virtual environment in $venv" >&2
    (trap '' INT && "$(find_python)" -m venv "$venv") # it answers Ctrl-C with a traceback
    (cd "$root" && "$venv/bin/python" -m pip install --quiet --editable "$1") >&2
    cp "$root/pyproject.toml" "$stamp"
}
