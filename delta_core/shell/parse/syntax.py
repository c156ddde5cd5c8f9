"""Walks a command line and lists every command in it, with the folders that it could run in."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from delta_core.shell.parse import pipes, wrappers
from delta_core.shell.parse.folders import ANYWHERE, FoldersAfter, follow_cd
from delta_core.shell.parse.parse_tree import ParseTree, always_runs
from delta_core.shell.parse.script import (
    Folders,
    ParsedScript,
    Redirect,
    ShellCommand,
    program_name,
)
from delta_core.shell.parse.variables import Variables
from delta_core.shell.parse.words import UNKNOWN, Word

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_LINE = 1_000_000
MAX_NESTING = 16
MAX_COMMANDS = 2000
_MAX_FOLDERS = 16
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
    try:
        _Walker(script, line, 0).run(folders, None if stdin is None else Word(stdin))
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
        self.script, self.tree, self.depth, self.implied = script, ParseTree(text), depth, implied
        self.last_output: Word = UNKNOWN
        self.variables = Variables(script)

    def run(self, folders: Folders, stdin: Word | None) -> Folders:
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
        parts = [c for c in node.named_children if c.type != "comment" and c not in own]
        if not parts:
            self.tree.understood &= not self.record_redirects([*own, *redirects], folders, stdin)[0]
            return folders, folders
        if node.type == "pipeline":
            commands, first = self.script.commands, len(self.script.commands)
            for part in parts:
                commands[first:] = [replace(c, piped=True) for c in commands[first:]]
                first = len(commands)
                on_success, on_failure = self.walk(
                    part, folders, stdin, redirects if part == parts[-1] else ()
                )
                stdin = self.last_output
                # The parser reads `cd a && b 2>&1 | c` as if the `cd` were inside the pipeline.
                if any(child.type == "list" for child in (part, *part.children)):
                    folders = folders if part.type in _SEQUENCES else on_success | on_failure
            return folders, folders
        if node.type == "list" and len(parts) == 2:
            on_success, on_failure = self.walk(parts[0], folders, stdin)
            if any(child.type == "&&" for child in node.children):
                then = self.walk(parts[1], on_success or on_failure, stdin, redirects)
                return then[0], then[1] | on_failure
            then = self.walk(parts[1], on_failure or on_success, stdin, redirects)
            return then[0] | on_success, then[1]
        for part in parts[1:]:
            self.tree.understood = False
            self.walk(part, folders, stdin)
        on_success, on_failure = self.walk(parts[0], folders, stdin, [*own, *redirects])
        return (
            (on_failure, on_success) if node.type == "negated_command" else (on_success, on_failure)
        )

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
                self.variables.set(reads[1], stdin.output if stdin else None)
                current = current.union(*self.walk(child, current, stdin))
                self.variables.set(reads[1], None)
            elif child.type not in _STATEMENTS:
                self.walk_substitutions(child, current, stdin)
                if child.type != "comment" and node.type != "test_command":
                    self.tree.words([child])
            else:
                on_success, on_failure = self.walk(child, current, stdin)
                if not (child.next_sibling and child.next_sibling.type == "&"):
                    current = (
                        on_success | on_failure
                        if node.type in _SEQUENCES
                        else current | on_success | on_failure
                    )
        if node.type in _LOOPS and current != folders:
            # Each iteration starts where the last one ended.
            self.tree.understood &= not re.search(r"PWD|\$\(|\bin .*[*?[]", self.tree.text_of(node))
            commands, redirects = self.script.commands, self.script.redirects
            commands[first:] = [replace(c, folders=ANYWHERE) for c in commands[first:]]
            redirects[first_redirect:] = [
                replace(r, folders=ANYWHERE) for r in redirects[first_redirect:]
            ]
            return ANYWHERE
        return folders if node.type == "subshell" else current

    def walk_for_loop(
        self, loop: "Node", body: "Node", folders: Folders, stdin: Word | None
    ) -> Folders:
        """Walk the body of a `for` loop once for each of its values."""
        variable, after = loop.child_by_field_name("variable"), folders
        name = self.tree.text_of(variable) if variable else ""
        words = self.read_words(loop.children_by_field_name("value"), folders)
        for value in self.variables.loop_values(words, folders):
            last = value is None or len(self.script.commands) > MAX_COMMANDS // 2
            selects = loop.children[0].type == "select"
            if last or selects or not isinstance(value, str):
                # This walk stands for any number of iterations.
                self.variables.forget()
            if not (last or selects):
                self.variables.set(name, value)
            after = after.union(*self.walk(body, folders, stdin))
            if last:
                break
        self.variables.set(name, None)
        return after

    def read_words(
        self, nodes: Sequence["Node"], folders: Folders, without: Sequence["Node"] = ()
    ) -> list[Word]:
        can_expand = self.tree.understood and "$" in self.tree.text
        return self.tree.words(
            nodes, without, self.variables.expansions(folders) if can_expand else {}
        )

    def walk_substitutions(
        self, node: "Node", folders: Folders, stdin: Word | None, without: Sequence["Node"] = ()
    ) -> None:
        for found in self.tree.substitutions(node, without):
            self.tree.check_gaps(found)
            text, self.last_output = self.tree.text_of(found), UNKNOWN
            self.walk_block(found, folders, UNKNOWN if text[0] == ">" else stdin)
            # With several statements, the last one's output is not all.
            alone = not re.search(r"[;&\n]|\|\|", text)
            self.variables.note_substitution(text, self.last_output.output if alone else None)

    def walk_simple(
        self, node: "Node", folders: Folders, stdin: Word | None, redirects: Sequence["Node"]
    ) -> FoldersAfter:
        own = [child for child in node.children if child.type in _REDIRECTS]
        self.walk_substitutions(node, folders, stdin, own)
        extra, stdin = self.record_redirects([*own, *redirects], folders, stdin)
        words = (*self.read_words([node], folders, own), *extra)
        if node.type == "variable_assignment" and not self.tree.understood:
            words = words[:1]  # The items of an array are not a command.
        ends = self.record_command(
            ShellCommand(words, folders, implied=self.implied), stdin, always_runs(node)
        )
        self.last_output = pipes.predict_output(words, stdin, folders)
        return self.walk_after_heredocs([*own, *redirects], ends)

    def record_command(
        self, written: ShellCommand, stdin: Word | None, certain: bool
    ) -> FoldersAfter:
        """Record a command and those that it wraps. `certain` says that it always runs."""
        folders = written.folders
        ends = folders, folders
        for found in wrappers.unwrap(replace(written, has_input=stdin is not None), stdin):
            if isinstance(found, wrappers.NestedScript):
                inner = _Walker(self.script, found.text, self.depth + 1, found.implied)
                after = inner.run(found.folders, found.stdin)
                ends = (after, after) if found.same_shell else ends
                continue
            self.script.commands.append(found)
            self.variables.record(found, certain=certain)
            if program_name(found.argv) in ("cd", "pushd", "popd"):
                on_success, on_failure = follow_cd(found)
                # Behind a wrapper, `cd` may run in another process.
                ends = (on_success | folders, folders) if found.prefix else (on_success, on_failure)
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
                for child in (*arguments, *(c for c in node.children if c.type == "heredoc_body")):
                    self.walk_substitutions(child, folders, None)
                inner = [child for child in node.children if child.type in _REDIRECTS]
                more, stdin = self.record_redirects(inner, folders, stdin)
                extra += [*self.tree.words(arguments), *more]
                continue
            self.tree.check_gaps(node)
            self.walk_substitutions(node, folders, None)
            operator = next((child.type for child in node.children if not child.is_named), "")
            named = [child for child in node.named_children if child.type != "file_descriptor"]
            found = self.read_words(named, folders)
            if operator.endswith("&-") or not found:
                extra += found
                continue
            target, *more = found
            extra += more
            if operator.startswith("<"):
                stdin = Word(target.text, target.known) if operator == "<<<" else UNKNOWN
            copies = operator.endswith("&") and re.fullmatch(r"\d+-?|-", target.text)
            if operator != "<<<" and not copies:
                self.script.redirects.append(Redirect(target, folders, ">" in operator))
        return extra, stdin

    def walk_after_heredocs(self, redirects: Sequence["Node"], ends: FoldersAfter) -> FoldersAfter:
        """Walk the rest of a heredoc's first line, which the parser puts inside the redirect."""
        folders = ends[0] | ends[1]
        for node in redirects:
            for child in node.named_children if node.type == "heredoc_redirect" else ():
                if child.type in _STATEMENTS:
                    piped = self.tree.text_of(child).startswith("|")
                    on_success, on_failure = self.walk(
                        child, folders, self.last_output if piped else None
                    )
                    after = folders | on_success | on_failure
                    ends = after, after
        return ends
