import random

import pytest

from plugins.filter.partition_keys import partition_keys
from plugins.module_utils._model.errors import SlurmError
from plugins.module_utils._model.objects import Key
from plugins.module_utils._slurm.conf.edit import ConfEdit, partition_lines
from plugins.module_utils._slurm.conf.partition_line import edited
from plugins.module_utils._slurm.conf_files import install
from plugins.module_utils._slurm.local_conf import load_conf


@pytest.mark.parametrize(
    ("line", "wanted", "result"),
    [
        ("PartitionName=a\n", {"deny_qos": "x"}, "PartitionName=a DenyQos=x\n"),
        ("PartitionName=a  # QOS=no\r\n", {"qos": "x"}, "PartitionName=a QOS=x  # QOS=no\r\n"),
        ("PartitionName=a denyqos=Y,x N=1", {"deny_qos": "x,y"}, "PartitionName=a denyqos=Y,x N=1"),
        ("PartitionName=a \\\n  DenyQos=x \\ # c\n  N=1\n", {}, "PartitionName=a \\\n \\ # c\n  N=1\n"),
        ("PartitionName=a DenyQos=x,\\\ny N=1\n", {"deny_qos": "z"}, "PartitionName=a DenyQos=z N=1\n"),
        ('PartitionName=a Extra="QOS=x" AllowQos=ALL', {"allow_qos": "x"}, 'PartitionName=a Extra="QOS=x" AllowQos=x'),
        ("PartitionName=a", {"deny_qos": "#1,a b"}, 'PartitionName=a DenyQos="\\#1,a b"'),
        ("PartitionName=a DenyQos=\\#1 N=1", {"deny_qos": "x"}, "PartitionName=a DenyQos=x N=1"),
    ],
)
def test_edits(line, wanted, result):
    assert edited(line, {}, wanted) == result


@pytest.mark.parametrize("seed", range(200))
def test_any_edits_give_the_wanted_values_and_are_undone_to_the_byte(seed, tmp_path):
    rng = random.Random(seed)

    def line(name):
        words = rng.sample(
            ["Nodes=n[1-2]", "DenyQos=b,A", 'denyqos = "c"', "AllowQos=ALL", "allowqos=a", "State=UP"], 3
        )
        gaps = [rng.choice([" ", "\t", "  ", " \\\n  ", " \\ # note\n"]) for _ in words]
        return (
            f"PartitionName={name}" + "".join(map(str.__add__, gaps, words)) + rng.choice(["\n", " # QOS=x\n", "\r\n"])
        )

    path, key = tmp_path / "slurm.conf", Key("partition", "p")
    original = ("# top\n" + rng.choice(["", line("DEFAULT")]) + line("p") + line("other")).encode()
    path.write_bytes(original)
    first, lines = load_conf(str(path), "c").state(), {}
    choices = [("allow_qos", "a,b"), ("deny_qos", "a,b"), ("deny_qos", "z"), ("qos", "q")]
    for wanted in [*(dict(rng.sample(choices, rng.randint(0, 3))) for _ in range(3)), first[key]]:
        conf = load_conf(str(path), "c")
        texts, lines = partition_lines(conf, {key: wanted}, lines)
        install(ConfEdit(conf, texts).replacements)
        assert load_conf(str(path), "c").state() == {**first, key: wanted}
    assert path.read_bytes() == original


def test_a_file_that_changes_during_the_run_is_not_overwritten(tmp_path):
    path = tmp_path / "slurm.conf"
    path.write_text("PartitionName=p\n")
    replacements = ConfEdit(load_conf(str(path), "c"), {"p": "PartitionName=p QOS=q\n"}).replacements
    path.write_text("PartitionName=p State=DOWN\n")
    with pytest.raises(SlurmError, match="Somebody changed"):
        install(replacements)
    assert path.read_text() == "PartitionName=p State=DOWN\n"


@pytest.mark.parametrize(("version", "expected"), [((22, 5), "near"), ((23, 2), "top"), ((26, 5), "top")])
def test_a_nested_relative_include(tmp_path, version, expected):
    (tmp_path / "sub").mkdir()
    files = {
        "slurm.conf": "Include sub/outer.conf\nInclude sub/*.conf\n",
        "sub/outer.conf": "Include inner.conf\n",
        "sub/inner.conf": "PartitionName=near\n",
        "inner.conf": "PartitionName=top\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    path = str(tmp_path / "slurm.conf")
    assert list(load_conf(path, "c", version).partitions) == [expected]
    (tmp_path / ("inner.conf" if expected == "near" else "sub/inner.conf")).unlink()
    assert list(load_conf(path, "c").partitions) == [expected]


def test_the_filter():
    partitions = {"gpu": {"DenyQos": ["B", "a"], "qos": "unset"}}
    assert [partition_keys(partitions, name) for name in ("gpu", "other")] == ["DenyQos=a,b", ""]
