---
# Copy to .github/workflows/slurm-policy.yml. See docs/pipelines.md for the runner and the environment.
name: Slurm policy

"on":
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

env:
  ANSIBLE_COLLECTIONS_PATH: .collections
  ANSIBLE_STDOUT_CALLBACK: hpc_policy.slurm.brief

jobs:
  validate:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: sh ci/install.sh
      - run: .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.validate

  plan:
    # A preview runs the branch's code as root on the controller, so forks get none.
    if: github.ref == 'refs/heads/main' || github.event.pull_request.head.repo.full_name == github.repository
    needs: validate
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
    outputs:
      id: ${{ steps.plan.outputs.id }}
    steps:
      - uses: actions/checkout@v4
      - run: sh ci/install.sh
      - id: plan
        run: |
          sh ci/plan.sh
          echo "id=$(cat report/plan_id)" >>"$GITHUB_OUTPUT"
      - if: ${{ !cancelled() }}
        run: cat report/plan.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file report/plan.md

  apply:
    if: github.ref == 'refs/heads/main'
    needs: plan
    runs-on: self-hosted
    environment: cluster
    concurrency: cluster
    steps:
      - uses: actions/checkout@v4
      - run: sh ci/install.sh
      - env:
          PLAN_ID: ${{ needs.plan.outputs.id }}
        run: .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.apply --diff -e "slurm_policy_plan_id=$PLAN_ID"

  drift:
    if: github.event_name == 'schedule'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: sh ci/install.sh
      - run: .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.drift
