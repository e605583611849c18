"""The test settings inside build files, each as a table of named parts."""

import re
import tomllib
from collections.abc import Collection
from typing import TYPE_CHECKING

from nightrail.core.formats import Table, array, dig, significant_lines, table
from nightrail.core.source import closing, code, compact

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_CARGO_KEYS = "package.autotests lib.test lib.doctest lib.harness profile.test workspace.default-members"
_MAVEN_PLUGINS = {"maven-surefire-plugin", "maven-failsafe-plugin", "jacoco-maven-plugin"}
_MAVEN_SETTING = re.compile(
    r"skip(?:Tests|ITs|Exec)?|test|(?:excludedG|g)roups|testFailureIgnore|testSourceDirectory"
    r"|(?:maven\.test|surefire|failsafe|jacoco)\.(?!.*version).*"
)
_GRADLE_TESTS = re.compile(r"\b(?:test|testing|testOptions|check|ignoreFailures|excludedTaskNames)\b|Test\b|jacocoTest")
_GRADLE_ELSEWHERE = re.compile(r"\s*(?:dependencies|plugins|repositories|ext|import|\w++(?<=Implementation))\b")
_NPM_KEYS = ("script-shell", "node-options", "ignore-scripts", "if-present")


def cargo(text: str, new_tests: Collection[str]) -> Table:
    """`new_tests` are the allowed new files, from the crate's folder: a target for one of them is allowed too."""
    manifest = tomllib.loads(text)
    targets = [table(target) for target in array(manifest.get("test"))]
    binaries = [table(target) for target in array(manifest.get("bin"))]
    return {key: dig(manifest, key) for key in _CARGO_KEYS.split()} | {
        "[[test]]": [
            each for each in targets if str(each.get("path", f"tests/{each.get('name')}.rs")) not in new_tests
        ],
        "[[bin]]": [each.get("name") for each in binaries if False in (each.get("test"), each.get("harness"))],
    }


def cargo_config(text: str) -> Table:
    config = tomllib.loads(text)
    return {f"target.{name}.runner": dig(target, "runner") for name, target in table(config.get("target")).items()} | {
        f"alias.{name}": dig(config, f"alias.{name}") for name in ("clippy", "fmt", "nextest", "t")
    }


def maven(text: str) -> Table:
    from xml.etree import ElementTree  # only Maven projects pay for the import

    parts: Table = {}
    for element in ElementTree.fromstring(text or "<project/>").iter():
        if _tag(element) == "plugin" and (plugin := element.findtext("{*}artifactId", "").strip()) in _MAVEN_PLUGINS:
            settings = [child for child in element if _tag(child) in ("configuration", "executions")]
            parts.setdefault(plugin, []).extend(map(_canonical, settings))
        elif _tag(element) in ("properties", "build"):
            for child in element:
                if _MAVEN_SETTING.fullmatch(_tag(child)):
                    parts.setdefault(_tag(child), []).append(_canonical(child))
    return parts


def _tag(element: "Element") -> str:
    return element.tag.rpartition("}")[2]


def _canonical(element: "Element") -> object:
    return _tag(element), element.attrib, (element.text or "").split(), [_canonical(child) for child in element]


def gradle(text: str) -> Table:
    """The statements and blocks that speak of tests."""
    source = code(text, "java", keep_strings=True).replace("'", '"')
    statement = re.compile(r"([^{}\n;]++)(\{)?")
    found, position = [], 0
    while match := statement.search(source, position):
        position = match.end()
        elsewhere = _GRADLE_ELSEWHERE.match(match[1])
        if elsewhere or _GRADLE_TESTS.search(match[1]):
            position = closing(source, match.start(2)) if match[2] else position
            found += [] if elsewhere else [compact(source[match.start() : position])]
    return {"the test settings": sorted(found)}


def vite(text: str) -> Table:
    source = code(text, "javascript", keep_strings=True).replace("'", '"')
    block = re.search(r'\btest"?\s*+:\s*+\{', source)
    return {"test": block and compact(source[block.start() : closing(source, block.end() - 1)])}


def rakefile(text: str) -> Table:
    blocks = re.split(r"\n(?=\S)(?!end\b)", "\n".join(significant_lines(text)))
    about_tests = re.compile(r"(?!desc\b|require\b).*?(?:\b(?:test|spec|default)\b|TestTask|RakeTask)")
    return {"the test tasks": [compact(block) for block in blocks if about_tests.match(block)]}


def npmrc(text: str) -> Table:
    pairs = (line.partition("=") for line in significant_lines(text))
    settings = {key.strip("\"' \t"): value.strip() or "true" for key, _, value in pairs}
    return {key: settings.get(key) for key in _NPM_KEYS}
