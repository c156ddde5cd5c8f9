#!/bin/sh
# Stands in for git where git starts itself. `push_guard.py` explains why, and links this into a
# folder beside the files that it names.
here=${0%/*}

# Only a push asks for a pack with these options.
case " $* " in
" pack-objects"*" --all-progress-implied "*"--revs "*"--stdout "*) ;;
*) exec "$here/delta-git" "$@" ;;
esac

# Another repository goes by its top folder. A bare one has none, and nobody works in it.
elsewhere=
common=$("$here/delta-git" rev-parse --git-common-dir)
if ! [ "$common" -ef "$here/delta-repository" ]; then
    elsewhere=$("$here/delta-git" rev-parse --show-toplevel 2>/dev/null) ||
        exec "$here/delta-git" "$@"
    if [ "$common" -ef "$common/../.git" ]; then elsewhere=$(cd "$common/.." && pwd); fi
fi

revisions=$(cat)
printf '%s\n' "$revisions" |
    "$here/delta-python" -I -S "$here/delta-client" "$here" "$elsewhere" >&2 || exit 1
printf '%s\n' "$revisions" | "$here/delta-git" "$@"
