# The smallest useful loop. With no `graph`, `worker` writes, the checks run, and `prover` judges the diff.
goal: Make the failing tests pass, by fixing the code that they test.

agents:
  worker: {adapter: claude-code, model: sonnet}
  prover: {adapter: codex}

checks:
  - {name: unit, run: python -m pytest -q}

protect: tests # the tests, and the settings that select them

rails:
  max_iterations: 4
  max_cost_usd: 5
  forbidden_paths: [.github/]
