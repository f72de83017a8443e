"""The collection's own values as JSON text, and back: for a saved view, and for what a run passes on through Ansible.

    dumps({"lab": Key("account", "lab")}) == '{"lab": {"@Key": ["account", "lab", "", ""]}}'

An object with one key that starts with @ stands for a value that JSON has no form for. Only the classes that are marked
with @serializable can be written or made.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)
_Value = TypeVar("_Value")

_PLAIN = (str, int, float, type(None))
# Tag: how to make the value from what stands under the tag.
_MAKERS: dict[str, Callable[[Any], Any]] = {"@tuple": tuple, "@set": frozenset, "@map": dict}
_TAGS: dict[type, str] = {}


def serializable(cls: _Class) -> _Class:
    """For a dataclass or a NamedTuple. One that has a stored format, and so `from_json`, is written in that format."""
    tag = f"@{cls.__name__}"
    if tag in _MAKERS:
        raise TypeError(f"two serializable classes are named {cls.__name__}")
    _TAGS[cls] = tag
    if hasattr(cls, "from_json"):
        _MAKERS[tag] = cls.from_json
    elif dataclasses.is_dataclass(cls):
        _MAKERS[tag] = lambda fields: cls(**fields)
    else:
        _MAKERS[tag] = lambda fields: cls(*fields)
    return cls


def dumps(value: object) -> str:
    return json.dumps(_encoded(value))


def loads(text: str, expected: type[_Value]) -> _Value:
    """Raises ValueError if the text is not such a value."""
    try:
        value = json.loads(text, object_hook=_decoded)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None
    if not isinstance(value, expected):
        raise ValueError(f"this is no {expected.__name__}")
    return value


def _encoded(value: Any) -> Any:
    if isinstance(value, _PLAIN):
        return value
    if type(value) in _TAGS:
        return {_TAGS[type(value)]: _fields_of(value)}
    if isinstance(value, list):
        return [_encoded(member) for member in value]
    if isinstance(value, Mapping):
        return _encoded_mapping(value)
    if isinstance(value, tuple) and not hasattr(value, "_fields"):  # a NamedTuple would lose its class
        return {"@tuple": [_encoded(member) for member in value]}
    if isinstance(value, (set, frozenset)):
        return {"@set": [_encoded(member) for member in sorted(value)]}
    raise TypeError(f"{type(value).__name__} is not marked with @serializable")


def _fields_of(value: Any) -> Any:
    if hasattr(value, "from_json"):
        return value.to_json()
    if isinstance(value, tuple):
        return [_encoded(member) for member in value]
    return {field.name: _encoded(getattr(value, field.name)) for field in dataclasses.fields(value)}


def _encoded_mapping(mapping: Mapping[Any, Any]) -> Any:
    if all(isinstance(key, str) and not key.startswith("@") for key in mapping):
        return {key: _encoded(member) for key, member in mapping.items()}
    return {"@map": [[_encoded(key), _encoded(member)] for key, member in mapping.items()]}


def _decoded(data: dict[str, Any]) -> Any:
    if len(data) == 1:
        ((tag, content),) = data.items()
        if tag in _MAKERS:
            return _MAKERS[tag](content)
    return data
