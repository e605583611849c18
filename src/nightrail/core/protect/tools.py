"""Where each test runner, linter and type checker keeps its settings."""

import re
from collections.abc import Iterable
from fnmatch import translate

from msgspec import Struct


class Tool(Struct, frozen=True):
    """Each field is a list of patterns with spaces between."""

    files: str = ""  # files that are all its own, at any depth
    toml: str = ""  # its tables in pyproject.toml and Cargo.toml
    ini: str = ""  # its sections in setup.cfg and tox.ini
    package: str = ""  # its keys in package.json


def config_names(tools: Iterable[Tool]) -> re.Pattern[str]:
    """Matches the name of a file that is all one of these tools' own."""
    return re.compile("|".join(translate(name) for tool in tools for name in tool.files.split()))


# Protected whatever the checks are, since a check can reach a runner in ways that cannot be followed.
RUNNERS = {
    "pytest": Tool(
        "pytest.ini .pytest.ini pytest.toml .pytest.toml",
        "tool.pytest project.entry-points.pytest11",
        "pytest tool:pytest",
    ),
    "coverage": Tool(".coveragerc .coveragerc.toml", "tool.coverage", "coverage:*"),
    "tox": Tool("tox.toml", "tool.tox", "tox tox:tox testenv testenv:*"),
    "jest": Tool("jest.config.* jest.*.config.* jest.setup.* jest-e2e.json setupTests.*", package="jest"),
    "vitest": Tool("vitest.config.* vitest.*.config.* vitest.workspace.* vitest.setup.*", package="vitest"),
    "mocha": Tool(".mocharc .mocharc.*", package="mocha"),
    "ava": Tool("ava.config.*", package="ava"),
    "nyc": Tool(".nycrc .nycrc.* nyc.config.* .c8rc .c8rc.* .taprc", package="nyc c8 tap"),
    "playwright": Tool("playwright.config.* cypress.config.* karma.conf.* wdio.conf.* jasmine.json"),
    "nextest": Tool("nextest.toml"),
    "junit": Tool("junit-platform.properties testng.xml maven.config"),
    "rspec": Tool(".rspec .rspec-local .simplecov cucumber.yml"),
}

# Protected when a check runs them.
LINTERS = {
    "ruff": Tool("ruff.toml .ruff.toml", "tool.ruff"),
    "mypy": Tool("mypy.ini .mypy.ini", "tool.mypy", "mypy mypy-*"),
    "pyright": Tool("pyrightconfig.json", "tool.pyright tool.basedpyright"),
    "ty": Tool("ty.toml", "tool.ty"),
    "flake8": Tool(".flake8", "tool.flake8", "flake8"),
    "pylint": Tool("pylintrc .pylintrc pylintrc.toml", "tool.pylint", "pylint pylint.*"),
    "black": Tool(toml="tool.black"),
    "isort": Tool(".isort.cfg", "tool.isort", "isort tool:isort"),
    "bandit": Tool(".bandit", "tool.bandit"),
    "lint-imports": Tool(".importlinter", "tool.importlinter", "importlinter importlinter:*"),
    "nox": Tool("noxfile.py"),
    "pre-commit": Tool(".pre-commit-config.yaml"),
    "eslint": Tool(".eslintrc .eslintrc.* eslint.config.* .eslintignore", package="eslintConfig eslintIgnore"),
    "prettier": Tool(".prettierrc .prettierrc.* prettier.config.* .prettierignore", package="prettier"),
    "stylelint": Tool(".stylelintrc .stylelintrc.* stylelint.config.* .stylelintignore", package="stylelint"),
    "biome": Tool("biome.json biome.jsonc"),
    "oxlint": Tool(".oxlintrc.json"),
    "turbo": Tool("turbo.json"),
    "golangci-lint": Tool(".golangci.*"),
    "staticcheck": Tool("staticcheck.conf"),
    "cargo clippy": Tool("clippy.toml .clippy.toml", "lints workspace.lints"),
    "cargo fmt": Tool("rustfmt.toml .rustfmt.toml"),
    "gradlew": Tool("gradle-wrapper.properties checkstyle.xml detekt.yml"),
    "mvnw": Tool("maven-wrapper.properties checkstyle.xml"),
    "rubocop": Tool(".rubocop.yml .rubocop_todo.yml"),
    "standardrb": Tool(".standard.yml"),
    "shellcheck": Tool(".shellcheckrc"),
}

ALIASES = {"basedpyright": "pyright", "py.test": "pytest", "next lint": "eslint", "vue-tsc": "tsc", "gmake": "make"}
CONFIG_OPTIONS = ("-c", "--config", "--config-file", "--rcfile", "--cov-config")
