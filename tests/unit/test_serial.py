"""Values as JSON text, and back."""

import random

import pytest

from plugins.module_utils._model import serial
from plugins.module_utils._model.cluster import Job
from plugins.module_utils._model.objects import Key
from plugins.module_utils._model.record import Record

TEXTS = ("", "a", "@Key", "@tuple", "@map", "{{ x }}", "\udcff", "é\n")


def random_value(rng, depth):
    text = rng.choice(TEXTS)
    if not depth:
        return rng.choice([text, None, True, 7, 0.5, Key("qos", text), frozenset(rng.sample(TEXTS, 2)), Record(text)])
    members = [random_value(rng, rng.randrange(depth)) for _ in range(rng.randrange(4))]
    return rng.choice(
        [
            members,
            tuple(members),
            {rng.choice(TEXTS): member for member in members},
            {(text, index): member for index, member in enumerate(members)},
            Job("1", "2", text, text, (text,), (), True, tres={text: 1}),
        ]
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_value_comes_back_with_its_types_whatever_its_texts_look_like(seed):
    rng = random.Random(seed)
    value = [random_value(rng, 4) for _ in range(50)]
    back = serial.loads(serial.dumps(value), list)
    assert (back, serial.dumps(back)) == (value, serial.dumps(value))


def test_only_marked_classes_are_written():
    with pytest.raises(TypeError, match="Random is not marked"):
        serial.dumps([random.Random()])


@pytest.mark.parametrize("text", ["", "[]", '{"@Key": []}', '{"@Key": 1}', '{"@Job": {"x": 1}}', '{"@Record": {}}'])
def test_what_is_not_the_expected_value_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        serial.loads(text, Key)
