#!/usr/bin/env bash
# Applies `before`, previews and applies `after`, and reverts. `make demo` runs it on a throwaway real cluster.
set -euo pipefail
: "${REHEARSAL:?this would change a real cluster. Run make demo instead.}"
export ANSIBLE_STDOUT_CALLBACK=hpc_policy.slurm.brief

say() { printf '\n=== %s\n' "$*"; }
fail() { echo "The demo failed: $*" >&2; exit 1; }
commit() { cp "$EXAMPLES/phoebe/$1/policy.yml" inventory/group_vars/all/ && git add inventory && git commit -qm "$1"; }
apply() { ansible-playbook hpc_policy.slurm.apply "$@" </dev/null 2>&1 | tee log; }
policy() {
    for table in qos assoc account user; do sacctmgr -nP show "$table"; done
    sudo cat /etc/slurm/slurm.conf
}
submit() {
    local outcome=accepted
    echo "alice\$ sbatch ${*:2}"
    sudo -u alice sbatch --test-only --chdir=/tmp --mem=1G "${@:2}" --wrap=true 2>&1 || outcome=rejected
    [ "$outcome" = "$1" ] || fail "that job was $outcome"
}

say "Applying 'before' to $(sinfo --version): three GPUs for each user in all"
commit before
apply
policy >before

say "Previewing 'after': three GPUs for alice on each node"
commit after
apply --check --diff
policy | diff before - || fail "the preview changed something"

say "Applying 'after'"
apply

say "Asking Slurm"
submit accepted --partition=gpu1 --gres=gpu:3
submit rejected --partition=gpu1 --gres=gpu:4
submit rejected --partition=gpu --gres=gpu:1
submit rejected --partition=gpu_int --gres=gpu:1

say "Applying 'after' again"
apply
grep -qxF 'Done. Nothing was changed.' log || fail "the second run changed something"

say "Reverting the commit"
git --no-pager revert --no-edit HEAD
apply --diff
policy | diff before - || fail "the revert is not complete"
say "sacctmgr's output and slurm.conf are exactly as they were."
