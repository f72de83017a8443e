"""Names and free text, as Slurm stores them."""

from __future__ import annotations

import re
import string

from .errors import BadValue

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UNFIT = {
    ",": "sacctmgr would read two names",
    '"': "sacctmgr would store a backtick",
    "'": "sacctmgr would store a backtick",
    "\\": "it can crash slurmdbd",
    "|": "sacctmgr's output could not be read back",
}
_UNFIT_RE = re.compile(r"""[,"'\\|\x00-\x1f\x7f\ud800-\udfff]""")
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
MAX_NAME_BYTES = 255


def lower(text: str) -> str:
    """Lower case as Slurm does it: letters outside ASCII stay."""
    return text.lower() if text.isascii() else text.translate(_LOWER)


def parse_name(value: object, keep_case: bool = False) -> str:
    """The name of a QOS, account, user, partition or WCKey."""
    if not isinstance(value, str):
        raise BadValue(f"YAML read this name as {value!r}, not as text. Put it in quotes.")
    if not value or value != value.strip():
        raise BadValue(f"the name {value!r} is empty, or starts or ends with a space. Remove that.")
    unfit = _UNFIT_RE.search(value)
    if unfit:
        why = _UNFIT.get(unfit.group(), "it is not printable")
        raise BadValue(f"the name {value!r} has the character {unfit.group()!r}, and {why}. Choose another name.")
    if len(value.encode()) > MAX_NAME_BYTES:
        raise BadValue(f"the name {value[:30]!r}... is over {MAX_NAME_BYTES} bytes, which is all that Slurm stores.")
    return value if keep_case else lower(value)


def parse_qos_name(value: object) -> str:
    name = parse_name(value)
    if name[0] in "+-":
        raise BadValue(
            f"Slurm reads the {name[0]!r} in {name!r} as a change to a list, not as part of a QOS name. "
            "To change an inherited list, use qos_add and qos_remove."
        )
    return name


def looks_like_template(text: str) -> bool:
    return text.startswith("#jinja2:") or any(mark in text for mark in ("{{", "{%", "{#"))
