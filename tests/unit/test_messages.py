"""Errors and warnings name the real cause, once."""

import re
from datetime import datetime

import pytest
from support.cluster import ROOT
from support.playbooks import Site, failure

from plugins.module_utils._features.registry import WARNINGS
from plugins.module_utils._inventory.parse import parse
from plugins.module_utils._ledger.entries import parse_ledger
from plugins.module_utils._model.dates import moment
from plugins.module_utils._model.errors import BadValue
from plugins.module_utils._model.tres import tres_suggestion
from plugins.plugin_utils.ledger_files import read_ledger_file


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, "[slurm_controller]\nctl ansible_ssh_executable=/bin/false\n")
    site.declare("slurm_policy_cluster: phoebe", "cluster.yml")
    return site


def errors(site):
    lines = failure(site.play("validate", fails=True)).splitlines()[1:]
    return [line.replace("inventory/group_vars/all/", "") for line in lines]


@pytest.mark.parametrize(
    ("given", "meant"),
    [("gpu", "gres/gpu"), ("gpus", "gres/gpu"), ("cpus", "cpu"), ("memory", "mem"), ("matlab", "license/matlab")],
)
def test_a_tres_without_its_type(given, meant):
    assert tres_suggestion(given, {"cpu", "mem", "node", "license/matlab"}) == f" Did you mean {meant}?"


def test_each_slip_gets_one_error_with_our_own_spelling(site):
    site.declare(
        """
        slurm_policy_acknowledge: [no_deny_on_limits:long]
        slurm_policy_qos:
          long: {MaxJobsPUU: 1}
        slurm_policy_accounts:
          lab:
            fairshar: 5
            expires: 2027-01-01
        slurm_policy_ledger:
          - id: a
            job: 7
            reason: test
            charge: 1:00:00
        """
    )
    assert [line.split(": ", 2)[2] for line in errors(site)] == [
        "no warning has the name no_deny_on_limits. Did you mean no_deny_on_limit?",
        "unknown key. Did you mean max_jobs_per_user?",
        "unknown key. Did you mean fairshare?",
        "unknown key. See the reference for the keys that are allowed here.",
        'YAML read 1:00:00 as the number 3600. Quote it: "1:00:00".',
    ]


def test_a_section_that_replaces_another_names_both_files(site):
    site.declare("slurm_policy_accounts: {physics: {}}", "a.yml")
    site.declare("# Biology\nslurm_policy_accounts: {biology: {}}", "b.yml")
    (error,) = errors(site)
    assert error.startswith("b.yml:2: slurm_policy_accounts: this replaces all of the slurm_policy_accounts at a.yml:1")

    # A group's variable may be meant to replace that of all.
    (site.variables / "b.yml").rename(site.variables.parent / "slurm_controller.yml")
    assert "[overridden_variable]" in site.play("validate")
    assert "overridden" not in site.play("validate", "-e", "slurm_policy_acknowledge=overridden_variable")


def test_the_table_of_warnings_has_exactly_the_names_that_are_used():
    source = "".join(path.read_text() for path in ROOT.glob("plugins/**/*.py"))
    used = set(re.findall(r'(?:Notice\(\s*|\.warn\(|yield (?:from \(\(|\(\s+)?)"([a-z_]+)",', source))
    assert {name for name in used if "_" in name} == WARNINGS.keys()


@pytest.mark.parametrize(
    ("field", "value", "name"),
    [
        ("max_wall", "48:00", "minutes_and_seconds"),
        ("preempt_exempt_time", "2:30", "minutes_and_seconds"),
        ("max_wall", "48:00:00", None),
        ("max_wall", "1-12:00", None),
        ("grace_time", "2:30", None),
        ("grp_tres_mins", {"cpu": "3M"}, "binary_unit"),
        ("grp_tres_mins", "gres/gpu:a100=10k", "binary_unit"),
        ("grp_tres", {"mem": "3G", "gres/local": "1K", "cpu": 3000000}, None),
        ("grp_tres", {"mem": 64}, "memory_without_unit"),
        ("grp_tres", {"mem": 4096}, None),
        ("grp_tres", "unset", None),
    ],
)
def test_units_that_mislead(field, value, name):
    declared = parse({"qos": {"q": {field: value}}}, keep_user_case=False)
    assert ([notice.name for notice in declared.warnings], declared.problems) == ([name] if name else [], [])


def test_units_that_mislead_in_the_ledger():
    entry = {"id": "a", "account": "lab", "reason": "test", "refund": {"tres_minutes": {"cpu": "3M"}}}
    assert [(one.name, one.about) for one in parse_ledger({"ledger": [entry]}, False, 0).warnings] == [
        ("binary_unit", ("a",))
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("21/03/2026", "21.03.2026", "21 Mar 2026", "21-Mar-26", "3/21/2026", "3/21/26", "March 21, 2026"),
        *("2026/3/21", "21. 3. 2026", "21.03.26", "21-03-2026"),
    ],
)
@pytest.mark.parametrize(("time", "meant"), [("", ()), (" 14:30", (14, 30)), (" 12:05:09 AM", (0, 5, 9))])
def test_dates_with_one_reading(text, time, meant):
    assert moment(text + time) == datetime(2026, 3, 21, *meant).timestamp()


def test_dates_with_two_readings_or_none():
    with pytest.raises(BadValue, match="can be 2026-01-03T00:00:00 or 2026-03-01T00:00:00"):
        moment("01/03/2026")
    for text in ("31/02/2026", "21 Mxr 2026", "46102", "2026-03-21 13:00 PM", ""):
        with pytest.raises(BadValue, match="is not a date"):
            moment(text)


@pytest.mark.parametrize(
    ("other", "meant"), [("21/03/2026", "2026-04-01"), ("03/21/2026", "2026-01-04"), ("2026-03-21", "01/04/2026")]
)
def test_one_date_of_a_column_shows_how_to_read_the_others(tmp_path, other, meant):
    file = tmp_path / "ledger.csv"
    file.write_text(f"id,job,start,refund,reason\na,1,01/04/2026,all,x\nb,2,{other},all,x\n")
    assert read_ledger_file(file)[0][0]["start"].startswith(meant)


def test_a_csv_file_with_only_its_header_is_refused(tmp_path):
    file = tmp_path / "ledger.csv"
    file.write_text("id,job,refund,reason\n,,,\n")
    with pytest.raises(BadValue, match="has only its header, which would reverse its entries"):
        read_ledger_file(file)


@pytest.mark.parametrize(
    ("cell", "job"),
    [
        *((cell, "1241") for cell in ("1241.0", "1,241", "1\xa0241", "1.241E+03", "\uff11241")),
        ("12.410.000", "12410000"),
        *((cell, cell) for cell in ("1.241", "1.24E+07", "1241_0", "1241+0")),
    ],
)
def test_a_job_id_as_a_spreadsheet_saves_a_number(tmp_path, cell, job):
    file = tmp_path / "ledger.csv"
    file.write_text(f"id;job;refund;reason\na;{cell};all;x\n", "utf-8")
    assert read_ledger_file(file)[0][0]["job"] == job
