---
- name: Edit slurm.conf, reconfigure, and carry out the removals
  hpc_policy.slurm.policy:
    from_variables: true
    internal:
      controllers: "{{ policy_controllers }}"
      parts: "{{ policy_parts }}"
      resumes: true
  register: policy_resumed
  when: policy_is_first | bool
