#!/usr/bin/env bash
# One change from its preview to its revert. `make demo` runs this on a throwaway real cluster.
set -euo pipefail
: "${REHEARSAL:?this would change a real cluster. Run make demo instead.}"
export ANSIBLE_STDOUT_CALLBACK=hpc_policy.slurm.brief

say() { printf '\n=== %s\n' "$*"; }
fail() { echo "The demo failed: $*" >&2; exit 1; }
show() { echo "\$ $*"; "$@" </dev/null 2>&1 | tee "$log"; }
said() { grep -qF "$1" "$log" || fail "that should have said: $1"; }
commit() { git add inventory && git commit -qm "$1"; }
submit() { sudo -u "$1" sbatch --parsable --chdir=/tmp --mem=1G "${@:2}" --wrap='sleep 900'; }
policy() {
    for table in qos assoc account user; do sacctmgr -nP show "$table"; done
    sudo cat /etc/slurm/slurm.conf
}
await() {
    for __ in $(seq 300); do
        if "${@:2}" | grep -qE "$1"; then return; fi
        sleep 0.2
    done
    fail "${*:2} never showed $1"
}
log=.git/demo.log

cp "$EXAMPLES"/start/*.yml inventory/group_vars/all/
echo 'slurm_policy_allow_restart: true' >inventory/group_vars/all/settings.yml
sed -i 's/gpu: 2/gpu: 4/' inventory/group_vars/all/qos.yml
commit "Start"
ansible-playbook hpc_policy.slurm.apply </dev/null >"$log" 2>&1 || fail "$(cat "$log")"
before=$(policy)
running=$(submit alice --gres=gpu:2 --cpus-per-task=8)
submit bob --gres=gpu:4 --begin=now+1day >/dev/null
await RUNNING squeue -ho %T

say "A cluster with $(sinfo --version). Each user may hold four GPUs."
show squeue --Format=JobID:7,UserName:7,State:9,tres-per-node:16,Reason:12

say "1. Preview: three GPUs for each user. Whom would that hurt?"
sed -i 's/gpu: 4/gpu: 3/' inventory/group_vars/all/qos.yml
git diff -U0 | grep '^[-+] '
commit "Three GPUs for each user"
show ansible-playbook hpc_policy.slurm.apply --check
said "would never start"
[ "$(policy)" = "$before" ] || fail "the preview changed something"

say "2. Apply exactly that plan."
show ansible-playbook hpc_policy.slurm.apply -e "slurm_policy_plan_id=$(grep -o 'plan-[0-9a-f]*' "$log")"
show sacctmgr -nP show qos normal format=Name,MaxTRESPU
said "gres/gpu=3"

say "3. Explain: alice asks for two more GPUs. Why does her job wait?"
waiting=$(submit alice --gres=gpu:2)
await QOSMaxGRESPerUser squeue -hj "$waiting" -o %r
show ansible-playbook hpc_policy.slurm.explain -e "slurm_policy_explain_job=$waiting"
said "qos.yml:2"
show ansible-playbook hpc_policy.slurm.explain -e slurm_policy_explain_user=alice

say "4. Refund: a bad GPU has ruined her first job. It should not count against her fairshare."
scancel "$waiting"
scancel "$running"
await CANCELLED sacct -nXj "$running" -o State
await 'alice\|[1-9]' sshare -hP -u alice -o User,RawUsage
show sshare -P -u alice -A physics -o Account,User,RawUsage
tee inventory/group_vars/all/ledger.yml <<END
slurm_policy_ledger:
  - {id: INC-1, job: $running, user: alice, refund: all, reason: bad GPU}
END
commit "Refund job $running"
show ansible-playbook hpc_policy.slurm.apply
show sshare -P -u alice -A physics -o Account,User,RawUsage
said "alice|0"

say "5. Revert the limit. The refund stays, and is not made twice."
echo "\$ git revert HEAD~"
git revert --no-edit HEAD~ >/dev/null
show ansible-playbook hpc_policy.slurm.apply
[ "$(policy)" = "$before" ] || fail "the revert is not complete"
echo "sacctmgr's output and slurm.conf are exactly as they were."

say "6. The cluster remembers who did what."
show ansible-playbook hpc_policy.slurm.history -e slurm_policy_history_of=qos:normal
said "3 events"
say "To do this yourself, see docs/tutorial.md."
