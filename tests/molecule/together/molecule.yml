---
# Everything on one busy cluster: real SSH with sudo, systemd, and a backup controller that takes over.
ansible:
  env:
    SANDBOX_OPTIONS: --slurm ${SLURM:-24.11} --ssh --systemd --separate-conf --backup
  playbooks:
    converge: converge.yml
scenario:
  test_sequence:
    - destroy
    - create
    - prepare
    - side_effect get_busy.yml
    - check
    - converge
    - idempotence
    - verify in_force.yml
    - side_effect lose_slurmctld.yml
    - verify in_force.yml
    - side_effect lose_primary.yml
    - verify in_force.yml
    - side_effect recover.yml
    - verify in_force.yml
    - side_effect revert.yml
    - verify ../playbooks/verify_as_found.yml
    - destroy
