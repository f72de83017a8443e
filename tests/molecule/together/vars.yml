---
apply: env ANSIBLE_FORCE_COLOR=0 ANSIBLE_NOCOLOR=1 ANSIBLE_STDOUT_CALLBACK=hpc_policy.slurm.brief ansible-playbook -i {{ site }} hpc_policy.slurm.apply
variables: "{{ site }}/group_vars/all"
