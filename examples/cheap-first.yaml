# Three cheap agents race, and the first whose work passes wins. Only if they stall is the dear one called.
goal: Make the failing tests pass, by fixing the code that they test.

agents:
  junior: {adapter: claude-code, model: haiku, escalate: senior}
  senior: {adapter: claude-code, model: opus}

graph:
  fix: {role: executor, agent: junior, panel: 3, race: true}

checks:
  - {name: unit, run: python -m pytest -q}

protect: tests

rails:
  max_iterations: 4
  stall_after: 2
  max_cost_usd: 12
  forbidden_paths: [.github/]
