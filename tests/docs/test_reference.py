"""The pages against the code: commands, flags, links and configs."""

import os
import re
from collections import defaultdict
from urllib.parse import urlsplit

import click
import pytest
import yaml
from docs.pages import PAGES, PROJECT, anchors, blocks, inline, links, rows

from nightrail.cli.main import COMMANDS, nightrail
from nightrail.config.bench import load_bench
from nightrail.config.lint import lint
from nightrail.config.load import parse

REFERENCE = "docs/commands.md"
FLAG = r"(?<![\w#-])--?[a-z][a-z-]*"


def options_of(name):
    """Each option of a command, as the set of its spellings."""
    command = nightrail.get_command(click.Context(nightrail), name)
    return [set(each.opts) for each in command.params if isinstance(each, click.Option)]


def flags_of(*names):
    return set().union(*(option for name in names for option in options_of(name)))


def described():
    """The commands that each row of the reference is about, and the flags that it names."""
    about = [(names, f"{names} {does}") for names, does in rows(REFERENCE, "Command", "Does")]
    about += [(names, flags) for flags, names, _ in rows(REFERENCE, "Flag", "On", "Does")]
    return [(re.findall(r"`([a-z]+)[^`]*`", names), set(re.findall(FLAG, text))) for names, text in about]


def test_the_reference_has_every_command_and_no_other():
    assert {name for names, _ in described() for name in names} == set(COMMANDS)


def test_every_flag_in_the_reference_belongs_to_its_command():
    assert [(names, unknown) for names, flags in described() if (unknown := flags - flags_of(*names))] == []


def test_the_reference_has_every_flag_of_each_command():
    named = defaultdict(lambda: {"--json"})
    for names, flags in described():
        for name in names:
            named[name] |= flags
    named["queue"] |= named["work"]
    assert [(name, option) for name in COMMANDS for option in options_of(name) if not option & named[name]] == []


def test_the_reference_names_the_commands_that_have_no_json():
    listed = re.search(r"takes `--json`, except (.*?)\.", (PROJECT / REFERENCE).read_text(), re.S)[1]
    assert set(re.findall(r"`(\w+)`", listed)) == {name for name in COMMANDS if "--json" not in flags_of(name)}


def test_every_command_line_on_any_page_names_a_real_command_and_its_flags():
    used = [
        (page, name, set(re.findall(FLAG, rest)))
        for page in PAGES
        for text in [*blocks(page, "sh"), *(each.content for each in inline(page, "code_inline"))]
        for name, rest in re.findall(r"(?m)(?:^|[(|] ?)nightrail ([a-z]+)([^#|\n]*)", text)
    ]
    assert len(used) > 50
    assert [each for each in used if each[1] not in COMMANDS or each[2] - flags_of(each[1]) - {"--help"}] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    def resolves(link):
        target = os.path.normpath(os.path.join(os.path.dirname(page), link.path)) if link.path else page
        return (PROJECT / target).exists() and (not link.fragment or link.fragment in anchors(target))

    assert [link.geturl() for link in map(urlsplit, links(page)) if not link.scheme and not resolves(link)] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - set(links("README.md")) == {"README.md"}


def has_key(text, key):
    return re.search(rf"(?m)^{key}:", text)


def completed(text):
    """A part of a config, with what it leaves to the rest of the file."""
    panel = re.search(r"panel: \[(.*?)\]", text)
    agents = {name: {"adapter": "claude-code"} for name in (panel[1].split(", ") if panel else ["worker"])}
    rest = {"agents": agents, "checks": ["true"]}
    return text + "".join(yaml.safe_dump({key: value}) for key, value in rest.items() if not has_key(text, key))


YAML_BLOCKS = {f"{page}:{at}": text for page in PAGES for at, text in enumerate(blocks(page, "yaml"), 1)}


@pytest.mark.parametrize("text", YAML_BLOCKS.values(), ids=YAML_BLOCKS)
def test_a_yaml_block_is_accepted(bare, text):
    bare.write({name: completed("goal: Tidy.\n") for name in re.findall(r"file: ([\w./]+)", text)} | {"block": text})
    if has_key(text, "jobs"):  # a workflow
        steps = (step for job in yaml.safe_load(text)["jobs"].values() for step in job["steps"])
        [ours] = [step for step in steps if "nightrail" in step.get("uses", "")]
        assert ours["with"].keys() <= yaml.safe_load((PROJECT / "action.yml").read_text())["inputs"].keys()
    elif has_key(text, "configs"):
        assert len(load_bench(bare.root / "block").configs) == text.count("loopfile:")
    elif has_key(text, "queue"):
        assert len(bare.json("import", "block")["added"]) == len(yaml.safe_load(text)["queue"])
    else:
        assert [str(each) for each in lint(parse(completed(text))[0]) if each.level == "error"] == []
