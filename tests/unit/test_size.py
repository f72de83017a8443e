"""Input past the limits is refused, under a cap on memory and on processor time."""

import pytest
from support.playbooks import Site, failure

from plugins.module_utils._model.errors import BadValue
from plugins.plugin_utils.ledger_files import read_ledger_file
from plugins.plugin_utils.size import MOST_FILE_BYTES

LISTS = ["&a0 [x, x, x, x, x, x, x, x, x]", *(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(11))]
MERGES = ["&a0 {x: 1}", *(f"&a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}" for n in range(11))]


def bomb(levels):
    return f"[{', '.join(levels)}]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (bomb(LISTS), "more than 3,000,000 values"),
        (bomb(MERGES), "more than 3,000,000 values"),
        ("[" * 30 + "]" * 30, "nested more than 20 deep"),
        ("[" * 5000, "nested too deep"),
        ("&a [*a]", "contains itself"),
        ("#" * (MOST_FILE_BYTES + 1), "more than 50 MB"),
    ],
    ids=["aliases", "merges", "deep", "very deep", "a circle", "large"],
)
def test_a_ledger_file(tmp_path, text, message):
    (tmp_path / "l.yml").write_text(text)
    with pytest.raises(BadValue, match=message):
        read_ledger_file(tmp_path / "l.yml")


def test_an_inventory(tmp_path):
    site = Site(tmp_path, "[slurm_controller]\nctl ansible_ssh_executable=/bin/false\n")
    site.declare(f"slurm_policy_cluster: c\nslurm_policy_qos:\n  q: {{flags: {bomb(LISTS)}}}\n")
    capped = ["prlimit", f"--as={2**30}", "--cpu=30", "ansible-playbook", "hpc_policy.slurm.validate"]
    assert "policy.yml:2: slurm_policy_qos: this has more than 3,000,000 values" in failure(
        site.run(capped, fails=True)
    )
