name: troth ci
description: Lint data contracts, look for drift and breaking changes, build with dbt, and test and compare what was built.
branding:
  icon: check-circle
  color: green

inputs:
  paths:
    description: Contracts, folders or globs, one on each line. By default, the project's contracts.
  working-directory:
    description: The folder to run in.
    default: .
  server:
    description: The contracts' server to test.
  target:
    description: The dbt target to build.
  profiles-dir:
    description: The folder of dbt's profiles.yml.
  base:
    description: The git ref to compare with. By default, the base of the pull request.
  changed:
    description: If `true`, build and test only what changed, and what lies downstream.
    default: "false"
  state:
    description: The folder of production's manifest.json. Only what differs is built, and the rest is deferred.
  skip:
    description: Stages to leave out, with commas between them.
  fail-on:
    description: "`warning`, `error` or `never`."
    default: error
  extras:
    description: The drivers to install with troth, with commas between them, such as `snowflake,s3`.
    default: postgres
  install:
    description: If `false`, use the troth on PATH. Otherwise this revision's is installed, apart from your dbt.
    default: "true"

outputs:
  reports:
    description: A folder with report.md, report.xml, report.sarif, report.json and report.html.
    value: ${{ steps.gate.outputs.reports }}

runs:
  using: composite
  steps:
    # The runner's own may be too old. This one stays off PATH, which holds the Python of your dbt.
    - id: python
      if: inputs.install != 'false'
      uses: actions/setup-python@v5
      with:
        python-version: "3.11 - 3.13"
        update-environment: false

    - name: Install troth
      if: inputs.install != 'false'
      shell: bash
      env:
        INPUT_EXTRAS: ${{ inputs.extras }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/troth"
        "$RUNNER_TEMP/troth/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[${INPUT_EXTRAS}]"

    # Inputs may hold a pull request's text, so they reach the script only as variables.
    - name: troth ci
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SERVER: ${{ inputs.server }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_PROFILES_DIR: ${{ inputs.profiles-dir }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_CHANGED: ${{ inputs.changed }}
        INPUT_STATE: ${{ inputs.state }}
        INPUT_SKIP: ${{ inputs.skip }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_INSTALL: ${{ inputs.install }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/troth-reports.XXXXXX")
        echo "reports=$reports" >> "$GITHUB_OUTPUT"

        arguments=("--fail-on=$INPUT_FAIL_ON")
        for format in md xml sarif json html; do arguments+=("--output=$reports/report.$format"); done
        if [ -n "$INPUT_SERVER" ]; then arguments+=("--server=$INPUT_SERVER"); fi
        if [ -n "$INPUT_TARGET" ]; then arguments+=("--target=$INPUT_TARGET"); fi
        if [ -n "$INPUT_PROFILES_DIR" ]; then arguments+=("--profiles-dir=$INPUT_PROFILES_DIR"); fi
        if [ -n "$INPUT_BASE" ]; then arguments+=("--base=$INPUT_BASE"); fi
        if [ -n "$INPUT_STATE" ]; then arguments+=("--state=$INPUT_STATE"); fi
        if [ -n "$INPUT_SKIP" ]; then arguments+=("--skip=$INPUT_SKIP"); fi
        if [ "$INPUT_CHANGED" = true ]; then arguments+=(--changed); fi
        arguments+=(--)
        while IFS= read -r path; do
          if [ -n "$path" ]; then arguments+=("$path"); fi
        done <<< "$INPUT_PATHS"

        program="$RUNNER_TEMP/troth/bin/troth"
        if [ "$INPUT_INSTALL" = false ]; then program=troth; fi
        "$program" ci "${arguments[@]}"
