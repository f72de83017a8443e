import pytest

from plugins.module_utils._ledger.entries import parse_ledger
from plugins.plugin_utils.inputs import Inputs
from plugins.plugin_utils.proposals import add_proposals

ENTRIES = [
    {"id": "INC-1", "job": "1301_7", "refund": "12.5%", "reason": "Lüfter, again; =1+1"},
    {
        "id": "2",
        "account": "physics",
        "charge": {"raw_usage": "2.5", "tres_minutes": {"cpu": "60"}},
        "reason": "{{ x }}",
    },
]
PLAIN = (
    "id,job,account,refund,charge,reason\n"
    'INC-1,1301_7,,12.5%,,"Lüfter, again; =1+1"\n'
    "2,,physics,,raw_usage=2.5 cpu=60,{{ x }}\n"
)
GERMAN = (
    "sep=;\r\nErstattungen;;\r\n;;;;;\r\n"
    '"ID"; Job ID ;ACCOUNT;Refund;Charge;Reason;Notes;;\r\n'
    'INC-1;1301_7;;12,5 %;;"Lüfter, again; =1+1";"two\r\nlines";;\r\n'
    ";;;;;\r\n"
    "2;;physics;;raw_usage = 2,5, CPU=60;{{ x }}\r\n"
)


def load(tmp_path, content, name="ledger.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    inputs = Inputs.from_variables({"slurm_policy_ledger_files": [name]}, str)
    inputs.add_ledger_files([str(tmp_path)])
    problems = [*inputs.problems, *parse_ledger(inputs.policy, False, 0).problems]
    return inputs.policy.get("ledger"), [inputs.located(one).replace(f"{tmp_path}/", "") for one in problems]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r").encode("utf-8-sig"),
        GERMAN.encode("cp1252"),
        GERMAN.replace(";", "\t").replace("again\t", "again;").encode("utf-16"),
    ],
    ids=["plain", "BOM and CR", "semicolons", "tabs in UTF-16"],
)
def test_csv_as_spreadsheets_save_it(tmp_path, content):
    assert load(tmp_path, content) == (ENTRIES, [])


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("", "ledger.csv has no header"),
        ("id,reason,refnud\n", "ledger.csv:1: the column refnud is unknown, or stands twice. Did you mean refund?"),
        ("title\nid,job,refund,reason\n\na,1,all,x, y\n", "ledger.csv:4 has a cell under no column"),
        ('id,job,refund,reason\na,1,all,"x\n', "ledger.csv:2 cannot be read as CSV"),
        ("id;account;charge;reason\na;p;raw_usage=1,000;x\n", "ledger.csv:2: 1,000 can be read with thousands or with"),
        ("id;account;charge;reason\na;p;5 cpu=1;x\n", "ledger.csv:2: '5 cpu=1' cannot be read"),
        ('id,job,refund,reason\na,1,all,"x\ny"\nA,2,all,z\n', "ledger.csv:4: an earlier entry has the id A too"),
        ("id,job,refund,reason\na,1.30E+07,all,x\n", "ledger.csv:2: '1.30E+07' is not one job"),
        ("id,job,refund,reason\na,1,0.5,x\n", "ledger.csv:2: '0.5' does not say how much"),
        ("id,job,refund,reason\na,1,all,\n", "ledger.csv:2: this lacks reason"),
    ],
)
def test_csv_errors_name_file_and_line(tmp_path, content, error):
    (found,) = load(tmp_path, content)[1]
    assert error in found


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (
            "- {id: a, reason: x, job: 1, refund: all}\n- id: b\n  job: 1301_7\n",
            "l.yml:3: job: YAML read 1301_7 as the number 13017",
        ),
        (
            "- {id: a, reason: x, job: 1, charge: 1:00:00}\n",
            "l.yml:1: charge: YAML read 1:00:00 as the number 3600. Quote",
        ),
        ("- {id: a\n", "l.yml:2 is not valid YAML"),
        ("", "l.yml is empty, which would reverse"),
        ("a: 1\n", "l.yml:1: this is a map, but must be a list"),
    ],
)
def test_yaml_errors_name_file_and_line(tmp_path, content, error):
    assert error in load(tmp_path, content, "l.yml")[1][0]


def test_a_missing_file_is_not_an_empty_one():
    inputs = Inputs.from_variables({"slurm_policy_ledger_files": ["gone.csv"]}, str)
    inputs.add_ledger_files(["/nowhere"])
    assert (inputs.has_gaps, "there is no /nowhere/gone.csv" in inputs.problems[0].message) == (True, True)


def test_proposals_are_added_to_what_a_reviewer_has_left(tmp_path):
    path, kept = tmp_path / "p.yml", "# checked\n- {id: a, job: '1', refund: 50%, reason: mine}"
    path.write_text(kept)
    proposals = [{"id": name, "job": "2_1", "refund": "all", "reason": 'ran on "n[1-2]"'} for name in "abc"]
    assert add_proposals(str(path), proposals, ["c"], check_mode=False) == ["b"]
    assert path.read_text().startswith(kept)
    assert load(tmp_path, path.read_text(), "p.yml")[0][1] == proposals[1]
