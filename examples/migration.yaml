# You approve the plan before any code is written, and the result before it counts. Old migrations cannot change.
goal: Store a tip with each order.

agents:
  architect: {adapter: claude-code, model: opus}
  worker: {adapter: claude-code, model: sonnet}

graph:
  plan: {role: planner, agent: architect, prompt: Say what happens to the rows that exist already.}
  approve-plan: {role: gate, after: plan}
  build: {role: executor, agent: worker, after: approve-plan}
  approve-result: {role: gate, after: unit, prompt: "Is this safe to run on real data?"}

checks:
  - name: from-empty
    when: [migrations/]
    run: cat migrations/*.sql | python -c 'import sqlite3, sys; sqlite3.connect(":memory:").executescript(sys.stdin.read())'
  - {name: unit, run: python -m pytest -q}

scope:
  free: [shop/]
  additive: [migrations/, tests/] # new files only

rails:
  max_iterations: 4
  max_cost_usd: 10
  gate_timeout: 600 # then the run parks, and `nightrail resume` asks again
  forbidden_paths: [.github/]
  prod_patterns: [rds.amazonaws.com] # nothing starts while .env or the environment points there
