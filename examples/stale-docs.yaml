# Only the manual may change. Its examples are run, and two reviewers read it beside the code.
goal: Bring README.md up to date with the code. Keep its examples, and correct them.

agents:
  writer: {adapter: claude-code, model: haiku}
  first: {adapter: codex}
  second: {adapter: claude-code, model: sonnet}

graph:
  write: {role: executor, agent: writer}
  facts:
    role: critic
    agent: first
    of: write
    after: examples
    prompt: Compare each statement with the code. Fail on one that is false.
  newcomer:
    role: critic
    agent: second
    of: write
    after: examples
    threshold: 0.8
    prompt: Could someone who is new to the project use it from this text alone?

checks:
  - {name: examples, run: python -m doctest README.md}

scope: [README.md]

rails:
  max_iterations: 3
  max_cost_usd: 3
  forbidden_paths: [.github/]
