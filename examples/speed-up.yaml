# A long search for speed. The benchmark is out of the agent's reach, and each pass starts from the agent's own notes.
goal: Make benchmarks/large_cart.py finish within two seconds, with no change in behaviour.

agents:
  worker: {adapter: claude-code, model: sonnet}
  reviewer: {adapter: codex}

graph:
  tune:
    role: executor
    agent: worker
    context: fresh
    prompt: Profile first. Try one idea in each pass, and note what it gained.
  review:
    role: critic
    agent: reviewer
    of: tune
    after: fast
    prompt: Fail a change that is fast only on the benchmark's own input.

checks:
  - {name: unit, run: python -m pytest -q}
  - {name: fast, run: python -m benchmarks.large_cart, timeout_ms: 2000}

protect: tests

rails:
  max_iterations: 10
  stall_after: 6 # one timeout reads like another, even while the code gets faster
  max_cost_usd: 15
  max_wall_minutes: 120
  forbidden_paths: [benchmarks/, .github/]
