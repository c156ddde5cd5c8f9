"""The command line. Each command is a module, which is listed in `main.COMMANDS`.

The module's `configure(parser)` adds the command's flags, and its `main(arguments)` returns the
exit code. Many import the core inside their functions, so that `--help` and bad usage are quick.
"""
