#!/bin/sh
# Plans from the view that is given as the argument. Without one, it previews on the cluster.
# A person reads this plan before it is applied, so it may remove any number of objects.
set -eu
if [ $# -gt 0 ]; then
    set -- hpc_policy.slurm.plan -e "slurm_policy_view=$1"
else
    set -- hpc_policy.slurm.apply --check
fi
.venv/bin/ansible-playbook -i inventory "$@" --diff \
    -e slurm_policy_report_dir=report -e slurm_policy_max_removals=1000000
python3 -c 'import json; print(json.load(open("report/plan.json"))["plan_id"])' >report/plan_id
