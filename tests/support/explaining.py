"""What the playbook explain works out, without the seconds that Ansible takes."""

from plugins.module_utils._model.declared import Declared
from plugins.module_utils._plan.on_demand import widened
from plugins.module_utils._preview.captured import Captured
from plugins.plugin_utils.explain_job import explain_job
from plugins.plugin_utils.explain_people import Situation
from plugins.plugin_utils.origins import Origins


def situation(cluster):
    view = widened(Captured.from_file(cluster.capture(days=0).encode()).view)
    return Situation(view, Origins(view, Declared(), "default", str))


def explained_job(cluster, job):
    return explain_job(situation(cluster), job)
