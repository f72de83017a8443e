"""A license. One with a server in its name is a resource in slurmdbd, of which each cluster has a share.

The others stand in the Licenses of slurm.conf.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .._model.cluster import Facts, Job, Live
from .._model.command import Command
from .._model.declared import Declared
from .._model.errors import BadValue, Problem, counted, listed
from .._model.fields import Field, by_name
from .._model.findings import STRANDED, Impact, named_jobs
from .._model.names import lower, parse_name
from .._model.objects import Key, State, Values, differing
from .._model.record import Entry
from .._model.releases import RESOURCES_CAN_BE_ABSOLUTE
from .._model.steps import Create, Delete, Modify
from .._model.values import Count
from .._model.view import JOBS, View
from .kind import Backend, Cause, Checks, ConfList, Kind, Module, Moment, OnDemand, Proposal, Review, Section
from .limits import COUNT, TEXT
from .reading import Database, Query, Row
from .writing import Destination, assignments_for, sacctmgr, word, words

LICENSE = "license"
_NAME = re.compile(r"\w[\w.+-]*(@\w[\w.@+-]*)?", re.ASCII)
_ITEM = re.compile(r"([^:=*]+)(?:[:=*]([0-9]+))?")
_OVER_COUNT = "licenses_over_count"


class _Share(Count):
    summary = "A whole number, or a percentage such as `40%`."

    def _parse(self, value: object) -> str:
        match = re.fullmatch(r"(100|[1-9]?[0-9]) ?%", str(value))
        return f"{match.group(1)}%" if match else super()._parse(value)

    def _write(self, value: str) -> str:
        return value.rstrip("%")


# fmt: off
_FIELDS = by_name(
    Field("count", "Count", COUNT, "How many there are. If a script of yours keeps that, leave it out.",
          shared=True, required=True),
    Field("allowed", "Allowed", _Share(),
          "With a server: this cluster's share. Beside a count, it is by default all that other clusters leave.",
          required=True),
    Field("description", "Description", TEXT, "With a server: what it is for. A new one gets its name.", shared=True),
    Field("server_type", "ServerType", TEXT, "With a server: its kind, such as flexlm.", shared=True),
)
# fmt: on
_SHARED = {name: field for name, field in _FIELDS.items() if field.shared}


def is_local(key: Key) -> bool:
    return "@" not in key.name


def parse_license(given: object, keep_user_case: bool = False) -> str:
    name = parse_name(given, keep_case=True)
    if not _NAME.fullmatch(name):
        raise BadValue(f"{name!r} is not the name of a license. Write NAME or NAME@SERVER, in letters, digits and _.+-")
    return lower(name) if "@" in name else name


def _initial(key: Key, parent: str) -> Values:
    return {} if is_local(key) else {"description": key.name.partition("@")[0]}


def seats(values: Values) -> int:
    """How many of a license this cluster's jobs can hold."""
    count, allowed = int(values.get("count", 0)), values.get("allowed", "100%")
    return count * int(allowed[:-1]) // 100 if allowed.endswith("%") else int(allowed)


def counts_in(text: str) -> Counter[str]:
    """Of a list such as matlab:2,vcs@flex. Where a job takes one or another, as in a|b, none is sure."""
    counts: Counter[str] = Counter()
    for item in re.split(r"[,;]", "" if "|" in text else text):
        if match := _ITEM.fullmatch(item):
            counts[match.group(1)] += int(match.group(2) or 1)
    return counts


# slurm.conf


def _read_list(text: str) -> State:
    keys = {Key(LICENSE, name): count for name, count in counts_in(text).items() if _NAME.fullmatch(name)}
    return {key: {"count": str(count)} for key, count in keys.items() if count and is_local(key)}


def _write_list(text: str, wanted: State) -> str:
    have = _read_list(text)
    left = {key: f"{key.name}:{values['count']}" for key, values in sorted(wanted.items()) if values != have.get(key)}
    if not left and have.keys() == wanted.keys():
        return text
    found = []
    for item in re.split(r"[,;]", text):
        key = Key(LICENSE, re.split(r"[:=*]", item)[0])
        found.append(item if have.get(key) == wanted.get(key) else left.pop(key, ""))
    return ",".join(filter(None, (*found, *left.values())))


# slurmdbd


def _queries(facts: Facts) -> list[Query]:
    flags = ("Flags",) if RESOURCES_CAN_BE_ABSOLUTE.holds_on(facts.version) else ()
    return [
        Query(("resource",), ("ID", "Name", "Server", *flags), tuple(_SHARED.values())),
        Query(("resource", "WithClusters"), ("ID", "Cluster", "Allowed")),
    ]


def _read(database: Database) -> Live:
    resources, of_clusters = _queries(database.facts)
    objects, dormant, elsewhere, details, odd = {}, {}, {}, {}, []
    for row in database.rows(resources):
        key, values = Key(LICENSE, lower(f"{row['Name']}@{row['Server']}")), resources.values_in(row)
        if not _NAME.fullmatch(key.name) or "@" in row["Name"]:
            odd.append(key.name)
            continue
        shares = _shares(row["ID"], database.rows(of_clusters))
        own, flags = shares.pop(database.facts.cluster, None), row.get("Flags", "").lower()
        unit = "" if "absolute" in flags else "%"
        details[key] = {
            **values,
            "unit": unit,
            "of_others": "0" if "sharedpool" in flags else str(sum(shares.values())),
        }
        if own is None:
            dormant[key] = values
        else:
            objects[key] = {**values, "allowed": f"{own}{unit}"}
        if shares:
            elsewhere[key] = min(shares)
    running = {}
    for name, total, remote, rest in re.findall(
        r"^LicenseName=(\S+) Total=([0-9]+) .*Remote=(\w+)(.*)", database.shown("licenses"), re.M
    ):
        if " Mode=" in rest:
            details[Key(LICENSE, name)] = {"hierarchical": "yes"}
        elif remote == "no" and ("@" in name or not _NAME.fullmatch(name)):
            odd.append(name)
            details[Key(LICENSE, name)] = {"in_conf": "yes"}
        elif remote == "no":
            running[Key(LICENSE, name)] = {"count": total}
    notes = (
        (f"{counted(len(odd), 'license')} with a name that an inventory cannot have: {listed(odd)}.",) if odd else ()
    )
    return Live(objects, running, dormant=dormant, elsewhere=elsewhere, unexpressed=notes, details=details)


def _shares(resource: str, rows: Sequence[Row]) -> dict[str, int]:
    return {row["Cluster"]: int(row["Allowed"].rstrip("%")) for row in rows if row["ID"] == resource and row["Cluster"]}


def _naming(key: Key) -> list[str]:
    name, __, server = key.name.partition("@")
    return [word("name", name), word("server", server)]


def _share_word(allowed: str) -> str:
    """The older key works in every release."""
    return word("PercentAllowed" if allowed.endswith("%") else "Allowed", allowed.rstrip("%"))


def _change_row(key: Key, patch: Values) -> Iterator[Command]:
    """For a change of texts alone, slurmdbd reads columns that it has not asked for, and can crash. Type averts it."""
    if assignments := assignments_for(_SHARED, patch, {}):
        yield sacctmgr("modify", "resource", "where", *_naming(key), "set", *words(assignments), "Type=License")


def _create(step: Create, destination: Destination) -> Iterator[Command]:
    for key, sent in step.objects.items():
        values = {**_initial(key, ""), **sent}
        add = ["add", "resource", *_naming(key), destination.cluster_word, _share_word(values["allowed"])]
        if key in destination.details:
            yield from _change_row(key, differing(destination.details[key], values))
        else:
            add += ["Type=License", *words(assignments_for(_SHARED, {"server_type": "", **values}, {}))]
            add += [] if values["allowed"].endswith("%") else ["Flags=Absolute"]
        yield sacctmgr(*add)


def _modify(step: Modify, destination: Destination) -> Iterator[Command]:
    """The count comes first, since Slurm checks a share against it, and not the reverse."""
    for key, patch in step.patches.items():
        yield from _change_row(key, patch)
        if "allowed" in patch and patch["allowed"].endswith("%") != step.before[key]["allowed"].endswith("%"):
            flag = f"Flags{'-' if patch['allowed'].endswith('%') else '+'}=Absolute"
            yield sacctmgr("modify", "resource", "where", *_naming(key), "set", flag)
        if "allowed" in patch:
            where = [*_naming(key), destination.cluster_word]
            yield sacctmgr("modify", "resource", "where", *where, "set", _share_word(patch["allowed"]))


def _delete(step: Delete, destination: Destination) -> Iterator[Command]:
    for key in step.keys:
        yield sacctmgr("delete", "resource", "where", *_naming(key), *[destination.cluster_word] * step.keep_rows)


# From what is declared to what Slurm is to hold


def _check_field(key: Key, name: str, value: str) -> None:
    if is_local(key) and name != "count":
        raise BadValue(f"only a license with a server has this. Take it out, or name the license {key.name}@SERVER.")
    if name == "count" and not value:
        raise BadValue("a license always has a count. To leave that to a script of yours, leave the key out.")
    if is_local(key) and value == "0":
        raise BadValue("Slurm drops a license of which there are none. Write `state: absent`.")


def _resolve(declared: Declared, moment: Moment) -> Declared:
    present, problems = dict(declared.present), []
    for key, given in declared.present.items():
        if key.kind == LICENSE:
            try:
                present[key] = _completed(key, given, moment)
            except BadValue as error:
                problems.append(Problem(declared.path(key, "allowed"), str(error)))
    return replace(declared, present=present).with_findings(problems)


def _completed(key: Key, given: Values, moment: Moment) -> Values:
    """With the share in the unit in which Slurm keeps it for this license."""
    live, found = moment.live, moment.as_found(key)
    count = given.get("count") or found.get("count") or live.objects.get(key, {}).get("count", "")
    details, allowed = live.details.get(key, {}), given.get("allowed", "")
    if "hierarchical" in details:
        raise BadValue("this is a hierarchical resource of Slurm's resources.yaml. Change it there.")
    if "in_conf" in details:
        raise BadValue(
            "slurm.conf has a license of this name, and the inventory would add a second. Take it out there."
        )
    if is_local(key):
        if not count:
            raise BadValue("a new license needs a count.")
        return given
    if not count:
        given = {**given, "count": "0"}  # until the site's script sets it
    elif "count" not in given and "allowed" not in given and "allowed" in {**live.objects.get(key, {}), **found}:
        return given
    unit = _unit(key, given if count else {"allowed": allowed}, moment)
    total = int(count or 0)
    if not allowed:
        allowed = f"{max((100 if unit else total) - int(details.get('of_others', 0)), 0)}{unit}"
    elif not unit:
        allowed = str(seats({"count": str(total), "allowed": allowed}))
    elif not allowed.endswith("%"):
        allowed = _percentage(int(allowed), total, live.objects.get(key, {}).get("allowed", ""))
    return {**given, "allowed": allowed}


def _unit(key: Key, given: Values, moment: Moment) -> str:
    """One that this inventory has made, and shares with nobody, follows what is declared. Others keep theirs."""
    if not RESOURCES_CAN_BE_ABSOLUTE.holds_on(moment.facts.version):
        return "%"
    entry, details = moment.mine.get(key, Entry()), moment.live.details.get(key)
    is_own = entry.created and not entry.keep_row and key not in moment.live.elsewhere
    if details and not (is_own and key in moment.live.objects):
        return details["unit"]
    allowed = (entry.removed or {}).get("allowed") or given.get("allowed") or ("" if "count" in given else "%")
    return "%" if allowed.endswith("%") else ""


def _percentage(allowed: int, count: int, now: str) -> str:
    choices = {percent: seats({"count": str(count), "allowed": f"{percent}%"}) for percent in range(101)}
    fitting = [f"{percent}%" for percent, number in choices.items() if number == allowed]
    if not fitting:
        near = sorted(sorted(set(choices.values()), key=lambda number: abs(number - allowed))[:2])
        raise BadValue(
            f"Slurm keeps this share as a whole percentage, and none of {count} gives {allowed}. "
            f"Write {' or '.join(map(str, near))}, a percentage, or another count."
        )
    return now if now in fitting else fitting[0]


# Checks


def _check_shares(proposal: Proposal) -> Iterator[Problem]:
    for key, patch in proposal.patches(LICENSE).items():
        values = proposal.objects[key]
        if "allowed" not in values or "count" not in values or patch.keys().isdisjoint(("count", "allowed")):
            continue
        unit = "%" if values["allowed"].endswith("%") else ""
        others = int(proposal.live.details.get(key, {}).get("of_others", 0))
        if int(values["allowed"].rstrip("%")) + others > (100 if unit else int(values["count"])):
            theirs = f" and other clusters {others}{unit}" if others else ""
            message = f"this cluster would have {values['allowed']}{theirs}, of a count of {values['count']}."
            yield proposal.problem(key, "allowed", f"{message} Lower the share, or raise the count.")


def _check_not_needed(proposal: Proposal) -> Iterator[Problem]:
    for key in proposal.removed(LICENSE):
        tres = re.compile(rf"(^|,)license/{re.escape(lower(key.name))}=")
        naming = [
            f"{other} ({field})"
            for other, values in proposal.objects.items()
            for field, value in values.items()
            if "tres" in field and tres.search(value)
        ]
        if naming:
            message = f"{key} would be removed, but this names it: {listed(naming)}. Change that too, or keep it."
            yield proposal.problem(key, "", message)


def _jobs_with(key: Key, view: View) -> Mapping[bool, list[tuple[Job, int]]]:
    """By whether they are pending, each with the number that it takes."""
    found: dict[bool, list[tuple[Job, int]]] = {False: [], True: []}
    for job in view.ask(JOBS):
        if (count := counts_in(job.licenses)[key.name]) and not job.has_ended:
            found[job.pending].append((job, count))
    return found


def _review(review: Review) -> Iterator[Impact]:
    proposal = review.proposal
    for key in (*proposal.patches(LICENSE), *proposal.removed(LICENSE)):
        before, left = (seats(state.get(key, {})) for state in (proposal.live.objects, proposal.objects))
        if left >= before:
            continue
        jobs = _jobs_with(key, review.view)
        if (held := sum(count for __, count in jobs[False])) > left:
            running = [job for job, __ in jobs[False]]
            message = (
                f"{named_jobs(running, 'running')} would go on with {held} of {key}, of which {left} would be left."
            )
            yield Impact.on(_OVER_COUNT, running, message)
        if stranded := [job for job, count in jobs[True] if left < count <= before]:
            message = f"{named_jobs(stranded, 'pending')} would never start: {left} of {key} would be left."
            yield Impact.on(STRANDED, stranded, message)


# Explaining


def _open_to(association: Key, view: View) -> Iterator[tuple[Key, str]]:
    for key, values in view.live.objects.items():
        if key.kind == LICENSE:
            yield key, f"{sum(count for __, count in _jobs_with(key, view)[False])} of {seats(values)} in use"


def _holds_back(job: Job, view: View) -> Iterator[Cause]:
    for name, asked in counts_in(job.licenses).items():
        key = Key(LICENSE, name)
        if key not in view.live.objects:
            continue
        holders = _jobs_with(key, view)[False]
        total, held = seats(view.live.objects[key]), sum(count for __, count in holders)
        if held + asked > total:
            others = [other for other, __ in holders]
            in_use = f", {held} are held by {named_jobs(others)}" if held else ""
            text = f"the cluster has {total} of {key}{in_use}, and this job asks for {asked}"
            yield Cause(key, "count" if is_local(key) else "allowed", text, [other.id for other in others])


KIND = Kind(
    name=LICENSE,
    fields=_FIELDS,
    reference_title="Fields of a license",
    section=Section(
        "licenses",
        "Licenses by name: NAME in slurm.conf, or NAME@SERVER in slurmdbd.",
        "A map of license names to their fields.",
    ),
    backend=Backend(_queries, _read, _create, _modify, _delete),
    conf_list=ConfList("Licenses", is_local, _read_list, _write_list),
    on_demand=OnDemand(_resolve, open_to=_open_to, holds_back=_holds_back),
    exclusive_word="licenses",
    ignore_word="licenses",
    modules={
        "license": Module(
            names={"name": {"type": "str", "required": True, "description": "NAME, or NAME@SERVER."}},
            state_doc="Whether this cluster has the license. Other clusters keep their shares.",
            settings=("edit_conf", "reconfigure_timeout"),
        )
    },
    parse_name=parse_license,
    initial=_initial,
    checks=Checks(field=_check_field, structure=_check_not_needed, values=_check_shares, review=_review),
)
