"""Walks a command line and lists every command in it, with the folders that it could run in."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from delta_core.shell.parse import listers, programs, wrappers
from delta_core.shell.parse.file_effects import expand_globs
from delta_core.shell.parse.folders import FoldersAfter, follow_cd
from delta_core.shell.parse.parse_tree import (
    ParseTree,
    always_runs,
    runs_in_background,
    runs_in_turn,
)
from delta_core.shell.parse.script import (
    ANYWHERE,
    Folders,
    ParsedScript,
    Redirect,
    ShellCommand,
    program_name,
)
from delta_core.shell.parse.variables import Value, Variables
from delta_core.shell.parse.words import UNKNOWN, Argv, Word, word_texts

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LINE = 1_000_000
MAX_NESTING = 16
MAX_COMMANDS = 2000
_MAX_FOLDERS = 16
_MAX_CASES = 200
_LEAVES_RUNNING = re.compile(r"(?<![&>|])&(?![&>])|[<>]\(|\b(setsid|coproc)\b")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_SIMPLE = (
    "command", "declaration_command", "unset_command", "variable_assignment",
    "variable_assignments",
)  # fmt: skip
_SEQUENCES = ("program", "compound_statement", "subshell", "do_group")
_LOOPS = ("for_statement", "while_statement", "c_style_for_statement", "function_definition")
_BRANCHES = ("if_statement", "elif_clause", "else_clause", "case_statement", "case_item", "ERROR")
_CHAINS = ("list", "pipeline", "negated_command", "redirected_statement")
_READS_LINES = re.compile(r"while (?:IFS= )?read (?:-r )?(\w+)\s*[;\n]\s*do\s")
_STATEMENTS = (*_SIMPLE, *_SEQUENCES, *_LOOPS, *_BRANCHES, *_CHAINS, "test_command")


class _TooComplex(Exception):
    """The line is past a limit on its length, nesting or number of commands."""


def read_script(line: str, cwd: str | None = None, stdin: str | None = None) -> ParsedScript:
    """List what a bash line would run and redirect, if it started in `cwd` with `stdin` as input.

    None for `cwd` means that the folder is unknown, and for `stdin` that there is no input. Text
    that is too complex, or that bash may read differently, goes in `unclear` and raises
    nothing.
    """
    script, folders = ParsedScript(), frozenset([cwd])
    if stdin and re.fullmatch(r"\S*delta-sessions exec .*#.*", line):
        # Agent folders add a comment when the session is not bash, so its input can't be read.
        script.unclear.append(stdin)
        stdin = None
    given_input = None if stdin is None else Word(stdin)
    try:
        _Walker(script, line, 0).run(folders, given_input)
    except (_TooComplex, RecursionError):
        script.unclear.append(line)
        script.commands.append(ShellCommand((UNKNOWN,), folders))
    return script


class _Walker:
    """Walks one script's parse tree, adding its commands and redirects to a shared `ParsedScript`.

    The methods take the folders that the shell could be in before a node, and most return those
    that it could be in afterwards. A nested script, as in `bash -c`, gets a walker of its own.
    """

    def __init__(self, script: ParsedScript, text: str, depth: int, implied: bool = False) -> None:
        if len(text) > MAX_LINE or depth > MAX_NESTING:
            raise _TooComplex
        self.script = script
        self.tree = ParseTree(text)
        self.depth = depth
        self.implied = implied
        self.last_output: Word = UNKNOWN
        self.variables = Variables(script)
        self.keeps_order = depth == 0 and not _LEAVES_RUNNING.search(text)

    def run(self, folders: Folders, stdin: Word | None) -> Folders:
        """Walk the whole script, and record its text as unclear unless all was understood."""
        on_success, on_failure = self.walk(self.tree.root, folders, stdin)
        if not self.tree.understood:
            self.script.unclear.append(self.tree.text)
        return on_success | on_failure

    def walk(
        self, node: "Node", folders: Folders, stdin: Word | None, redirects: Sequence["Node"] = ()
    ) -> FoldersAfter:
        """Walk one statement.

        `redirects` are passed down because the parser attaches them to a whole chain, whereas bash
        gives them to its last part.
        """
        folders = folders if len(folders) <= _MAX_FOLDERS else ANYWHERE
        if node.type in _SIMPLE:
            return self.walk_simple(node, folders, stdin, redirects)
        self.tree.check_gaps(node)
        if node.type in _CHAINS:
            return self.walk_chain(node, folders, stdin, redirects)
        extra, stdin = self.record_redirects(redirects, folders, stdin)
        self.tree.understood &= not extra
        after = self.walk_block(node, folders, stdin)
        self.last_output = UNKNOWN
        return self.walk_after_heredocs(redirects, (after, after))

    def walk_chain(
        self, node: "Node", folders: Folders, stdin: Word | None, redirects: Sequence["Node"]
    ) -> FoldersAfter:
        """Walk statements joined by `&&`, `||` or `|`, or one that is negated or redirected."""
        own = [child for child in node.children if child.type in _REDIRECTS]
        parts = []
        for child in node.named_children:
            if child.type != "comment" and child not in own:
                parts.append(child)
        if not parts:
            self.tree.understood &= not self.record_redirects([*own, *redirects], folders, stdin)[0]
            return folders, folders
        if node.type == "pipeline":
            return self.walk_pipeline(parts, folders, stdin, redirects)
        if node.type == "list" and len(parts) == 2:
            on_success, on_failure = self.walk(parts[0], folders, stdin)
            self.end_step(node)
            if any(child.type == "&&" for child in node.children):
                then = self.walk(parts[1], on_success or on_failure, stdin, redirects)
                return then[0], then[1] | on_failure
            then = self.walk(parts[1], on_failure or on_success, stdin, redirects)
            return then[0] | on_success, then[1]
        for part in parts[1:]:
            self.tree.understood = False
            self.walk(part, folders, stdin)
        on_success, on_failure = self.walk(parts[0], folders, stdin, [*own, *redirects])
        if node.type == "negated_command":
            return on_failure, on_success
        return on_success, on_failure

    def walk_pipeline(
        self, parts: list["Node"], folders: Folders, stdin: Word | None, redirects: Sequence["Node"]
    ) -> FoldersAfter:
        """Walk the parts of a pipeline, giving each one what the one before it prints."""
        commands = self.script.commands
        previous_start = len(commands)
        for part in parts:
            for index in range(previous_start, len(commands)):
                commands[index] = replace(commands[index], piped=True)
            previous_start = len(commands)
            own_redirects = redirects if part == parts[-1] else ()
            on_success, on_failure = self.walk(part, folders, stdin, own_redirects)
            stdin = self.last_output
            # The parser reads `cd a && b 2>&1 | c` as if the `cd` were inside the pipeline.
            holds_list = any(child.type == "list" for child in (part, *part.children))
            if holds_list and part.type not in _SEQUENCES:
                folders = on_success | on_failure
        return folders, folders

    def walk_block(self, node: "Node", folders: Folders, stdin: Word | None) -> Folders:
        """Walk a sequence, loop, branch, test or substitution."""
        first, current = len(self.script.commands), folders
        first_redirect = len(self.script.redirects)
        self.script.defines_function |= node.type == "function_definition"
        self.tree.check_compound(node)
        if node.type == "test_command" and node.children[0].type != "[[":
            self.script.commands.append(ShellCommand(tuple(self.tree.words([node])), folders))
        if node.type in _LOOPS and node.type != "for_statement":
            self.variables.forget()
        for child in node.named_children:
            if node.type == "for_statement" and child.type in _SEQUENCES:
                current |= self.walk_for_loop(node, child, current, stdin)
            elif child.type in _REDIRECTS:
                self.record_redirects([child], current, stdin)
            elif child.type == "do_group" and (
                reads := _READS_LINES.match(self.tree.text_of(node))
            ):
                lines = stdin.output if stdin else None
                self.variables.set(reads[1], lines)
                current = current.union(*self.walk(child, current, stdin))
                self.variables.set(reads[1], None)
            elif child.type not in _STATEMENTS:
                self.walk_substitutions(child, current, stdin)
                if child.type != "comment" and node.type != "test_command":
                    self.tree.words([child])
            else:
                on_success, on_failure = self.walk(child, current, stdin)
                self.end_step(node)
                if not runs_in_background(child):
                    # Outside a sequence, the statement may not run at all.
                    if_skipped = frozenset() if node.type in _SEQUENCES else current
                    current = if_skipped | on_success | on_failure
        if node.type in _LOOPS and current != folders:
            # Each iteration starts where the last one ended.
            self.tree.understood &= not re.search(r"PWD|\$\(|\bin .*[*?[]", self.tree.text_of(node))
            self.script.forget_folders(first, first_redirect)
            return ANYWHERE
        return folders if node.type == "subshell" else current

    def end_step(self, sequence: "Node") -> None:
        """Note that one part of `sequence` is over, if it is certain to end before the next."""
        if self.keeps_order and runs_in_turn(sequence):
            self.script.last_step += 1

    def walk_for_loop(
        self, loop: "Node", body: "Node", folders: Folders, stdin: Word | None
    ) -> Folders:
        """Walk the body of a `for` loop once, with its variable bound to the whole list."""
        variable = loop.child_by_field_name("variable")
        name = self.tree.text_of(variable) if variable else ""
        values = self.read_loop_values(loop, folders)
        self.variables.set(name, None)
        text = self.tree.text_of(body)
        used_before, was_unreliable = self.variables.find_used(text), self.variables.unreliable
        self.variables.set(name, values)
        on_success, on_failure = self.walk(body, folders, stdin)
        self.variables.set(name, None)
        # One walk stands for every round only if no round changes what the next one uses.
        self.tree.understood &= used_before.items() <= self.variables.find_used(text).items()
        self.tree.understood &= was_unreliable == self.variables.unreliable
        return folders | on_success | on_failure

    def read_loop_values(self, loop: "Node", folders: Folders) -> Value | None:
        """Return what the variable of a `for` loop stands for, or None if that is unknown."""
        if loop.children[0].type == "select":
            return None
        words: list[Word] = []
        for case in self.read_cases(loop.children_by_field_name("value"), folders):
            words += case
        if len(words) == 1 and words[0].output:
            return words[0].output
        if not all(word.plain for word in words):
            # A range is no glob, and an earlier command may have made more files.
            if len(folders) > 1 or any("{" in word.text for word in words) or self.has_written():
                return None
            words = list(expand_globs(words, next(iter(folders), None)))
        return tuple(word_texts(words)) if all(word.known for word in words) else None

    def has_written(self) -> bool:
        """Whether the line may have changed a file so far."""
        for redirect in self.script.redirects:
            if redirect.writes and redirect.target.text != "/dev/null":
                return True
        for command in self.script.commands:
            if command.argv and not programs.file_effects(command.argv).read_only:
                return True
        return False

    def read_cases(
        self, nodes: Sequence["Node"], folders: Folders, without: Sequence["Node"] = ()
    ) -> list[Argv]:
        """Read the words of some nodes, once for each value that their variables may have."""
        text = " ".join(map(self.tree.text_of, nodes))
        if not (self.tree.understood and re.search("[$`]", text)):
            return [tuple(self.tree.words(nodes, without))]
        recorded = len(self.script.commands) + len(self.script.redirects)
        room = min(_MAX_CASES, MAX_COMMANDS // 2 - recorded)
        readings = []
        for values in self.variables.list_cases(text, folders, room):
            readings.append(tuple(self.tree.words(nodes, without, values)))
        return list(dict.fromkeys(readings))

    def walk_substitutions(
        self, node: "Node", folders: Folders, stdin: Word | None, without: Sequence["Node"] = ()
    ) -> None:
        """Walk the commands in a node's `$(…)` and `<(…)` parts, and note what they print."""
        for found in self.tree.substitutions(node, without):
            self.tree.check_gaps(found)
            text, self.last_output = self.tree.text_of(found), UNKNOWN
            given_input = UNKNOWN if text.startswith(">") else stdin
            self.walk_block(found, folders, given_input)
            # With several statements, the last one's output is not all.
            has_several = re.search(r"[;&\n]|\|\|", text)
            output = None if has_several else self.last_output.output
            self.variables.note_substitution(text, output)

    def walk_simple(
        self, node: "Node", folders: Folders, stdin: Word | None, redirects: Sequence["Node"]
    ) -> FoldersAfter:
        """Walk one command or assignment, once for each value that its variables may have."""
        own = [child for child in node.children if child.type in _REDIRECTS]
        self.walk_substitutions(node, folders, stdin, own)
        extra, stdin = self.record_redirects([*own, *redirects], folders, stdin)
        cases = [(*words, *extra) for words in self.read_cases([node], folders, own)]
        on_success: Folders = frozenset()
        on_failure: Folders = frozenset()
        for words in cases:
            if node.type == "variable_assignment" and not self.tree.understood:
                words = words[:1]  # The items of an array are not a command.
            ends = self.record_command(ShellCommand(words, folders, implied=self.implied), stdin)
            on_success, on_failure = on_success | ends[0], on_failure | ends[1]
        if node.type == "variable_assignment" and always_runs(node):
            self.record_assignment(cases)
        self.last_output = UNKNOWN
        if len(cases) == 1:
            self.last_output = listers.describe_output(cases[0], stdin, folders)
        return self.walk_after_heredocs([*own, *redirects], (on_success, on_failure))

    def record_assignment(self, cases: list[Argv]) -> None:
        """Give a variable its value in each case of a statement such as `name=value`."""
        name, values = "", []
        for words in cases:
            if len(words) != 1:
                return
            match = re.fullmatch(r"(?s)(\w+)=(.*)", words[0].text)
            if not (match and words[0].plain):
                return
            name = match[1]
            values.append(match[2])
        self.variables.set(name, tuple(values))

    def record_command(self, written: ShellCommand, stdin: Word | None) -> FoldersAfter:
        """Record a command and those that it wraps."""
        folders = written.folders
        ends = folders, folders
        for found in wrappers.unwrap(replace(written, has_input=stdin is not None), stdin):
            if isinstance(found, wrappers.NestedScript):
                inner = _Walker(self.script, found.text, self.depth + 1, found.implied)
                after = inner.run(found.folders, found.stdin)
                if found.same_shell:
                    ends = after, after
                continue
            self.script.commands.append(replace(found, step=self.script.last_step))
            self.variables.forget_assigned(found)
            if program_name(found.argv) in ("cd", "pushd", "popd"):
                on_success, on_failure = follow_cd(found)
                # Behind a wrapper, `cd` may run in another process.
                if found.prefix:
                    on_success, on_failure = on_success | folders, folders
                ends = on_success, on_failure
        if len(self.script.commands) > MAX_COMMANDS:
            raise _TooComplex
        return ends

    def record_redirects(
        self, nodes: Sequence["Node"], folders: Folders, stdin: Word | None
    ) -> tuple[list[Word], Word | None]:
        """Record redirects. Return the arguments that stand among them, and the command's input."""
        extra: list[Word] = []
        for node in nodes:
            if node.type == "heredoc_redirect":
                stdin = self.tree.heredoc(node)
                arguments = node.children_by_field_name("argument")
                bodies = [child for child in node.children if child.type == "heredoc_body"]
                for child in (*arguments, *bodies):
                    self.walk_substitutions(child, folders, None)
                inner = [child for child in node.children if child.type in _REDIRECTS]
                more, stdin = self.record_redirects(inner, folders, stdin)
                extra += [*self.tree.words(arguments), *more]
                continue
            self.tree.check_gaps(node)
            self.walk_substitutions(node, folders, None)
            operators = [child.type for child in node.children if not child.is_named]
            operator = operators[0] if operators else ""
            named = [child for child in node.named_children if child.type != "file_descriptor"]
            cases = self.read_cases(named, folders)
            if any(len(case) != 1 for case in cases):
                cases = [tuple(self.tree.words(named))]
            found = cases[0]
            if operator.endswith("&-") or not found:
                extra += found
                continue
            target, *more = found
            extra += more
            if operator.startswith("<"):
                is_text = operator == "<<<" and len(cases) == 1
                stdin = Word(target.text, target.known) if is_text else UNKNOWN
            for target, *_ in cases:
                copies = operator.endswith("&") and re.fullmatch(r"\d+-?|-", target.text)
                if operator != "<<<" and not copies:
                    redirect = Redirect(target, folders, ">" in operator, self.script.last_step)
                    self.script.redirects.append(redirect)
        return extra, stdin

    def walk_after_heredocs(self, redirects: Sequence["Node"], ends: FoldersAfter) -> FoldersAfter:
        """Walk the rest of a heredoc's first line, which the parser puts inside the redirect."""
        folders = ends[0] | ends[1]
        for node in redirects:
            if node.type != "heredoc_redirect":
                continue
            for child in node.named_children:
                if child.type in _STATEMENTS:
                    is_piped = self.tree.text_of(child).startswith("|")
                    stdin = self.last_output if is_piped else None
                    on_success, on_failure = self.walk(child, folders, stdin)
                    after = folders | on_success | on_failure
                    ends = after, after
        return ends
