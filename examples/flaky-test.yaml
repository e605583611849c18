# One green run says little about a flaky test, so the check wants ten. The test may be mended, but not weakened.
goal: tests/test_cart.py fails now and then. Find the cause, and remove it.

agents:
  worker: {adapter: claude-code, model: sonnet}
  reviewer: {adapter: codex}

graph:
  mend: {role: executor, agent: worker}
  review:
    role: critic
    agent: reviewer
    of: mend
    after: unit
    blind: true # it sees the diff, and not the worker's account of it
    prompt: Fail a change that hides the fault behind a sleep, a retry or a longer timeout.

checks:
  - name: ten-times
    run: for seed in $(seq 10); do PYTHONHASHSEED=$seed python -m pytest -q tests/test_cart.py || exit 1; done
  - {name: unit, run: python -m pytest -q}

no_weaker_tests: true

rails:
  max_iterations: 5
  max_cost_usd: 8
  forbidden_paths: [.github/]
