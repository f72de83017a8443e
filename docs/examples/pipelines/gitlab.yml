---
# Copy to .gitlab-ci.yml. See docs/pipelines.md for the runner and the schedule.
stages: [validate, plan, apply]

variables:
  ANSIBLE_COLLECTIONS_PATH: .collections
  ANSIBLE_STDOUT_CALLBACK: hpc_policy.slurm.brief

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
  tags: [slurm]
  rules:
    # A preview runs the branch's code as root on the controller, so forks get none.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - sh ci/plan.sh
  artifacts:
    when: always
    expose_as: Slurm plan
    paths: [report/plan.md, report/plan.json, report/plan_id]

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

drift:
  stage: validate
  tags: [slurm]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - .venv/bin/ansible-playbook -i inventory hpc_policy.slurm.drift
