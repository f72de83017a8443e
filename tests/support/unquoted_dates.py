"""Dates without quotes, on each way by which they can reach the collection."""

from support.playbooks import Site

_ENTRIES = """
  - {id: a, reason: "{{ why }}", from: 2027-01-02, until: 2027-01-08T12:00:00, qos: {q: {priority: 1}}}
  - {id: b, reason: test, from: 2027-01-05 08:30:00, until: "{{ last_day }}", qos: {q: {priority: 2}}}
"""
_COMMON = "slurm_policy_cluster: phoebe\nwhy: test\nlast_day: 2027-02-01\nslurm_policy_as_of: 2027-01-01\n"
_TASK = """
- hosts: localhost
  gather_facts: false
  tasks:
    - hpc_policy.slurm.policy: {mode: validate, cluster: phoebe, temporary: "{{ entries }}"}
"""
WAYS = {
    "in place": (f"slurm_policy_temporary:{_ENTRIES}", "validate"),
    "through a variable": (f'entries:{_ENTRIES}slurm_policy_temporary: "{{{{ entries }}}}"', "validate"),
    "through a filter": (f'entries:{_ENTRIES}slurm_policy_temporary: "{{{{ entries + [] }}}}"', "validate"),
    "as a task's option": (f"entries:{_ENTRIES}", "task.yml"),
}


def dates_are_read(folder, way, prepare=lambda site: None):
    """The two entries conflict, and the error says from when."""
    site = Site(folder, "[slurm_controller]\nctl ansible_ssh_executable=/bin/false\n")
    prepare(site)
    variables, playbook = WAYS[way]
    site.declare(_COMMON + variables)
    (folder / "task.yml").write_text(_TASK)
    said = " ".join(site.play(playbook, fails=True).replace('",', "").replace('"', "").split())
    assert "has 1 error" in said, said
    assert "From 2027-01-05T08:30:00 on, both are in force" in said, said
