# The planner writes the nodes that do the work, and you approve them. Your check and rails hold for any plan.
goal: Add a module that works out the tax on a cart.

agents:
  worker: {adapter: claude-code, model: sonnet}
  reviewer: {adapter: codex}

graph:
  design: {role: planner, agent: worker, generates: graph, rounds: 2}
  vet: {role: critic, agent: reviewer, of: design, prompt: Fail a plan that leaves a part of the goal untested.}
  approve: {role: gate, after: vet}

checks:
  - {name: unit, run: python -m pytest -q}

protect: existing-tests

ledger: true # each verdict and the tree that it judged, for `nightrail ledger`

rails:
  max_iterations: 6
  max_cost_usd: 20
  replan_limit: 2
  forbidden_paths: [.github/]
