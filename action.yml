name: nightrail
description: Drive coding agents until the project's checks and reviews pass. The step fails unless the work is verified.
branding:
  icon: moon
  color: purple

inputs:
  loopfile:
    description: The config, relative to working-directory. By default, the project's own.
  working-directory:
    description: The folder to work in.
    default: .
  goal:
    description: Replaces the config's goal.
  issue:
    description: An issue to take the goal from, as a number, OWNER/REPO#NUMBER or a URL.
  pr:
    description: Whether to push verified work and open a pull request.
    default: "false"
  auto-approve:
    description: Whether to approve every approval. Otherwise one parks the run, and the step fails.
    default: "false"
  github-token:
    description: For `issue` and `pr`, and handed on only with one of them. Agents can then read it.
    default: ${{ github.token }}

outputs:
  status:
    description: verified, halted, parked, aborted or blocked; or error, if no run took place.
    value: ${{ steps.run.outputs.status }}
  run-id:
    description: The run's id.
    value: ${{ steps.run.outputs.run-id }}
  cost-usd:
    description: Dollars, as the agents' tools reported them.
    value: ${{ steps.run.outputs.cost-usd }}
  estimated-cost-usd:
    description: Further dollars, priced from tokens. Empty if there are only tokens with no known price.
    value: ${{ steps.run.outputs.estimated-cost-usd }}
  journal:
    description: The path of the run's journal.
    value: ${{ steps.run.outputs.journal }}
  pr:
    description: The pull request's URL.
    value: ${{ steps.run.outputs.pr }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false # the checks keep the job's own Python

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/nightrail"
        "$RUNNER_TEMP/nightrail/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"

    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_LOOPFILE: ${{ inputs.loopfile }}
        INPUT_GOAL: ${{ inputs.goal }}
        INPUT_ISSUE: ${{ inputs.issue }}
        INPUT_PR: ${{ inputs.pr }}
        INPUT_AUTO_APPROVE: ${{ inputs.auto-approve }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      # -I keeps a folder of the project from standing in for the package.
      run: exec "$RUNNER_TEMP/nightrail/bin/python" -I -m nightrail.github.action
