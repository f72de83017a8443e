#!/usr/bin/env bash
# Applies `before`, previews and applies `after`, and reverts, on a throwaway real cluster. Run it with `make demo`.
set -euo pipefail
cd "$(dirname "$0")"
root=$(cd ../../.. && pwd)
work=$(mktemp -d)
sandbox() { "$root/tests/sandbox/slurm-sandbox" "$1" --name "demo-$$" "${@:2}"; }
trap 'sandbox down; rm -rf "$work"' EXIT

mkdir -p "$work/ansible_collections/hpc_policy"
ln -s "$root" "$work/ansible_collections/hpc_policy/slurm"
export ANSIBLE_COLLECTIONS_PATH=$work ANSIBLE_DISPLAY_SKIPPED_HOSTS=false LC_ALL=C.UTF-8

say() { printf '\n=== %s\n' "$*"; }
fail() { echo "The demo failed: $*" >&2; exit 1; }
apply() { ansible-playbook -i "$hosts" -e "@$1/policy.yml" hpc_policy.slurm.apply "${@:2}" </dev/null 2>&1 | tee "$work/log"; }
policy() {
    for table in qos assoc account user; do sandbox exec sacctmgr -nP show "$table"; done
    sandbox exec cat /etc/slurm/slurm.conf
}
submit() {
    local outcome=accepted
    echo "alice\$ sbatch ${*:2}"
    sandbox exec --user alice sbatch --test-only --chdir=/tmp --mem=1G "${@:2}" --wrap=true 2>&1 || outcome=rejected
    [ "$outcome" = "$1" ] || fail "that job was $outcome"
}

say "Starting Slurm ${1:-24.11}"
hosts=$(sandbox up --slurm "${1:-24.11}")

say "Applying 'before': three GPUs for each user in all"
apply before
policy >"$work/before"

say "Previewing 'after': three GPUs for alice on each node"
apply after --check --diff
policy | diff "$work/before" - || fail "the preview changed something"

say "Applying 'after'"
apply after

say "Asking Slurm"
submit accepted --partition=gpu1 --gres=gpu:3
submit rejected --partition=gpu1 --gres=gpu:4
submit rejected --partition=gpu --gres=gpu:1
submit rejected --partition=gpu_int --gres=gpu:1

say "Applying 'after' again"
apply after
! grep 'changed=[1-9]' "$work/log" || fail "the second run changed something"

say "Reverting to 'before'"
apply before --diff
policy | diff "$work/before" - || fail "the revert is not complete"
say "sacctmgr's output and slurm.conf are exactly as they were."
