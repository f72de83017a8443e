"""What a set of files makes of what a host has."""

from plugins.module_utils._host.plan.file_set import FileSet
from plugins.module_utils._model.host import FILE, FOLDER, SETTINGS_FILES, Host
from plugins.module_utils._model.host_paths import SETTINGS
from plugins.module_utils._model.questions import Answers


def test_programs_that_stay_for_other_settings_are_not_looked_at():
    """Their list may be damaged, which must not stop a run that leaves them alone."""
    host = Host(Answers({SETTINGS_FILES: lambda: frozenset({f"{SETTINGS}/other.json"})}))
    assert (list(FileSet({}).changes(host)), FileSet({}).removes(host)) == ([], False)


def test_a_folder_with_the_name_of_our_settings_is_not_ours(tmp_path):
    host = Host(Answers({FOLDER: lambda path: [], FILE: lambda path: tmp_path.read_text()}))
    assert FileSet({f"{SETTINGS}/some.json": None}).going(host) == []
