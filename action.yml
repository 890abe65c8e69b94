name: sassperf check
description: Fails when a CUDA kernel gets slower or breaks its budget. Needs no GPU.
inputs:
  program:
    description: >-
      A program that launches the kernels, and its arguments, one a line. It is recorded without a GPU, so it
      must use the shared CUDA runtime.
    default: ""
  gpu:
    description: The product that the program is recorded for, such as `h100-sxm`.
    default: ""
  contents:
    description: Whether the recording keeps the uploaded data that decides paths and addresses.
    default: "false"
  files:
    description: Listings, cubins, libraries, launch files or folders, one a line. Globs are expanded.
    default: ""
  baseline:
    description: The file that `sassperf baseline` wrote. Without it, only budgets are checked.
    default: ""
  arguments:
    description: Further arguments of `sassperf check`, one a line, such as `--threshold=10`.
    default: ""
outputs:
  markdown:
    description: The path of the report in Markdown, which is also added to the job's summary.
    value: ${{ steps.check.outputs.markdown }}
  junit:
    description: The path of the report in JUnit XML.
    value: ${{ steps.check.outputs.junit }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        # Later steps keep the job's own Python, PATH and LD_LIBRARY_PATH.
        update-environment: false
    - name: Install sassperf
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # In a container or on a self-hosted runner, that Python may not find its library unaided.
      # The job's PYTHONPATH and PYTHONHOME are meant for another Python.
      run: |
        unset PYTHONPATH PYTHONHOME
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        if [ ! -x "$RUNNER_TEMP/sassperf/bin/sassperf" ]; then
          "$PYTHON" -m venv "$RUNNER_TEMP/sassperf"
          "$RUNNER_TEMP/sassperf/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[cuda]"
        fi
    - id: check
      name: Check the kernels
      shell: bash
      # Inputs reach the script as variables, so none of them is ever read as shell code.
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PROGRAM: ${{ inputs.program }}
        GPU: ${{ inputs.gpu }}
        CONTENTS: ${{ inputs.contents }}
        FILES: ${{ inputs.files }}
        BASELINE: ${{ inputs.baseline }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        unset PYTHONPATH PYTHONHOME
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        shopt -s globstar
        IFS=$'\r\n'
        # shellcheck disable=SC2206 # Split into lines, and expanded as globs.
        files=($FILES)
        read -r -d '' -a arguments <<< "$ARGUMENTS" || true
        reports=$(mktemp -d "$RUNNER_TEMP/sassperf-report.XXXXXX")
        printf '%s\n' "markdown=$reports/report.md" "junit=$reports/report.xml" >> "$GITHUB_OUTPUT"
        # A kernel's name must not be taken for a workflow command.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
        echo "::stop-commands::$token"
        status=0
        sassperf="$RUNNER_TEMP/sassperf/bin/sassperf"
        if [ -n "$PROGRAM" ]; then
          read -r -d '' -a program <<< "$PROGRAM" || true
          recording=(--no-gpu "--gpu=$GPU" "--output=$reports/recording")
          if [ "$CONTENTS" = true ]; then recording+=(--contents); fi
          "$sassperf" record "${recording[@]}" -- "${program[@]}" 2>&1 || status=$?
          files+=("$reports/recording/launches.json")
        fi
        if [ "$status" = 0 ]; then
          "$sassperf" check ${BASELINE:+"--baseline=$BASELINE"} "${arguments[@]}" \
            --report "markdown=$reports/report.md" --report "junit=$reports/report.xml" \
            -- "${files[@]}" 2>&1 || status=$?
        fi
        echo "::$token::"
        if [ -f "$reports/report.md" ]; then cat "$reports/report.md" >> "$GITHUB_STEP_SUMMARY"; fi
        exit "$status"
