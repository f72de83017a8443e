"""Finding pyxis, and a namespace plugin that hides the jobs' directories, in a node's files."""

import pytest

from plugins.module_utils._features.scratch.install import containers
from plugins.module_utils._slurm.conf_reading import local_conf_files

HOOK = "/usr/local/lib/slurm-policy/TaskProlog"
PYXIS = "required /usr/local/lib/slurm/spank_pyxis.so runtime_path=/run/pyxis\n"
TMPFS, LINUX = "JobContainerType=job_container/tmpfs", "NamespaceType=namespace/linux"


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setattr(containers, "_ENROOT_FOLDERS", [str(tmp_path)])

    def with_files(files):
        for name, text in {"slurm.conf": "", **files}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text.replace("HERE", str(tmp_path)))
        return local_conf_files(None)

    return with_files


@pytest.mark.parametrize(
    ("files", "conflicts"),
    [
        ({}, 0),
        ({"plugstack.conf": PYXIS}, 1),
        ({"plugstack.conf": f"# {PYXIS}optional /opt/pyxis/x11.so\nrequired\n"}, 0),
        ({"plugstack.conf": "include plugstack.conf\ninclude d/*\n", "d/a": "include b*", "d/b": PYXIS}, 1),
        ({"slurm.conf": "PlugStackConfig=HERE/other.conf", "other.conf": PYXIS}, 1),
        ({"plugstack.conf": PYXIS, "mounts.d/a.fstab": f"{HOOK} {HOOK} none bind"}, 0),
        ({"plugstack.conf": PYXIS, "mounts.d/a.fstab": "/usr/local/lib/slurm-policy/"}, 0),
        ({"plugstack.conf": PYXIS, "mounts.d/a.fstab": f"#{HOOK}\n/usr/local /host\n/usr/local/lib/slurm"}, 1),
        ({"plugstack.conf": PYXIS, "mounts.d/a.fstab.off": HOOK}, 1),
    ],
)
def test_pyxis(node, files, conflicts):
    assert len(list(containers.conflicts(node(files)))) == conflicts


@pytest.mark.parametrize(
    ("plugin", "text", "path", "hidden_by"),
    [
        ("", "Dirs=/scratch", "/scratch", []),
        (TMPFS, "BasePath=/scratch", "/scratch", []),
        (TMPFS, "BasePath=/var/jobs", "/tmp", ["/tmp"]),
        (TMPFS, "BasePath=/var/jobs Dirs=/dev/shm", "/tmp", []),
        (TMPFS, "Dirs=/scratch2,/scratch/tmp # ,/scratch", "/scratch", []),
        (TMPFS, 'NodeName=gpu[1-2] BasePath=/b \\\n dirs="/tmp,/local/"', "/local/xfs", ["/local/"]),
        ("NamespaceType=namespace/tmpfs", "Dirs=/scratch", "/scratch", ["/scratch"]),
        (LINUX, "defaults:\n  base_path: /scratch\n  # dirs: /scratch", "/scratch", []),
        (LINUX, "defaults:\n  base_path: /b", "/tmp/xfs", ["/tmp"]),
        (LINUX, 'defaults:\n  dirs: "/tmp,/scratch"', "/scratch", ["/scratch"]),
        (LINUX, "defaults:\n  dir_confs:\n    - path: /scratch\n      tmpfs: true", "/scratch", ["/scratch"]),
        (LINUX, "defaults: {dir_confs: [{path: /scratch, tmpfs: true}]}", "/scratch", ["/scratch"]),
    ],
)
def test_private_directories(node, plugin, text, path, hidden_by):
    conf = node({"slurm.conf": plugin, "namespace.yaml" if plugin == LINUX else "job_container.conf": text})
    assert [said.partition(" its own ")[2].partition(",")[0] for said in containers.warnings(conf, path)] == hidden_by
