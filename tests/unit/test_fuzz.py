"""Whatever the text, a parser gives a value or one of our errors, and what is not edited keeps its bytes."""

import random
from contextlib import suppress

import pytest
from slurm_sandbox.config import SLURM_CONF
from support.fuzz import ROUNDS, damaged

from plugins.module_utils._kinds.registry import FIELDS
from plugins.module_utils._ledger.entries import parse_ledger
from plugins.module_utils._model.errors import BadValue, SlurmError
from plugins.module_utils._model.generated import GeneratedPartition
from plugins.module_utils._model.objects import Key
from plugins.module_utils._slurm.conf.edit import ConfEdit, partition_lines
from plugins.module_utils._slurm.local_conf import load_conf
from plugins.plugin_utils.inputs import Inputs

CONF = (
    "PartitionName=DEFAULT DenyQos=b\r\nProlog=/site/*  # ours\nNodeName=n[01-04,9] CPUs=1\ninclude more.conf\n"
    'partitionname=one Nodes=n01 \\\n\tdenyqos = "b,A" QOS=a\\#b\n' + "".join(SLURM_CONF.splitlines(True)[-4:])
)
VALUES = ["12", "1.5", "1-12:30:00", "90:00", "cpu=12,mem=1.5G,gres/gpu:a=3", "a,b", "DenyOnLimit", "within,requeue"]
LEDGERS = {
    "l.csv": 'id,job,start,account,refund,charge,reason\na,13_7,2024-01-02 03:04,,12.5%,,"x, y"\n'
    "b,,,p,,cpu=60 raw_usage=2,z\n",
    "l.yml": "- {id: a, job: '1', start: 2024-01-02T03:04:05Z, refund: '1:00:00', reason: x}\n"
    "- &b {id: b, account: p, charge: {raw_usage: 1.5, tres_minutes: {cpu: 6}}, reason: y}\n- {<<: *b, id: c}\n",
}


@pytest.mark.parametrize("seed", range(3))
def test_slurm_conf(tmp_path, seed):
    rng, path, loaded = random.Random(seed), tmp_path / "slurm.conf", 0
    (tmp_path / "more.conf").write_text("Epilog=/site/epilog")
    for _ in range(ROUNDS):
        path.write_bytes(content := damaged(rng, CONF).encode(rng.choice(["utf-8", "utf-8-sig", "latin-1"]), "replace"))
        with suppress(SlurmError):
            conf = load_conf(str(path), "c")
            assert conf.as_saved(str(path), conf.files[str(path)]).encode(errors="surrogateescape") == content
            assert ConfEdit(conf, partition_lines(conf, conf.state(), {})[0]).changed == {}
            wanted = {Key("partition", name): {"deny_qos": "z"} for name in conf.partitions}
            clones = [GeneratedPartition(name, "n01", False) for name in conf.partitions]
            edit = ConfEdit(conf, partition_lines(conf, wanted, {})[0], {"Prolog": True}, clones)
            loaded += bool(list(edit.diff()))
    assert loaded > ROUNDS / 2


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("", "is empty"), ("include more\0.conf\n", "is damaged"), ("include slurm.conf\n", "includes itself")],
)
def test_a_broken_slurm_conf_is_named(tmp_path, text, complaint):
    path = tmp_path / "slurm.conf"
    path.write_text(text)
    with pytest.raises(SlurmError, match=f"slurm.conf {complaint}"):
        list(ConfEdit(load_conf(str(path), "c"), {}, {"Prolog": True}).diff())


@pytest.mark.parametrize("seed", range(3))
def test_declared_values(seed):
    rng, accepted = random.Random(seed), 0
    types = [field.type for fields in FIELDS.values() for field in fields.values()]
    for text in (damaged(rng, rng.choice(VALUES)) for _ in range(ROUNDS)):
        for kind in types:
            try:
                value = kind.parse(text)
            except BadValue:
                continue
            assert kind.parse(kind.show(value)) == value
            accepted += 1
    assert accepted > ROUNDS


@pytest.mark.parametrize("name", LEDGERS)
def test_ledger_files(tmp_path, name):
    rng, outcomes = random.Random(name), set()
    for _ in range(3 * ROUNDS):
        (tmp_path / name).write_text(damaged(rng, LEDGERS[name]))
        inputs = Inputs.from_variables({"slurm_policy_ledger_files": [name]}, str)
        inputs.add_ledger_files([str(tmp_path)])
        problems = [*inputs.problems, *parse_ledger(inputs.policy, False, 2**31).problems]
        assert all(name in inputs.located(problem) for problem in problems)
        outcomes.add(bool(problems))
    assert outcomes == {False, True}
