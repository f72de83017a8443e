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
    create: ../playbooks/create.yml
    prepare: ../playbooks/prepare.yml
    converge: ../playbooks/converge.yml
    verify: ../playbooks/verify.yml
    side_effect: ../playbooks/revert.yml
    destroy: ../playbooks/destroy.yml
scenario:
  test_sequence:
    - destroy
    - create
    - prepare
    - check
    - verify ../playbooks/verify_as_found.yml
    - converge
    - idempotence
    - verify
    - side_effect
    - converge
    - verify ../playbooks/verify_as_found.yml
    - destroy
