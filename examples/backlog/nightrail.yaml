# For `nightrail queue TODO.md`. Each item is the goal of a round, and lands as one checked commit.
agents:
  worker: {adapter: claude-code, model: sonnet, fallback: spare}
  spare: {adapter: copilot-cli} # takes over at a rate limit
  prover: {adapter: codex}

checks:
  - {name: unit, run: python -m pytest -q}

protect: existing-tests

rails: # for each round
  max_iterations: 3
  max_cost_usd: 4
  forbidden_paths: [migrations/, .github/] # an item that needs one asks you, and the night goes on

backlog: # for the night
  branch: nightrail/work
  max_attempts: 2
  max_cost_usd: 25
