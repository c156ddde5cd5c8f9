"""Walks a command line and lists every command in it, with the folders that it could run in."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from delta_core.bash import pipes, wrappers
from delta_core.bash.folders import ANYWHERE, Ends, moved
from delta_core.bash.parse_tree import Source, always_runs
from delta_core.bash.script import Command, Folders, Redirect, Script, program
from delta_core.bash.variables import Variables
from delta_core.bash.words import UNKNOWN, Word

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
_STATEMENTS = (*_SIMPLE, *_SEQUENCES, *_LOOPS, *_BRANCHES, *_CHAINS, "test_command")


class _TooComplex(Exception):
    pass


def read_script(line: str, cwd: str | None = None, stdin: str | None = None) -> Script:
    script, folders = Script(), frozenset([cwd])
    if stdin and re.fullmatch(r"\S*delta-sessions exec .*#.*", line):
        # Agent folders add a comment when the session is not bash, so its input can't be read.
        script.unclear.append(stdin)
        stdin = None
    try:
        _Walker(script, line, 0).run(folders, None if stdin is None else Word(stdin))
    except (_TooComplex, RecursionError):
        script.unclear.append(line)
        script.commands.append(Command((UNKNOWN,), folders))
    return script


class _Walker:
    def __init__(self, script: Script, text: str, depth: int, implied: bool = False) -> None:
        if len(text) > MAX_LINE or depth > MAX_NESTING:
            raise _TooComplex
        self.script, self.source, self.depth, self.implied = script, Source(text), depth, implied
        self.printed: Word = UNKNOWN
        self.variables = Variables(script)

    def run(self, folders: Folders, stdin: Word | None) -> Folders:
        good, bad = self.walk(self.source.root, folders, stdin)
        if not self.source.clear:
            self.script.unclear.append(self.source.text)
        return good | bad

    def walk(
        self, node: "Node", folders: Folders, stdin: Word | None, redirects: Sequence["Node"] = ()
    ) -> Ends:
        """The parser hangs `redirects` on a whole chain, where bash gives them to its last part."""
        folders = folders if len(folders) <= _MAX_FOLDERS else ANYWHERE
        if node.type in _SIMPLE:
            return self.simple(node, folders, stdin, redirects)
        self.source.check(node)
        if node.type in _CHAINS:
            return self.chain(node, folders, stdin, redirects)
        extra, stdin = self.redirect(redirects, folders, stdin)
        self.source.clear &= not extra
        after = self.block(node, folders, stdin)
        self.printed = UNKNOWN
        return self.after_heredocs(redirects, (after, after))

    def chain(
        self, node: "Node", folders: Folders, stdin: Word | None, redirects: Sequence["Node"]
    ) -> Ends:
        own = [child for child in node.children if child.type in _REDIRECTS]
        parts = [c for c in node.named_children if c.type != "comment" and c not in own]
        if not parts:
            self.source.clear &= not self.redirect([*own, *redirects], folders, stdin)[0]
            return folders, folders
        if node.type == "pipeline":
            for part in parts:
                good, bad = self.walk(part, folders, stdin, redirects if part == parts[-1] else ())
                stdin = self.printed
                # The parser reads `cd a && b 2>&1 | c` as if the `cd` were inside the pipeline.
                if any(child.type == "list" for child in (part, *part.children)):
                    folders = folders if part.type in _SEQUENCES else good | bad
            return folders, folders
        if node.type == "list" and len(parts) == 2:
            good, bad = self.walk(parts[0], folders, stdin)
            if any(child.type == "&&" for child in node.children):
                then = self.walk(parts[1], good or bad, stdin, redirects)
                return then[0], then[1] | bad
            then = self.walk(parts[1], bad or good, stdin, redirects)
            return then[0] | good, then[1]
        for part in parts[1:]:
            self.source.clear = False
            self.walk(part, folders, stdin)
        good, bad = self.walk(parts[0], folders, stdin, [*own, *redirects])
        return (bad, good) if node.type == "negated_command" else (good, bad)

    def block(self, node: "Node", folders: Folders, stdin: Word | None) -> Folders:
        first, current = len(self.script.commands), folders
        first_redirect = len(self.script.redirects)
        self.script.defines |= node.type == "function_definition"
        self.source.check_compound(node)
        if node.type == "test_command" and node.children[0].type != "[[":
            self.script.commands.append(Command(tuple(self.source.words([node])), folders))
        if node.type in _LOOPS and node.type != "for_statement":
            self.variables.forget()
        for child in node.named_children:
            if node.type == "for_statement" and child.type in _SEQUENCES:
                current |= self.turns(node, child, current, stdin)
            elif child.type in _REDIRECTS:
                self.redirect([child], current, stdin)
            elif child.type not in _STATEMENTS:
                self.substitute(child, current, stdin)
                if child.type != "comment" and node.type != "test_command":
                    self.source.words([child])
            else:
                good, bad = self.walk(child, current, stdin)
                if not (child.next_sibling and child.next_sibling.type == "&"):
                    current = good | bad if node.type in _SEQUENCES else current | good | bad
        if node.type in _LOOPS and current != folders:
            # Each turn of the loop starts where the last one ended.
            self.source.clear &= not re.search(r"PWD|\$\(|\bin .*[*?[]", self.source.of(node))
            commands, redirects = self.script.commands, self.script.redirects
            commands[first:] = [replace(c, folders=ANYWHERE) for c in commands[first:]]
            redirects[first_redirect:] = [
                replace(r, folders=ANYWHERE) for r in redirects[first_redirect:]
            ]
            return ANYWHERE
        return folders if node.type == "subshell" else current

    def turns(self, loop: "Node", body: "Node", folders: Folders, stdin: Word | None) -> Folders:
        """Walks the body of a `for` loop for each of its values."""
        variable, after = loop.child_by_field_name("variable"), folders
        name = self.source.of(variable) if variable else ""
        words = self.words(loop.children_by_field_name("value"), folders)
        for value in self.variables.turns(words, folders):
            last = value is None or len(self.script.commands) > MAX_COMMANDS // 2
            if last or loop.children[0].type == "select":
                # This walk stands for any number of turns.
                self.variables.forget()
            else:
                self.variables.set(name, value)
            after = after.union(*self.walk(body, folders, stdin))
            if last:
                break
        self.variables.set(name, None)
        return after

    def words(
        self, nodes: Sequence["Node"], folders: Folders, without: Sequence["Node"] = ()
    ) -> list[Word]:
        follows = self.source.clear and "$" in self.source.text
        return self.source.words(
            nodes, without, self.variables.expansions(folders) if follows else {}
        )

    def substitute(
        self, node: "Node", folders: Folders, stdin: Word | None, without: Sequence["Node"] = ()
    ) -> None:
        for found in self.source.substitutions(node, without):
            self.source.check(found)
            self.block(found, folders, UNKNOWN if self.source.of(found)[0] == ">" else stdin)

    def simple(
        self, node: "Node", folders: Folders, stdin: Word | None, redirects: Sequence["Node"]
    ) -> Ends:
        own = [child for child in node.children if child.type in _REDIRECTS]
        self.substitute(node, folders, stdin, own)
        extra, stdin = self.redirect([*own, *redirects], folders, stdin)
        words = (*self.words([node], folders, own), *extra)
        if node.type == "variable_assignment" and not self.source.clear:
            words = words[:1]  # The items of an array are not a command.
        ends = self.start(Command(words, folders, implied=self.implied), stdin, always_runs(node))
        self.printed = pipes.printed(words, stdin)
        return self.after_heredocs([*own, *redirects], ends)

    def start(self, written: Command, stdin: Word | None, certain: bool) -> Ends:
        folders = written.folders
        ends = folders, folders
        for found in wrappers.unwrap(replace(written, fed=stdin is not None), stdin):
            if isinstance(found, wrappers.Nested):
                inner = _Walker(self.script, found.text, self.depth + 1, found.implied)
                after = inner.run(found.folders, found.stdin)
                ends = (after, after) if found.same_shell else ends
                continue
            self.script.commands.append(found)
            self.variables.ran(found, certain=certain)
            if program(found.argv) in ("cd", "pushd", "popd"):
                good, bad = moved(found)
                # Behind a wrapper, `cd` may run in another process.
                ends = (good | folders, folders) if found.prefix else (good, bad)
        if len(self.script.commands) > MAX_COMMANDS:
            raise _TooComplex
        return ends

    def redirect(
        self, nodes: Sequence["Node"], folders: Folders, stdin: Word | None
    ) -> tuple[list[Word], Word | None]:
        """Records redirects. Gives the arguments that stand among them, and the command's input."""
        extra: list[Word] = []
        for node in nodes:
            if node.type == "heredoc_redirect":
                stdin = self.source.heredoc(node)
                arguments = node.children_by_field_name("argument")
                for child in (*arguments, *(c for c in node.children if c.type == "heredoc_body")):
                    self.substitute(child, folders, None)
                inner = [child for child in node.children if child.type in _REDIRECTS]
                more, stdin = self.redirect(inner, folders, stdin)
                extra += [*self.source.words(arguments), *more]
                continue
            self.source.check(node)
            self.substitute(node, folders, None)
            operator = next((child.type for child in node.children if not child.is_named), "")
            named = [child for child in node.named_children if child.type != "file_descriptor"]
            found = self.words(named, folders)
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

    def after_heredocs(self, redirects: Sequence["Node"], ends: Ends) -> Ends:
        """The parser puts the rest of a heredoc's first line inside the redirect."""
        folders = ends[0] | ends[1]
        for node in redirects:
            for child in node.named_children if node.type == "heredoc_redirect" else ():
                if child.type in _STATEMENTS:
                    piped = self.source.of(child).startswith("|")
                    good, bad = self.walk(child, folders, self.printed if piped else None)
                    after = folders | good | bad
                    ends = after, after
        return ends
