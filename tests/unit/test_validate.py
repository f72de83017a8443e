"""The validate playbook, with a controller that does not exist, and the published schema."""

import json

import jsonschema
import pytest
import yaml
from support.cluster import ROOT
from support.playbooks import Site, failure

from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._plan.checks import offline_problems
from plugins.plugin_utils.inputs import Inputs

SCHEMA = json.loads((ROOT / "docs/schemas/inventory.schema.json").read_text())


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, "[slurm_controller]\nctl ansible_ssh_executable=/bin/false\n")


def errors(site, *options):
    lines = failure(site.play("validate", *options, fails=True)).splitlines()[1:]
    return [line.removeprefix("inventory/group_vars/all/") for line in lines]


def test_a_valid_inventory_with_anchors_templates_and_parts(site):
    site.declare(
        """
        slurm_policy_cluster: "{{ 'pho' + 'ebe' }}"
        day: 1440
        common: &common {max_wall: 2880, description: !unsafe "{{ text"}
        slurm_policy_qos:
          a: {<<: *common, priority: 1_000}
          b: {max_wall: "{{ day }}", grp_jobs: "{{ nothing | default(omit) }}"}
        slurm_policy_qos__more: "{{ more }}"
        more: {c: {grace_time: 120}}
        """
    )
    assert "valid, with 3 objects" in site.play(
        "validate", "-v", "-e", "slurm_policy_max_removals=5 slurm_policy_adopt=true"
    )


def test_slips_that_yaml_or_ansible_would_let_through(site):
    site.declare(
        """
        slurm_policy_cluster: phoebe
        slurm_policy_acounts: {}
        slurm_policy_qos:
          a: {priority: 1}
          a: {priority: 010}
          b: {description: 2024-01-01, grp_jobs: "{{ undefined }}"}
          c: [1]
          d: {state: absent}
        slurm_policy_qos__more:
          b:
        slurm_policy_users:
        slurm_policy_accounts:
          physics: {qos: [d], default_qos: a, users: [alice, 1234, Alice]}
          Physics:
        slurm_policy_exclusive: [qso]
        """
    )
    expected = [
        ("2: slurm_policy_acounts", "Did you mean slurm_policy_accounts?"),
        ("5: slurm_policy_qos.a.priority", "octal number 8"),
        ("5: slurm_policy_qos.a", "on line 4 too"),
        ("6: slurm_policy_qos.b.description", "as a date"),
        ("6: slurm_policy_qos.b.grp_jobs", "cannot be rendered"),
        ("7: slurm_policy_qos.c", "must be a map"),
        ("10: slurm_policy_qos__more.b", "also declared at inventory/group_vars/all/policy.yml:6"),
        ("11: slurm_policy_users", "this is empty"),
        ("13: slurm_policy_accounts.physics.default_qos", "without access to it"),
        ("13: slurm_policy_accounts.physics.qos", "QOS d would be removed"),
        ("13: slurm_policy_accounts.physics.users[1]", "Put it in quotes"),
        ("14: slurm_policy_accounts.Physics", "declared twice"),
        ("15: slurm_policy_exclusive[0]", "Did you mean qos?"),
    ]
    found = errors(site)
    assert [line.split(": ")[:2] for line in found] == [f"policy.yml:{place}".split(": ") for place, _ in expected]
    assert [line for line, (_, words) in zip(found, expected) if words not in line] == []


def test_a_number_without_a_source_line_is_offered_both_readings(site):
    (line,) = errors(site, "-e", '{"slurm_policy_cluster": "c", "slurm_policy_qos": {"q": {"max_wall": 86400}}}')
    assert line.startswith("slurm_policy_qos.q.max_wall: ")
    assert '"1-00:00:00" or "86400"' in line


@pytest.mark.parametrize("source", ["script", "json", "extra vars"])
def test_an_inventory_without_a_yaml_source(site, source):
    """AWX hands over its inventory as a script, and its other variables as extra vars."""
    qos = {"q": {"max_wall": 120, "grp_wall": 10080, "grace_time": 3600, "preempt_exempt_time": 5}}
    variables = {"slurm_policy_cluster": "phoebe", "slurm_policy_qos": qos}
    options = []
    if source == "script":
        script = site.folder / "inventory/awx"
        script.write_text(f"#!/bin/sh\necho '{json.dumps({'all': {'vars': variables}, '_meta': {'hostvars': {}}})}'\n")
        script.chmod(0o755)
    elif source == "json":
        (site.folder / "inventory/awx.json").write_text(json.dumps({"all": {"vars": variables}}))
    else:
        # What these lines show must not be held against the values that override them.
        site.declare("slurm_policy_qos: {q: {max_wall: 12:00:00}, q: {max_wall: 12:00:00}}")
        options = ["-e", json.dumps(variables)]
    output = site.play("validate", "-v", *options)
    assert "valid, with 1 object" in output
    if source != "json":  # whether Ansible notes a JSON file's name on its values depends on its release
        assert "120 is taken as 120 minutes" in output


def test_times_that_yaml_may_have_changed_get_one_warning():
    qos = {"q": {"max_wall": 120, "grp_wall": 10080, "grace_time": 3600}, "p": {"max_wall": "120", "grp_wall": 59}}
    inputs = Inputs.from_variables({"slurm_policy_qos": qos}, str)
    assert (inputs.problems, inputs.policy) == ([], {"qos": qos})
    assert list(map(inputs.located, inputs.warnings)) == [
        "slurm_policy_qos.q.max_wall: 120 is taken as 120 minutes, but it is also how YAML reads an unquoted 2:00. "
        'To be sure, put it in quotes: "120". The same goes for 1 other time.'
    ]


def test_a_word_that_is_not_known_is_a_typo_unless_newer_values_lists_it():
    policy = {
        "qos": {"q": {"flags": ["DenyOnLimits", "Fresh"], "preempt_mode": "gently,requeue"}},
        "accounts": {"a": {"flags": ["NoUsersAreCoords"]}},
        "users": {"alice": {"admin_level": "auditor"}},
    }
    declared = parse(policy, False)
    assert len(offline_problems(declared)) == 5
    typo, switch = map(str, offline_problems(declared, ["Fresh", "gently", "auditor"]))
    assert typo.startswith("qos.q.flags: 'DenyOnLimits' is not a QOS flag. Did you mean DenyOnLimit?")
    assert "leave it out of the list" in switch


@pytest.mark.parametrize("name", ["before", "after"])
def test_the_published_schema_takes_the_examples(name):
    variables = yaml.safe_load((ROOT / f"docs/examples/phoebe/{name}/policy.yml").read_text())
    assert list(jsonschema.Draft7Validator(SCHEMA).iter_errors({**variables, "other": 1})) == []


@pytest.mark.parametrize(
    "variables",
    [
        {"slurm_policy_qso": {}},
        {"slurm_policy_qos__x": {"q": {"max_wal": 1}}},
        {"slurm_policy_qos": {"q": {"priority": None}}},
    ],
)
def test_the_published_schema_marks_mistakes(variables):
    assert not jsonschema.Draft7Validator(SCHEMA).is_valid(variables)


def test_without_jsonschema_the_error_has_the_command(site):
    site.declare("slurm_policy_cluster: phoebe")
    (site.folder / "jsonschema.py").write_text("raise ImportError")
    site.env["PYTHONPATH"] = str(site.folder)
    assert failure(site.play("validate", fails=True)).endswith(" -m pip install jsonschema")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_inventory_as_windows_saves_it(site, encoding):
    text = "slurm_policy_cluster: phoebe\r\nslurm_policy_qos:\r\n  größe:\r\n    max_wall: 1440\r\n"
    (site.variables / "policy.yml").write_bytes(text.encode(encoding))
    output = site.play("validate", "-v", fails=encoding != "utf-8-sig")
    assert "valid, with 1 object" in output if encoding == "utf-8-sig" else "policy.yml" in output
