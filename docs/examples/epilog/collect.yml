---
# Run this before hpc_policy.slurm.apply, and commit the folder `verdicts`: a file that is lost reverses its refund.
- name: Collect the epilogs' verdicts
  hosts: slurm_nodes
  gather_facts: false
  become: true
  tasks:
    - name: List the verdicts
      ansible.builtin.find:
        paths: /var/spool/slurm-verdicts
        patterns: "*.csv"
      register: verdicts

    - name: Fetch them
      ansible.builtin.fetch:
        src: "{{ item.path }}"
        dest: "{{ playbook_dir }}/verdicts/"
        flat: true
      loop: "{{ verdicts.files }}"
      loop_control:
        label: "{{ item.path }}"
