---
sandbox: "{{ playbook_dir }}/../../sandbox/slurm-sandbox"
sandbox_name: "molecule-{{ lookup('env', 'MOLECULE_SCENARIO_NAME') }}"
sandbox_options: "{{ lookup('env', 'SANDBOX_OPTIONS').split() }}"
site: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/site"
show_state: >-
  if [ "$(uname -n)" = ctl ]; then for table in qos assoc account user; do sacctmgr -nP show $table | sort; done; fi;
  cat /etc/slurm/slurm.conf;
  ls -d /etc/slurm/* /etc/slurm-policy /usr/local/lib/slurm-policy /usr/local/sbin/* /var/lib/slurm-policy;
  sshare -hPo rawusage -A lab
