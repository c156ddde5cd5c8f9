#!/bin/sh
# Stands in for git where git starts itself. `push_guard.py` explains why, and links this into a
# folder beside the files that it names.
here=${0%/*}

# Only a push asks for a pack with these options.
case " $* " in
" pack-objects"*" --all-progress-implied "*"--revs "*"--stdout "*) ;;
*) exec "$here/delta-git" "$@" ;;
esac

# Tests push from repositories of their own, which are not the project's work.
[ "$("$here/delta-git" rev-parse --git-common-dir)" -ef "$here/delta-repository" ] ||
    exec "$here/delta-git" "$@"

revisions=$(cat)
printf '%s\n' "$revisions" | "$here/delta-python" -I -S "$here/delta-client" "$here" >&2 || exit 1
printf '%s\n' "$revisions" | "$here/delta-git" "$@"
