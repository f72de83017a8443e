"""What features add to slurm.conf comes out again byte for byte."""

import random

import pytest

from plugins.module_utils._host.disk import files_of_this_host
from plugins.module_utils._model.errors import SlurmError
from plugins.module_utils._model.generated import GeneratedPartition
from plugins.module_utils._slurm.conf.edit import ConfEdit
from plugins.module_utils._slurm.conf.hook_lines import is_hooked, site_values
from plugins.module_utils._slurm.conf_files import install
from plugins.module_utils._slurm.local_conf import load_conf

KEYS = ("Prolog", "Epilog", "TaskProlog", "MailProg", "PrologSlurmctld", "JobSubmitPlugins", "PrEpPlugins")
LINES = [
    "Prolog=/a/*",
    "  prolog = /b  # second",
    'Epilog="/with space"',
    "#Epilog=/old",
    "MailProg=/gr\udcf6\udcdfe",
    "JobSubmitPlugins=defaults",
    "TaskProlog=/t\\#1",
    "PartitionName=DEFAULT MaxTime=5",
    "PartitionName=other Nodes=n1",
    "",
]


def edit(path, hooks, generated):
    change = ConfEdit(load_conf(str(path), "c"), {}, hooks, generated)
    install(change.replacements)
    return change.changed


@pytest.mark.parametrize("seed", range(200))
def test_any_sequence_of_edits_is_undone(tmp_path, seed):
    rng = random.Random(seed)
    lines = ["NodeName=n[1-2]", "PartitionName=p \\\n Nodes=n[1-2]", *rng.sample(LINES, rng.randrange(len(LINES)))]
    rng.shuffle(lines)
    cut, end = rng.randrange(len(lines)), rng.choice(["\n", "\r\n"])
    texts = {"slurm.conf": ["Include more", *lines[:cut]], "more": lines[cut:]}
    files = {
        name: (end.join(part) + rng.choice([end, ""])).encode(errors="surrogateescape") for name, part in texts.items()
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    path = tmp_path / "slurm.conf"
    site = {key: site_values(load_conf(str(path), "c"), key, (24, 11), files_of_this_host()) for key in KEYS}
    for _ in range(3):
        hooks = {key: rng.random() < 0.6 for key in KEYS}
        hooks["PrEpPlugins"] &= hooks["PrologSlurmctld"]
        generated = [GeneratedPartition("p", node) for node in ("n1", "n2") if rng.random() < 0.7]
        edit(path, hooks, generated)
        conf = load_conf(str(path), "c")
        assert {key: is_hooked(conf, key) for key in KEYS} == hooks
        assert {key: site_values(conf, key, (24, 11), files_of_this_host()) for key in KEYS} == site
        assert (conf.generated_partitions(), edit(path, hooks, generated)) == (generated, {})
        assert all(line.defaults == conf.partitions["p"].defaults for line in conf.generated.values())
    by_detours = path.read_bytes()
    edit(path, dict.fromkeys(KEYS, False), [])
    assert {name: (tmp_path / name).read_bytes() for name in files} == files
    edit(path, {**hooks, "PrEpPlugins": False}, generated)
    assert hooks["PrEpPlugins"] or path.read_bytes() == by_detours


@pytest.mark.parametrize("by_its_owner", [True, False])
def test_a_retired_partition_names_no_qos_that_the_shared_one_has_dropped(tmp_path, by_its_owner):
    (path := tmp_path / "slurm.conf").write_text("NodeName=n1\nPartitionName=p Nodes=n1 QOS=own AllowQos=a,b\n")
    retired = [GeneratedPartition("p", "n1", retired=True)]
    edit(path, {}, [GeneratedPartition("p", "n1")])
    edit(path, {}, retired)
    line = {"p": "PartitionName=p Nodes=n1 DenyQos=c\n"}
    install(ConfEdit(load_conf(str(path), "c"), line, {}, retired if by_its_owner else None).replacements)
    conf = load_conf(str(path), "c")
    assert (conf.generated["p@n1"].values, conf.generated_partitions()) == (
        {"deny_qos": "c", "qos": "node@n1"},
        retired,
    )
    assert edit(path, {}, retired) == {}


def test_only_newer_versions_run_every_line(tmp_path):
    (path := tmp_path / "slurm.conf").write_text("Prolog=/a\nProlog=/b\nTaskProlog=/a\nTaskProlog=/b\n")
    conf = load_conf(str(path), "c")
    assert [
        site_values(conf, key, version, files_of_this_host())
        for version in ((22, 5), (24, 11))
        for key in ("Prolog", "TaskProlog")
    ] == [*(["/b"], ["/b"], ["/a", "/b"], ["/b"])]


def test_a_hook_that_shares_its_line_is_refused(tmp_path):
    (path := tmp_path / "slurm.conf").write_text("A=1\nProlog=/a MaxJobCount=5\n")
    assert edit(path, {"Prolog": False}, []) == {}
    with pytest.raises(SlurmError, match=r"slurm\.conf:2 has Prolog together with other keys"):
        edit(path, {"Prolog": True}, [])
