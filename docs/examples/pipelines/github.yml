---
# Copy to .github/workflows/slurm-policy.yml. See docs/pipelines.md for the runner and the environment.
name: Slurm policy

"on":
  push:
  pull_request:
  workflow_dispatch:
  schedule:
    # In UTC. Move it to after the controller's midnight, here and in the jobs due and drift.
    - cron: "17 3 * * *"
    - cron: "47 * * * *"

permissions:
  contents: read

env:
  ANSIBLE_COLLECTIONS_PATH: .collections
  ANSIBLE_STDOUT_CALLBACK: hpc_policy.slurm.brief

jobs:
  validate:
    if: github.event_name == 'push' || github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: sh ci/install.sh
      - run: .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.validate

  plan:
    # It has no way to reach the cluster.
    if: github.ref == 'refs/heads/main' || github.event_name == 'pull_request'
    needs: validate
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    outputs:
      id: ${{ steps.plan.outputs.id }}
    steps:
      - uses: actions/checkout@v5
      - run: sh ci/install.sh
      - uses: actions/cache/restore@v5
        with:
          path: view.json
          key: slurm-view
          restore-keys: slurm-view-
      - id: plan
        run: |
          sh ci/plan.sh view.json
          echo "id=$(cat report/plan_id)" >>"$GITHUB_OUTPUT"
      - if: ${{ !cancelled() }}
        run: cat report/plan.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: plan
          path: report
      # The token of a fork's pull request may not comment.
      - if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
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
      - uses: actions/checkout@v5
      - run: sh ci/install.sh
      - env:
          PLAN_ID: ${{ needs.plan.outputs.id }}
        run: .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.apply --diff -e "slurm_policy_plan_id=$PLAN_ID"

  capture:
    # Each hour, by hand, and after an apply, also one that has failed.
    if: >-
      !cancelled() && github.ref == 'refs/heads/main' &&
      (github.event_name != 'push' || needs.apply.result != 'skipped')
    needs: apply
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - run: sh ci/install.sh
      - run: .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.capture -e slurm_policy_view=view.json
      - uses: actions/cache/save@v5
        with:
          path: view.json
          key: slurm-view-${{ github.run_id }}-${{ github.run_attempt }}

  due:
    # It needs no approval, since it applies only what an earlier one has covered.
    if: github.event.schedule == '17 3 * * *'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - run: sh ci/install.sh
      - run: .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.apply --diff -e slurm_policy_due_only=true

  drift:
    if: ${{ !cancelled() && github.event.schedule == '17 3 * * *' }}
    needs: due
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - run: sh ci/install.sh
      - run: .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.drift
