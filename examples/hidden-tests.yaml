# The agent builds from the spec, and cannot fit its code to the tests: it learns only the names of those that fail.
# This needs the sandbox. List exam/ in .gitignore, so that it is not in your history either.
goal: Build what SPEC.md describes, with tests of your own.

agents:
  worker: {adapter: claude-code, model: sonnet}

checks:
  - {name: unit, run: python -m pytest -q tests}
  - {name: exam, run: python -m pytest -q exam, hidden: exam}

protect: existing-tests # it may add tests

sandbox: {mode: required}

rails:
  max_iterations: 6
  max_cost_usd: 10
  forbidden_paths: [SPEC.md, .github/]
