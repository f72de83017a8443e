---
# Copy to .gitlab-ci.yml. See docs/pipelines.md for the runner and the schedule.
stages: [validate, plan, apply]

variables:
  ANSIBLE_COLLECTIONS_PATH: .collections
  ANSIBLE_STDOUT_CALLBACK: hpc_policy.slurm.brief
  VIEW_URL: $CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/slurm-view/latest/view.json

default:
  image: python:3.12
  before_script:
    - sh ci/install.sh

validate:
  stage: validate
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
  script:
    - .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.validate

plan:
  stage: plan
  # Any runner will do. It has no way to reach the cluster.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - 'curl --fail --location --silent --show-error --header "JOB-TOKEN: $CI_JOB_TOKEN" --output view.json "$VIEW_URL"'
    - sh ci/plan.sh view.json
  artifacts:
    when: always
    expose_as: Slurm plan
    paths: [report/plan.html, report/plan.md, report/plan-full.md, report/plan.json, report/plan_id]

apply:
  stage: apply
  tags: [slurm]
  environment: cluster
  resource_group: cluster
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  script:
    - .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.apply --diff -e "slurm_policy_plan_id=$(cat report/plan_id)"
  # This runs after a failure too.
  after_script: &capture
    - .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.capture -e slurm_policy_view=view.json
    - 'curl --fail --location --silent --show-error --header "JOB-TOKEN: $CI_JOB_TOKEN" --upload-file view.json "$VIEW_URL"'

capture:
  stage: validate
  tags: [slurm]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script: *capture

due:
  stage: validate
  tags: [slurm]
  # It needs no approval, since it applies only what an earlier one has covered.
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $ONLY_CAPTURE == null
  script:
    - .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.apply --diff -e slurm_policy_due_only=true

drift:
  stage: plan
  tags: [slurm]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $ONLY_CAPTURE == null
      when: always
  script:
    - .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.drift
