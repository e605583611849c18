import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from nightrail.cli.schema import command
from nightrail.config.descriptions import DESCRIPTIONS
from nightrail.config.lint import lint
from nightrail.config.load import parse
from nightrail.core.errors import ConfigError

PROJECT = Path(__file__).parents[2]
SCHEMA = json.loads(CliRunner().invoke(command).stdout)
PLACES = {
    "Loop": lambda keys: keys,
    "Agent": lambda keys: {"agents": {"a": {"adapter": "mock"} | keys}},
    "Permissions": lambda keys: {"agents": {"a": {"adapter": "mock", "permissions": keys}}},
    "Node": lambda keys: {"graph": {"n": {"role": "gate"} | keys}},
    "Check": lambda keys: {"checks": [{"run": "a"} | keys]},
    "Tally": lambda keys: {"verdict": {"policy": keys}},
    "VerdictRule": lambda keys: {"verdict": keys},
    **{name: lambda keys, name=name: {name.lower(): keys} for name in ("Rails", "Scope", "Workspace", "Sandbox")},
}
KEYS = [(section, key) for section in PLACES for key in (*DESCRIPTIONS[section], "x-anchor", "unknown")]
SCALARS = st.sampled_from([None, True, False, -1, 0, 0.5, 1, 2.0, 1e20, "", "3", "a/", "tests", "off", "safe"])
VALUES = SCALARS | st.lists(SCALARS, max_size=1) | st.dictionaries(st.just("a"), SCALARS)


def test_the_schema_is_valid_and_describes_keys():
    Draft7Validator.check_schema(SCHEMA)
    assert "--goal" in SCHEMA["properties"]["goal"]["description"]


@settings(max_examples=500)
@given(st.sampled_from(KEYS), VALUES)
def test_the_schema_accepts_exactly_what_the_loader_does(place, value):
    section, key = place
    config = PLACES[section]({key: value})
    if Draft7Validator(SCHEMA).is_valid(config):
        parse(json.dumps(config))
    else:
        with pytest.raises(ConfigError):
            parse(json.dumps(config))


def test_the_manual_covers_every_key_and_rule_and_its_examples_are_sound():
    manual = (PROJECT / "docs/config.md").read_text()
    source = "".join(path.read_text() for path in (PROJECT / "src/nightrail/config").rglob("*.py"))
    assert set(re.findall(r"\bL0\d\d\b", source)) == set(re.findall(r"\bL0\d\d\b", manual))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", manual))))
    assert {key for keys in DESCRIPTIONS.values() for key in keys} <= named
    assert [lint(parse(example)[0]) for example in re.findall(r"(?s)```yaml\n(.*?)```", manual)] == [[], []]
