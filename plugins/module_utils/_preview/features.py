"""All features together. This is the one loop over them, and the one place where they can be found in conflict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .._features.interface import Context, Contribution, Outcome
from .._features.registry import FEATURES
from .._features.steps import FeatureStep
from .._host.plan.controller import ControllerFiles
from .._host.plan.marks import is_ours
from .._model.declared import Declared
from .._model.errors import InvalidPolicy, PolicyError, Problem
from .._model.findings import Impact, Refusal
from .._model.generated import GeneratedPartition
from .._model.notices import Notice
from .._model.objects import Key
from .._model.record import FeatureRecord
from .._model.view import View
from .._slurm.conf.hook_lines import is_hooked
from .._slurm.conf.hooks import HOOKS, SUBMIT_PLUGINS
from .._slurm.conf.parsed import Conf
from .request import Request


@dataclass(frozen=True)
class Contributions:
    """Of every feature, by its name. There are none in a run whose owner has no features and never had any."""

    declared: Declared  # with the features' objects and problems
    by_feature: Mapping[str, Contribution] = field(default_factory=dict)

    @property
    def hooks(self) -> dict[str, bool]:
        return {key: on for one in self.by_feature.values() for key, on in one.hooks.items()}

    @property
    def generated(self) -> Sequence[GeneratedPartition] | None:
        return next((one.generated for one in self.by_feature.values() if one.generated is not None), None)

    @property
    def late_fields(self) -> list[tuple[Key, str]]:
        return [late for one in self.by_feature.values() for late in one.late_fields]

    @property
    def own_objects(self) -> set[Key]:
        return {key for one in self.by_feature.values() for key in one.own_objects}

    @property
    def warnings(self) -> list[Notice]:
        return [warning for one in self.by_feature.values() for warning in one.warnings]

    @property
    def goals(self) -> dict[str, object]:
        return {name: one.goal for name, one in self.by_feature.items()}

    @property
    def wait_for_jobs(self) -> bool:
        return any(one.waits_for_jobs for one in self.by_feature.values())

    def record(self, old: FeatureRecord, owner: str | None) -> FeatureRecord:
        """As it is once the run is complete."""
        if not self.by_feature or not owner:
            return old
        remembered = {name: value for one in self.by_feature.values() for name, value in one.remembered.items()}
        return old._replace(owner=owner, unloaded=False, **remembered)

    def consequences(self, outcome: Outcome) -> AllConsequences:
        by_feature = {name: one.consequences(outcome) for name, one in self.by_feature.items()}
        _refuse_conflicts({name: _claimed_files(one.controller_files) for name, one in by_feature.items()})
        each = by_feature.values()
        return AllConsequences(
            controller_files=_merged([one.controller_files for one in each]) if each else None,
            node_files={name: one.node_files for name, one in by_feature.items() if one.node_files is not None},
            needed_hosts=sorted({host for one in each for host in one.needed_hosts}),
            steps=[step for one in each for step in one.steps],
            moved_jobs=sum(one.moved_jobs for one in each),
            warnings=[warning for one in each for warning in one.warnings],
            refusals=[refusal for one in each for refusal in one.refusals],
            impact=[item for one in each for item in one.impact],
        )


@dataclass(frozen=True)
class AllConsequences:
    """The Consequences of all features together."""

    controller_files: ControllerFiles | None  # None in a run without features
    node_files: Mapping[str, object]  # by feature
    needed_hosts: Sequence[str]
    steps: Sequence[FeatureStep]
    moved_jobs: int
    warnings: Sequence[Notice]
    refusals: Sequence[Refusal]
    impact: Sequence[Impact]


def _merged(parts: Sequence[ControllerFiles]) -> ControllerFiles:
    return ControllerFiles(
        hooks={key: site for part in parts for key, site in part.hooks.items()},
        settings={path: text for part in parts for path, text in part.settings.items()},
        settings_meanwhile={path: text for part in parts for path, text in part.settings_meanwhile.items()},
        services=[service for part in parts for service in part.services],
        submit_script=next((part.submit_script for part in parts if part.submit_script), None),
    )


def questions_for_hosts(request: Request, declared: Declared, view: View, conf: Conf) -> dict[str, object]:
    """What the selected features must know of the other hosts before they can plan, by the features' names."""
    if not _has_features(request, declared, view):
        return {}
    context = Context(view, conf, request.settings, declared, is_selected=True)
    questions = {
        feature.name: feature.planner().question(declared.features.get(feature.name), context)
        for feature in FEATURES
        if feature.tag in request.parts
    }
    return {name: question for name, question in questions.items() if question is not None}


def contributions(request: Request, declared: Declared, view: View, conf: Conf) -> Contributions:
    if not _has_features(request, declared, view):
        return Contributions(declared)
    holder = view.record.features.owner
    if holder not in ("", request.owner) and _is_any_installed(view, conf):
        message = (
            f"Owner {request.owner} declares {', '.join(sorted(declared.features))}, but owner {holder} has the "
            "features that add to slurm.conf, and one owner must have them all."
        )
        return Contributions(declared.with_findings([Problem((), message)]))
    by_feature = {}
    for feature in FEATURES:
        planner, settings = feature.planner(), declared.features.get(feature.name)
        context = Context(view, conf, request.settings, declared, is_selected=feature.tag in request.parts)
        if context.is_selected and not view.is_captured and planner.question(settings, context) is not None:
            context = replace(context, survey=_answers(feature.name, view))
        contribution = planner.plan(settings, context)
        by_feature[feature.name] = contribution
        declared = declared.with_objects(contribution.objects, contribution.paths).with_findings(contribution.problems)
    _refuse_conflicts({name: _claimed(contribution) for name, contribution in by_feature.items()})
    return Contributions(declared, by_feature)


def _has_features(request: Request, declared: Declared, view: View) -> bool:
    """Whether the run's owner declares any, or was the last to do so."""
    return bool(request.owner) and (bool(declared.features) or view.record.features.owner == request.owner)


def _is_any_installed(view: View, conf: Conf) -> bool:
    if conf.generated or any(is_hooked(conf, key) for key in (*HOOKS, SUBMIT_PLUGINS)):
        return True
    paths = [feature.planner().settings_file for feature in FEATURES]
    return any(is_ours(view.host, path) for path in paths if path)


def _answers(feature: str, view: View) -> dict[str, object]:
    if view.survey is None:
        raise PolicyError(f"{feature} needs the nodes' answers, which this view lacks. Save the view anew.")
    return {host: answers[feature] for host, answers in view.survey.items() if feature in answers}


def _claimed(contribution: Contribution) -> list[str]:
    claimed = [*map(str, contribution.objects), *contribution.hooks, *contribution.remembered]
    return claimed if contribution.generated is None else [*claimed, "the generated partitions"]


def _claimed_files(files: ControllerFiles) -> list[str]:
    claimed = [*files.hooks, *files.settings, *(service.unit for service in files.services)]
    return [*claimed, "job_submit.lua"] if files.submit_script else claimed


def _refuse_conflicts(claims: Mapping[str, Iterable[str]]) -> None:
    """`claims` has what each feature sets. No two may set the same."""
    first: dict[str, str] = {}
    problems = []
    for name, things in claims.items():
        for thing in things:
            other = first.setdefault(thing, name)
            if other != name:
                problems.append(Problem((name,), f"this sets {thing}, and so does {other}. Change one of the two."))
    if problems:
        raise InvalidPolicy(problems)
