---
- name: Give the cluster its work, and the site its policy
  hosts: ctl
  gather_facts: false
  become: true
  vars_files: [../playbooks/vars.yml, vars.yml]
  tasks:
    - name: Add a user by hand, whose long job must outlast all that follows
      ansible.builtin.shell: |
        sacctmgr -i add account old && sacctmgr -i add user dave account=old &&
        ({{ show_state }}) >/root/found-ctl &&
        setpriv --reuid=dave --regid=dave --init-groups sbatch -D/ -o/dev/null -t120 -J witness --wrap='sleep 7000'
      changed_when: true

    - name: Install the stream of short jobs
      ansible.builtin.copy:
        src: load.sh
        dest: /root/load.sh
        mode: "0755"

    - name: Start it
      ansible.builtin.command: systemd-run --unit=load /root/load.sh
      changed_when: true

    - name: Declare the policy
      ansible.builtin.copy:
        src: policy.yml
        dest: "{{ variables }}/"
        mode: "0644"
      delegate_to: localhost
      become: false
