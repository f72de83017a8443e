"""What real runs print, with Ansible's default callback and with the callback `brief`."""

import json

import pytest
from support.playbooks import Site, failure, unwrapped

pytestmark = pytest.mark.one_version

BRIEF = {"ANSIBLE_STDOUT_CALLBACK": "hpc_policy.slurm.brief"}
LOCAL_HOSTS = "[slurm_controller]\nctl\n[slurm_nodes]\nn[08:11]\n[all:vars]\nansible_connection=local\n"
FAILURES = """
- {name: Nobody, hosts: "!all", tasks: []}
- hosts: slurm_nodes
  gather_facts: false
  tasks:
    - {name: Loop, fail: {msg: "{{ item }} is bad"}, loop: [a, b], when: item == 'b', ignore_errors: true}
    - {name: Secret, fail: {msg: "{{ item }}"}, loop: [hunter2], no_log: true, ignore_errors: true}
    - block: [{name: Try, fail: {msg: "{{ inventory_hostname }} is full"}}]
      rescue: [{debug: {msg: chatter}}]
    - name: Reach
      ping:
      vars: {ansible_connection: ssh, ansible_ssh_executable: /bin/false}
      when: inventory_hostname == 'n08'
    - {name: Last, fail: {msg: the end}, when: inventory_hostname == 'n09'}
"""
TEMPLATE_IN_A_PLAN = """
- hosts: ctl
  gather_facts: false
  tasks:
    - hpc_policy.slurm.policy: {from_variables: true}
      register: result
    - debug: {msg: "{{ result.printed_plan }}"}
    - hpc_policy.slurm.policy: {cluster: phoebe, qos: {q: {priority: first}}}
      register: invalid
      ignore_errors: true
    - assert: {that: ["invalid.errors | length == 1", "invalid.errors[0] in invalid.msg"]}
"""


def test_each_error_is_printed_once_in_lines_that_fit(tmp_path):
    site = Site(tmp_path, LOCAL_HOSTS)
    qos = "".join(f"  q{n}: {{max_tres_per_usr: 1}}\n" for n in range(40))
    site.declare(f"slurm_policy_cluster: phoebe\nslurm_policy_qos:\n{qos}")
    output = site.play("validate", fails=True)
    assert (output.count("slurm_policy_qos.q7."), failure(output).count("Did you mean")) == (1, 30)
    assert failure(output).endswith("... and 10 more errors (-v shows all)")
    assert max(map(len, output[output.index("fatal: ") :].splitlines())) <= 120
    site.env.update(BRIEF)
    output = site.play("validate", "-v", fails=True)
    assert [output.count(f"slurm_policy_qos.q{n}.") for n in range(40)] == [1] * 40
    assert output.endswith("Failed on ctl.\n")


def test_the_callback_hides_no_failure(tmp_path):
    site = Site(tmp_path, LOCAL_HOSTS)
    site.env.update(BRIEF)
    (tmp_path / "site.yml").write_text(FAILURES)
    output = unwrapped(site.play("site.yml", fails=True)).replace(f"{tmp_path}/", "")
    for text in (
        "No hosts matched: Nobody\n",
        "Failed, and ignored, on n[08-11]: Loop (site.yml:6)\n  Item b: b is bad\n",
        "Failed, and ignored, on n[08-11]: Secret (site.yml:7)\n",
        "Failed on n[08-11]: Try (site.yml:8)\n  <host> is full\n",
        "Unreachable on n08: Reach (site.yml:10)\n",
        "Failed on n09: Last (site.yml:14)\n  the end\n",
        "Failed on n[08-09].\nCould not reach 1 host: n08.\nIgnored: 8 failures.\nRescued: 4 failures.\n",
    ):
        assert output.count(text) == 1, output
    assert ("hunter2" in output, "chatter" in output) == (False, False)


def test_a_change_from_the_preview_to_a_refusal(start, tmp_path):
    cluster = start(separate_conf=True)
    site = Site(tmp_path, cluster.inventory.read_text())
    qos = {f"q{n}": {"priority": n + 1} for n in range(110)}
    site.declare_policy({"qos": qos, "partitions": {"gpu1": {"deny_qos": ["q0"]}}})
    site.declare('slurm_policy_qos__text: {a: {description: !unsafe "{{ 6 * 7 }}"}}', "text.yml")
    (tmp_path / "site.yml").write_text(TEMPLATE_IN_A_PLAN)
    assert json.dumps("create QOS a: description: {{ 6 * 7 }}") in site.play("site.yml", "--check")

    site.env.update(BRIEF)
    output = site.play("apply", "--diff")
    once = ["phoebe: 111 to create, 1 to modify (plan-", "create QOS a:", ": 0% done", "+priority: 110\n"]
    assert [output.count(text) for text in (*once, "+++ after: /etc/slurm/slurm.conf")] == [1] * 5, output
    assert sorted(once, key=output.index) == once
    assert output.endswith("The plan is applied.\nFiles changed on 3 hosts: ctl, gpu[1-2].\n")

    site.declare_policy({})
    output = site.play("apply", fails=True)
    assert [output.count(text) for text in ("phoebe: 110 to remove", "The plan is refused.")] == [1, 1]
    assert output.endswith("Failed on ctl.\n")
