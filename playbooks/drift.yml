---
# Until one play has run, Ansible has no hostvars, from which the next plays take the names of the groups.
- name: Read the inventory
  hosts: "{{ 'all' if ansible_limit is defined else 'localhost' }}"
  gather_facts: false

- name: Compare the cluster with the inventory
  hosts: "{{ policy_first_play }}"
  gather_facts: false
  become: true
  strategy: ansible.builtin.linear
  vars_files: [vars/plays.yml]
  vars:
    policy_is_drift: true
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: hpc_policy.slurm.policy
        tasks_from: plan

- name: Look at the hosts that may have work
  hosts: "{{ policy_second_play }}"
  gather_facts: false
  become: true
  strategy: ansible.builtin.linear
  vars_files: [vars/plays.yml]
  vars:
    policy_is_drift: true
  tasks:
    - name: Look at each
      ansible.builtin.import_role:
        name: hpc_policy.slurm.policy
        tasks_from: look
      tags: [always]

    - name: Require the first controller
      ansible.builtin.import_role:
        name: hpc_policy.slurm.policy
        tasks_from: first
      tags: [policy, scratch_quota, protected_gpus, ledger]

    - name: Find those that have work
      ansible.builtin.import_role:
        name: hpc_policy.slurm.policy
        tasks_from: compare
      run_once: true  # noqa: run-once[task]
      tags: [always]

- name: Compare the other hosts
  hosts: "{{ policy_third_play }}"
  gather_facts: false
  become: true
  strategy: ansible.builtin.linear
  vars_files: [vars/plays.yml]
  vars:
    policy_is_drift: true
  tasks:
    - name: Say how they differ
      ansible.builtin.include_role:
        name: hpc_policy.slurm.policy
        tasks_from: differences
        apply:
          tags: [always]
      when: policy_goes_on | bool
      tags: [always]
