name: python-repl
version: 1.0.0
description: Computes in one Python session that keeps its variables and imports.

tools:
  - name: session_start
    description: Starts a Python session in the workspace. The reply holds its session_id.
    exec: "delta-sessions start python3"

  - name: session_exec
    description: >
      Runs Python code in a session, and returns what it printed and the value of its last
      expression. An exception gives a traceback in stderr and exit_code 1.
    exec: "delta-sessions exec ${session_id}"
    stdin: code

  - name: session_end
    description: Ends a session, discarding its variables.
    exec: "delta-sessions end ${session_id}"
