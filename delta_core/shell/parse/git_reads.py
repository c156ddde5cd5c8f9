"""Which git commands change nothing, and which files they show."""

import os
import re

from delta_core.shell.parse import git, searchers
from delta_core.shell.parse.file_effects import FileEffects, RecursiveRead
from delta_core.shell.parse.options import may_have, parse_arguments
from delta_core.shell.parse.words import Argv, Word, word_texts

_SHOWS_CONTENT = (
    "diff", "show", "log", "blame", "annotate", "cat-file", "diff-tree", "diff-index", "diff-files",
    "whatchanged", "range-diff",
)  # fmt: skip
_SHOWS_NAMES = (
    "status", "ls-files", "ls-tree", "rev-parse", "rev-list", "describe", "shortlog", "merge-base",
    "name-rev", "show-ref", "show-branch", "for-each-ref", "check-ignore", "check-attr", "cherry",
    "count-objects", "version",
)  # fmt: skip
# For these, the first argument decides. "" is none at all.
_READING_FORMS = {
    "stash": ("list", "show"),
    "remote": ("", "-v", "--verbose", "get-url"),
    "notes": ("", "list", "show"),
    "worktree": ("list",),
    "submodule": ("", "status"),
    "reflog": ("", "show"),
    "config": ("--get", "--get-all", "--get-regexp", "--list", "-l", "get", "list"),
}
_UNSAFE = "--output --ext-diff --open-files-in-pager --help"
_REFLOG_OPTION = re.compile(r"-n|-?\d+|--oneline|--date=.*")
_TEXT_VALUED = "-n -S -G -L --grep --author --since --until --format --pretty --date"
_GREP_VALUED = "-e -f -m -A -B -C --max-depth"
_LIST_VALUED = "--sort --format"
_FILTERS = "-l --list --contains --no-contains --merged --no-merged --points-at"
_LISTING = {
    "branch": f"{_FILTERS} {_LIST_VALUED} -a -r -v --all --remotes --verbose --show-current "
    "--color --no-color",
    "tag": f"{_FILTERS} {_LIST_VALUED} -n",
}


def file_effects(words: Argv) -> FileEffects:
    """Work out the effects of a git command from the words after `git`."""
    call = git.read_call((Word("git"), *words))
    name, found = call.subcommand, parse_arguments(call.arguments, _TEXT_VALUED)
    read_only = (
        not call.altered
        and all(word.known for word in words)
        and not may_have(call.arguments, _UNSAFE)
        and _only_reads(call)
    )
    files: list[Word] = []
    tree = None
    if name == "grep":
        found = parse_arguments(call.arguments, _GREP_VALUED)
        files, patterns = searchers.split_operands(found)
        untracked = found.has("--no-index --no-exclude-standard")
        # An operand that is a revision limits nothing, so only those after `--` count as paths.
        is_limited = bool(files) and "--" in word_texts(words)
        files += patterns
        if not is_limited:
            files.append(Word("."))
        tree = RecursiveRead(ignored=untracked)
    elif name in _SHOWS_CONTENT:
        files = found.operands + found.values("--contents")
        for line_range in found.values("-L"):
            if ":" in line_range.text:
                files.append(Word(line_range.text.rpartition(":")[2]))
        tree = RecursiveRead() if found.has("--no-index") else None
    elif name == "config":
        files = parse_arguments(call.arguments, "-f --file").values("-f --file")
    reads = [_resolve_path(call.folder, file) for file in files]
    lists = [call.folder] if read_only else []
    return FileEffects(read_only, reads=reads, lists=lists, tree=tree)


def _only_lists(call: git.GitCall) -> bool:
    """Whether `git branch` or `git tag` only lists. With a name and no filter, it creates one."""
    found = parse_arguments(call.arguments, _LIST_VALUED)
    options = [option for option, _ in found.options]
    known = _LISTING[call.subcommand].split()
    are_known = all(option in known or option[1:].isdigit() for option in options)
    has_filter = any(option in _FILTERS.split() for option in options)
    return are_known and (has_filter or not found.operands)


def _only_reads(call: git.GitCall) -> bool:
    name, given = call.subcommand, word_texts(call.arguments)
    if name in _LISTING:
        return _only_lists(call)
    if name == "symbolic-ref":
        refs = [text for text in given if text not in ("--short", "-q", "--quiet")]
        return refs == ["HEAD"]
    while name == "config" and given[:1] in (["--local"], ["--global"], ["--show-origin"]):
        given = given[1:]
    if name == "config" and len(given) == 1 and re.fullmatch(r"\w+\.[\w.-]+", given[0]):
        return True
    if name == "reflog" and all(map(_REFLOG_OPTION.fullmatch, given)):
        return True
    if name in _READING_FORMS:
        first = given[0] if given else ""
        # `git remote -v add` still adds.
        has_later_verb = name == "remote" and first.startswith("-") and len(given) > 1
        return first in _READING_FORMS[name] and not has_later_verb
    if name == "grep":
        return not may_have(call.arguments, "-O", _GREP_VALUED)
    return name in (*_SHOWS_CONTENT, *_SHOWS_NAMES) or word_texts(call.globals) == ["--version"]


def _resolve_path(folder: Word, file: Word) -> Word:
    """Make a path relative to the shell's folder, given the `folder` that `-C` names.

    A path from the repository's root, as in `HEAD:path`, keeps a leading colon to say so.
    """
    revision, colon, path = re.sub(r"^:(\d:|/|\(.*?\))", ":", file.text).partition(":")
    if not colon:
        text = os.path.join(folder.text, revision)
    elif path.startswith(("./", "../")):
        text = os.path.join(folder.text, path)
    else:
        text = f":{path}"
    # Git expands globs itself, quoted or not.
    pattern = text if re.search(r"[*?\[]", text) else None
    return Word(text, file.known and folder.known, pattern)
