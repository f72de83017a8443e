#!/bin/sh
# A person reads this plan before it is applied, so it may remove any number of objects.
set -eu
.venv/bin/ansible-playbook -i inventory hpc_policy.slurm.apply --check --diff \
    -e slurm_policy_report_dir=report -e slurm_policy_max_removals=1000000
python3 -c 'import json; print(json.load(open("report/plan.json"))["plan_id"])' >report/plan_id
