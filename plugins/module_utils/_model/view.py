"""The view: all that planning knows of a cluster. Planning asks the view, and never Slurm, a file or the clock."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from . import serial
from .cluster import ConfFiles, Facts, Fairshare, Job, Live, Node, Placed, Reservation, Shown
from .errors import PolicyError
from .host import Host
from .notation import hosts
from .objects import Key
from .questions import Answer, Answers, Question, Readers
from .record import Record

FORMAT = 1

# What every plan asks.
POLICY: Question[Live] = Question("policy")
CONF_FILES: Question[ConfFiles] = Question("slurm.conf")
PARTITIONS: Question[Mapping[str, Shown]] = Question("partitions")
RECORD: Question[Record] = Question("record")

# What only some plans ask.
ON_DEMAND: Question[Live] = Question("kinds on demand")  # the objects of the kinds that POLICY leaves out
JOBS: Question[Sequence[Job]] = Question("jobs")
# Those that only slurmdbd has as running or pending. They keep what they use from being deleted.
RUNAWAY_JOBS: Question[Sequence[Job]] = Question("runaway jobs")
PLACED_JOBS: Question[Sequence[Placed]] = Question("placed jobs")
JOBS_WITH_SEVERAL_QOS: Question[Sequence[str]] = Question("running jobs with several QOS")
NODES: Question[Mapping[str, Node]] = Question("nodes")
# The nodes, FUTURE ones too, and for each whether it is dynamic, and so stands in no file.
DYNAMIC_NODES: Question[Mapping[str, bool]] = Question("dynamic nodes")
RESERVATIONS: Question[Mapping[str, Reservation]] = Question("reservations")
# The raw usage and the TRES seconds of each association, and of each account with all that is below it.
SHARES: Question[Mapping[Key, Mapping[str, float]]] = Question("shares")
FAIRSHARE: Question[Mapping[Key, Fairshare]] = Question("fairshare")
QOS_USAGE: Question[Mapping[Key, int]] = Question("raw usage of QOS")
# The minutes that budgets have counted: of each TRES, and of WALL. It has the QOS, accounts and associations with any.
SPENT: Question[Mapping[Key, Mapping[str, int]]] = Question("spent minutes")
QOS_SPENT: Question[Mapping[Key, Mapping[str, int]]] = Question("spent minutes of QOS")  # that part of it, read faster
DELETED_USERS: Question[frozenset[str]] = Question("deleted users")  # whose names slurmdbd keeps, for their past jobs
HAS_LOGIN: Question[bool] = Question("login")  # of a user's name
UNLOADED_USERS: Question[frozenset[str]] = Question("users whose login slurmctld has not loaded")
GROUP_MEMBERS: Question[Sequence[str] | None] = Question("group")  # of a Unix group's name; None if it is unknown

# Host: for each feature that has asked the hosts something, this host's answer.
Survey = Mapping[str, Mapping[str, object]]


@dataclass(frozen=True)
class View:
    facts: Facts
    now: int
    state_dir: str
    answers: Answers
    survey: Survey | None = None  # None until the other hosts have been asked
    is_captured: bool = False  # then no host can be asked, and features plan without a survey
    widened: Live | None = None  # the policy together with the kinds on demand, once a plan has needed those

    def ask(self, question: Question[Answer], *arguments: Hashable) -> Answer:
        return self.answers.ask(question, *arguments)

    def answering(self, readers: Readers) -> View:
        """The same view, with other answers to these questions."""
        return replace(self, answers=Answers(readers, rest=self.answers))

    @property
    def live(self) -> Live:
        return self.widened or self.ask(POLICY)

    @property
    def partitions(self) -> Mapping[str, Shown]:
        return self.ask(PARTITIONS)

    def nodes_of(self, partition: str) -> list[str]:
        """As slurmctld has them."""
        return hosts(self.partitions.get(partition, {}).get("Nodes", ""))

    @property
    def record(self) -> Record:
        return self.ask(RECORD)

    @property
    def host(self) -> Host:
        """The first controller."""
        return Host(self.answers)

    def saved(self) -> str:
        """As JSON, with the parts that have been asked for so far."""
        known = {"facts": self.facts, "now": self.now, "state_dir": self.state_dir, "survey": self.survey}
        return serial.dumps({"format": FORMAT, **known, "answers": self.answers.known()})

    @classmethod
    def loaded(cls, text: str) -> View:
        try:
            data = serial.loads(text, dict)
            if data["format"] > FORMAT:
                raise PolicyError(f"This view has format {data['format']}, from a newer hpc_policy.slurm. Upgrade.")
            return cls(data["facts"], data["now"], data["state_dir"], Answers(known=data["answers"]), data["survey"])
        except (ValueError, KeyError, TypeError) as error:
            raise PolicyError(f"This is not a saved view ({error}). Save the view anew.") from None
