---
# What the scenarios share. Each names its sandbox's options.
prerun: false
ansible:
  cfg:
    defaults:
      display_skipped_hosts: false
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_EPHEMERAL_DIRECTORY}/site
  playbooks:
    create: ../shared/create.yml
    prepare: ../shared/prepare.yml
    converge: ../shared/converge.yml
    verify: ../shared/verify.yml
    side_effect: ../shared/revert.yml
    destroy: ../shared/destroy.yml
scenario:
  test_sequence:
    - destroy
    - create
    - prepare
    - check
    - verify ../shared/verify_as_found.yml
    - converge
    - idempotence
    - verify
    - side_effect
    - converge
    - verify ../shared/verify_as_found.yml
    - destroy
