---
# Even a task that is skipped takes time, so those that few runs need lie in files of their own.
- name: Make sure of the backup controllers
  ansible.builtin.include_tasks: backups.yml
  when: policy_controllers | length > 1

# With other hosts in the play, this pauses before the edit of slurm.conf.
- name: Start on the first controller
  ansible.builtin.import_tasks: start.yml
  vars:
    policy_mode: apply
    policy_with_usage: "{{ policy_ledger_follows }}"

- name: Follow on the other hosts
  ansible.builtin.include_tasks: follow.yml
  when: policy_hosts.conf | default({}) | length > 0 or policy_hosts.files | default('') | length > 0

- name: Finish, or have every host keep its old files
  block:
    - name: Finish on the first controller
      ansible.builtin.include_tasks: finish.yml
      when: policy_is_first | bool

  always:
    - name: Put the old files back, as the first controller has them
      hpc_policy.slurm.conf_restore:
        conf: "{{ policy_copy.old_conf | default(omit) }}"
        script: "{{ policy_files.old_script | default(omit) if policy_restored.script else omit }}"
      vars:
        policy_restored: "{{ hostvars[policy_controllers[0]].policy_resumed.restored | default({}) }}"
      when:
        - policy_copy.old_conf | default('') | length > 0 or policy_files.old_script | default('') | length > 0
        - policy_restored | length > 0

- name: Finish on the other hosts
  ansible.builtin.include_tasks: finish_others.yml
  when: policy_hosts.files | default('') | length > 0
