"""What a captured view leaves out, since many more people can read it than can log in to the controller."""

from __future__ import annotations

import re
from dataclasses import replace

from .._host.plan.file_set import short_digest
from .._host.plan.marks import MARK, is_settings_path
from .._model.cluster import ConfFiles, Facts
from .._model.host import File
from .._model.record import Record
from .._slurm.conf.parsed import GENERATED, SET_ASIDE

_COMMENT = re.compile(r"(?<!\\)#[^\r\n]*")
_SECRET = re.compile(r'((?:pass|passwd|password|secret|token)\w*\s*=\s*)(?:"[^"\n]*"|\S+)', re.I)
_URL = re.compile(r"://\S+")
# Features copy these lines, and no key of theirs holds a secret.
_OF_PARTITION = re.compile(r"\s*PartitionName\s*=", re.I)


def facts_without_secrets(facts: Facts) -> Facts:
    config = {key: _without_secrets(f"{key}={value}").partition("=")[2] for key, value in facts.config.items()}
    return replace(facts, config=config)


def conf_without_secrets(files: ConfFiles) -> ConfFiles:
    """Every line keeps its number."""
    return replace(files, texts={path: _of_conf(text) for path, text in files.texts.items()})


def record_without_secrets(record: Record) -> Record:
    return replace(record, lines={name: _of_conf(line) for name, line in record.lines.items()})


def file_without_secrets(path: str, file: File | None) -> File | None:
    """Of a file that is the site's own, a plan needs to know only whether it changes, and whether two are alike."""
    if file is None or MARK in file.text or is_settings_path(path):
        return file
    return File(f"withheld {short_digest(file.text)}", file.mode, withheld_checksum=file.checksum)


def _of_conf(text: str) -> str:
    lines = []
    for line in text.split("\n"):
        is_marked = line.startswith(SET_ASIDE) or line.rstrip().endswith(GENERATED.strip())
        code = line if is_marked else _COMMENT.sub("#", line)
        lines.append(code if _OF_PARTITION.match(code) else _without_secrets(code))
    return "\n".join(lines)


def _without_secrets(text: str) -> str:
    return _URL.sub("://withheld", _SECRET.sub(r"\1withheld", text))
