import json
import random
import re

import jsonschema
import pytest
import yaml
from support.cluster import ROOT

from plugins.module_utils._model.objects import Key
from plugins.module_utils._plan.change import Change
from plugins.plugin_utils.export import as_files
from plugins.plugin_utils.markdown import as_markdown, whole_markdown
from plugins.plugin_utils.reports import as_json


def report(changes, write=as_markdown, **more):
    result = {"plan_id": "plan-1", "summary": "some", "changes": [change.to_json() for change in changes], **more}
    data = as_json(result, {"cluster": "phoebe"}, preview=True)
    jsonschema.validate(data, json.loads((ROOT / "docs/schemas/plan.schema.json").read_text()))
    return write(data)


def test_2000_changes_fit_a_comment_with_risks_before_changes():
    actions = ["create", "modify", "remove", "release"]
    changes = [
        Change(Key("association", "a" * 200, f"u{n}"), actions[n % 4], {"max_jobs": str(n)}, {"comment": f"{n}*" * 200})
        for n in range(2000)
    ]
    risk = {"kind": "stranded_jobs", "message": "job 7 would never start", "jobs": ["7"], "users": ["u1"]}
    text = report(changes, impact=[risk] * 100, notices=["w" * 2000] * 100)
    assert len(text) < 65536
    assert text.index("| association | 500 | 500 | 500 | 500 |") < text.index("job 7") < text.index("### Remove (500)")
    assert text.count("more, in plan-full.md | |") == 4
    whole = report(changes, whole_markdown)
    assert [change for change in changes if f"association {change.key.user} in" not in whole] == []


@pytest.mark.parametrize("count", [3, 12, 1500, 30000])
def test_a_page_is_cut_only_if_it_must_be_and_the_whole_one_names_everybody(count):
    users = [f"user{n}" for n in range(count)]
    effects = [{"kind": "gains_access", "message": "new access", "users": users, "accounts": {"lab": [*users, "root"]}}]
    text, whole = (report([], write, effects=effects) for write in (as_markdown, whole_markdown))
    assert set(re.findall(r"(\w+) in lab", whole)) == {*users, "root"}
    assert len(text) <= 65536
    assert (text == whole) == (len(whole) <= 65536) == (count < 30000)
    assert ("<details>" in text) == (count > 10)


def test_a_field_that_stays_unset_is_not_listed():
    text = report([Change(Key("association", "a", "u"), "modify", {"qos": ""}, {"qos": "+long"})])
    assert "| association u in a | qos_add: unset -\\> \\[long\\] |" in text


def test_objects_with_the_same_change_share_a_row():
    text = report(
        [Change(Key("association", "a", f"u{n}"), "modify", {"max_jobs": "1"}, {"max_jobs": "2"}) for n in range(2000)]
    )
    assert "association u1999 in a</details> | max_jobs: 1 -\\> 2 |" in text
    assert len(text.splitlines()) < 25


def test_users_text_stays_text():
    nasty = "<img src=x> | [a](http://b) @all `c` _d_\n# e"
    (row,) = [
        line
        for line in report([Change(Key("qos", "q"), "create", {}, {"description": nasty})]).splitlines()
        if "img" in line
    ]
    assert (
        row == r"""| QOS q | description: "\<img src=x\> \| \[a\](http:&#8203;//b) @&#8203;all \`c\` \_d\_\\n\# e" |"""
    )


class Loader(yaml.SafeLoader):
    pass


Loader.add_constructor("!unsafe", Loader.construct_scalar)
ODD = [
    "no",
    "Off",
    "null",
    "~",
    "2024_01",
    "0123",
    "1e3",
    "1.5",
    "12:00",
    "2024-01-01",
    "*",
    "a: b",
    "a #b",
    "- a",
    "=",
    "<<",
]
ODD += ["{{ x }}", "a,b", "[", "é", "\x85", "\u2028", "a\n", " a", "a ", "@a", "%a", "y", "0x1f", ".inf", "x" * 200]


@pytest.mark.parametrize("seed", range(40))
def test_exported_yaml_reads_back_as_it_was(seed):
    rng = random.Random(seed)
    names = rng.sample(ODD, 8)
    accounts = {
        name: {"description": rng.choice(ODD), "users": rng.choice([names, {name: {"qos": names}}])} for name in names
    }
    info = {
        "cluster": names[0],
        "accounts": accounts,
        "qos": {"q": {"usage_factor": 0.000001}},
        "users": {},
        "partitions": {"p": {"hidden": True, "over_subscribe": "no", "tres_billing_weights": {"cpu": 0.5}}},
        "licenses": {"a@b": {"allowed": "40%"}},
        "reservations": {names[1]: {"start": "2027-01-01T18:00:00", "until": "2027-02-01", "users": names}},
    }
    text = "".join(as_files({**info, "unexpressed": ["two\nlines"], "newer_values": []}).values())
    assert yaml.load(text, Loader) == {f"slurm_policy_{name}": value for name, value in info.items()}
