# The loop inside a bash session; `interpreter_channel.py` is the other end.
# It uses only what bash 3.2 has, since that is the version on macOS.
#
# Commands and reports travel on descriptors of their own, so output is never parsed. Between
# commands the shell's output is /dev/null, which hides the loop from `set -x` and DEBUG traps.

exec @CHANNEL@<&@GIVEN_CHANNEL@ @REPORTS@>&@GIVEN_REPORTS@
exec @GIVEN_CHANNEL@<&- @GIVEN_REPORTS@>&-
exec @OUT@>&1 @ERR@>&2 @NULL@<>/dev/null >/dev/null 2>&1
BASH_ARGV0=bash
__delta_running= __delta_status=0 __delta_errexit= __delta_trace=()

__delta_repair() {
    __delta_sound=
    builtin printf -v __delta_sound 1
    if [[ ! $__delta_sound ]]; then
        # POSIX mode finds `unset` before any function of that name.
        POSIXLY_CORRECT=1
        unset -f builtin
        unset POSIXLY_CORRECT
    fi
    builtin enable eval export printf pwd read return set trap
}

__delta_report() {
    # Under `set -u`, older versions refuse an unset $! even with a default.
    builtin set -- "$1" "$-"
    builtin set +u
    builtin printf '\0%s\0%s\0%s\0' @TOKEN@ "$1" "0$!"
    builtin printf '%s\036' "${__delta_trace[@]}"
    builtin printf '\0'
    __delta_trace=()
    [[ $2 != *u* ]] || builtin set -u
    builtin pwd -P || ((1))
    builtin printf '\0'
    builtin export -p
    builtin printf '\0%s\0' @TOKEN@.
}

# Reports on the last command, then waits for the next.
__delta_next() {
    __delta_running=
    __delta_repair
    builtin trap -- "$__delta_abort" @SIGNAL@
    __delta_report "$__delta_status" >&@REPORTS@ && builtin printf . >&@CHANNEL@ &&
        IFS= TMOUT= builtin read -r __delta_command <&@CHANNEL@ || builtin exit "$__delta_status"
    builtin printf -v __delta_command %b "$__delta_command"
    builtin export -n __delta_command __delta_errexit __delta_running __delta_sound __delta_status
    [[ ! $__delta_errexit ]] || builtin set -e
    __delta_errexit=
}

# Starts the trace from which `pipe_codes.py` learns the exit codes inside pipes. Only a later command
# can see a pipe's codes, so one is added. A command is left alone if it is incomplete and would
# take that one in, or if the shell has a DEBUG trap of its own.
__delta_trace_pipes() {
    [[ $__delta_command == *[^\|]\|[^\|]* && $- != *v* ]] || builtin return 0
    # Before bash 4.2 a trap overwrites PIPESTATUS, so the command would read a failure as 0.
    case $BASH_VERSION in 3.* | 4.[01].*)
        [[ $__delta_command != *PIPESTATUS* ]] || builtin return 0
    esac
    # After `set -n`, bash only parses. So this prints just the trap and any syntax error.
    [[ ! $(builtin set +x; builtin trap -p DEBUG
        builtin eval $'\\builtin set -n\n{ '"$__delta_command"$'\n}' 2>&1) ]] || builtin return 0
    __delta_command+=$'\n{ __delta_finish && ((1)); } 2>/dev/null'
    __delta_trace=(:)
    builtin trap -- "$__delta_note" DEBUG
}
declare -ft __delta_trace_pipes

__delta_finish() {
    builtin return "$?"
}

# The DEBUG trap. It assigns inside `[[`, which leaves $_ alone. It removes itself once the trace has
# been reported or is full, so that a long loop runs at full speed.
__delta_note='{ [[ ${#__delta_trace[@]} -gt 0 && ${#__delta_trace[@]} -le 2000 &&'
__delta_note+=' ${__delta_trace[${#__delta_trace[@]}]:=${PIPESTATUS[@]/%/,}:${BASH_COMMAND:0:1000}} ]]'
__delta_note+=' || \builtin trap - DEBUG; } 2>/dev/null'

__delta_begin() {
    __delta_running=1
    builtin return "$__delta_status"
}

__delta_leave() {
    __delta_running=
    __delta_report exit >&@SPARE@ || __delta_report exit >&@REPORTS@
}

# On `shift` with too many arguments, bash drops all that it is doing, from any depth of loops and
# functions. It then reads the next line of its input, and each of those starts the loop again.
__delta_abort='{ if [[ $__delta_running ]]; then
    __delta_running=
    [[ $- != *e* ]] || __delta_errexit=1
    \builtin set +e +o posix
    \builtin shift 0 0
fi; } 2>/dev/null'

# One line, so that errors count lines from the command's start. `until`, so that `set -n` ends it.
# Bash undoes the redirections after each command, and with them any that `exec` made.
__delta_loop='until __delta_status=$?; ! __delta_next; do'
__delta_loop+=' __delta_trace_pipes; __delta_begin && ((1));'
__delta_loop+=' \builtin eval -- "$__delta_command" <&@NULL@ >&@OUT@ 2>&@ERR@'
__delta_loop+=' @SPARE@>&@REPORTS@ @REPORTS@>&@NULL@ @CHANNEL@>&@NULL@'
__delta_loop+=' @OUT@>&@NULL@ @ERR@>&@NULL@ @NULL@>&@CHANNEL@; done'

readonly -f __delta_repair __delta_report __delta_next __delta_begin __delta_leave
readonly -f __delta_trace_pipes __delta_finish
readonly __delta_abort __delta_loop __delta_note
trap '{ __delta_leave || ((1)); } 2>/dev/null' EXIT
# Lets an abort run before `set -e` ends the shell over the process that was killed for it.
set -E
trap '{ ((1)); } 2>/dev/null' ERR
