name: interactive-shell
version: 1.0.0
description: Works in one bash session that keeps its folder and variables.

tools:
  - name: session_start
    description: Starts a bash session in the workspace. The reply holds its session_id.
    exec: "delta-sessions start bash"

  - name: session_exec
    description: >
      Runs a bash command or script in a session, and returns its stdout, stderr and exit_code
      once it finishes. The folder, variables and functions carry over to the next call.
    exec: "delta-sessions exec ${session_id}"
    stdin: command

  - name: session_end
    description: Ends a session and every process that it started.
    exec: "delta-sessions end ${session_id}"
