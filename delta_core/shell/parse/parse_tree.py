"""Reads a tree-sitter parse tree, and checks it where that grammar is known to differ from bash."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from delta_core.shell.parse import words
from delta_core.shell.parse.script import is_scratch_variable
from delta_core.shell.parse.words import HOLE, UnclearSyntax, Values, Word

if TYPE_CHECKING:
    from tree_sitter import Language, Node

SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPANSIONS = (*SUBSTITUTIONS, "expansion", "arithmetic_expansion")
_BLANK = re.compile(rb"(?:[ \t\n]|\\\n)*")
# Other forms assign, or evaluate a value as arithmetic, and that can run commands.
_HARMLESS_EXPANSION = re.compile(
    r"\$\{#?(?:\w+|[@*#?$!])(?:\[(?:[@*]|\d+)\])?"
    r"(?:(?::?[-+?]|[#%/^,])(?:[^`$<>'\\]|\$\w)*|:[\d :-]+)?\}|\$\(\([\d\s()+*/%-]*\)\)"
)


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def always_runs(node: "Node") -> bool:
    """Whether the line's own shell runs this statement, whatever the others do."""
    while node.parent and node.parent.type == "list" and node == node.parent.children[0]:
        node = node.parent
    is_top_level = node.parent is not None and node.parent.type == "program"
    return is_top_level and not runs_in_background(node)


def runs_in_background(node: "Node") -> bool:
    """Whether a statement is followed by `&`."""
    return node.next_sibling is not None and node.next_sibling.type == "&"


def runs_in_turn(node: "Node") -> bool:
    """Whether the parts of this sequence or `&&` list run once, with nothing else beside them."""
    # A list is directly inside a pipeline only because the parser misreads `a && b 2>&1 | c`.
    plain = ("program", "list", "redirected_statement", "pipeline")
    ancestor: Node | None = node
    while ancestor and ancestor.type in plain:
        ancestor = ancestor.parent
    return ancestor is None


class ParseTree:
    """The parse tree of one script, with ways to read its words.

    `understood` turns False for good once any part is found that bash might read differently from
    the parser. The caller must then not trust its list of commands to be complete.
    """

    def __init__(self, text: str) -> None:
        from tree_sitter import Parser

        self.text = text
        self._data = text.replace(HOLE, "").encode(errors="replace")
        # The parser drops a lone `-` before a heredoc. Words are read from the real text.
        parsed = Parser(_language()).parse(re.sub(rb"(?<= )-(?= +<<)", b"_", self._data))
        self.root = parsed.root_node
        edges = self._data[: self.root.start_byte] + self._data[self.root.end_byte :]
        self.understood = not (self.root.has_error or HOLE in text or edges.strip(b" \t\n"))

    def text_of(self, node: "Node") -> str:
        """Return a node's text as it is written in the script."""
        return self._text_between(node.start_byte, node.end_byte)

    def check_gaps(self, node: "Node") -> None:
        """Clear `understood` if the parser skipped text between children that bash would read."""
        position = node.start_byte
        for child in node.children:
            self.understood &= _BLANK.fullmatch(self._data, position, child.start_byte) is not None
            position = child.end_byte
            if child.type == "comment":
                before = self._data[: child.start_byte]
                while before.endswith(b"\\\n"):
                    before = before[:-2]
                self.understood &= before[-1:] in b" \t\n;&|(" and before[-2:-1] != b"\\"
        self.understood &= _BLANK.fullmatch(self._data, position, node.end_byte) is not None

    def check_compound(self, node: "Node") -> None:
        """Clear `understood` if a compound statement could itself set variables or run commands."""
        text = self.text_of(node)
        if node.type == "c_style_for_statement" or (text[:2] == "((" and node.type != "program"):
            self.understood = False
        elif node.type == "for_statement":
            name = node.child_by_field_name("variable")
            self.understood &= name is not None and is_scratch_variable(self.text_of(name))
        elif node.type == "test_command" and text.startswith("[["):
            # These operators evaluate their operands, which can run commands.
            self.understood &= not re.search(r"\s-(v|eq|ne|[lg][te])\s", text)

    def words(
        self,
        nodes: Sequence["Node"],
        without: Sequence["Node"] = (),
        values: Values | None = None,
    ) -> list[Word]:
        """Read the words from the first node to the last, leaving out the nodes in `without`.

        Delta splits the text itself, because the parser's splitting differs from bash's. `values`
        holds what some variables and substitutions are known to expand to.
        """
        if not nodes:
            return []
        cuts = list(without)
        for node in nodes:
            cuts += self.expansions(node, without)
        text, holes, position = "", [], nodes[0].start_byte
        for cut in sorted(cuts, key=lambda node: node.start_byte):
            text += self._text_between(position, cut.start_byte)
            position = cut.end_byte
            if cut in without:
                text += " "
            elif cut.type == "process_substitution":
                text += "/dev/fd/63"
            else:
                text += HOLE
                holes.append(self.text_of(cut))
        text += self._text_between(position, nodes[-1].end_byte)
        try:
            return words.split(text, holes, values or {})
        except UnclearSyntax:
            self.understood = False
            guessed = []
            for part in text.split():
                is_known = HOLE not in part and "$" not in part
                guessed.append(Word(part, known=is_known))
            return guessed

    def expansions(self, node: "Node", without: Sequence["Node"] = ()) -> Iterator["Node"]:
        """Yield the outermost `${…}`, `$(…)`, `$((…))` and `<(…)` parts of a node."""
        if node.type in _EXPANSIONS:
            yield node
        elif node not in without:
            for child in node.children:
                yield from self.expansions(child, without)

    def substitutions(self, node: "Node", without: Sequence["Node"] = ()) -> Iterator["Node"]:
        """Yield the outermost parts of a word that run commands."""
        for found in self.expansions(node, without):
            text = self.text_of(found).strip()
            if found.type in SUBSTITUTIONS:
                self.understood &= not (text.startswith("`") and re.search(r"[\\`#]", text[1:-1]))
                yield found
            else:
                self.understood &= _HARMLESS_EXPANSION.fullmatch(text) is not None
                for child in found.children:
                    yield from self.substitutions(child)

    def heredoc(self, node: "Node") -> Word:
        """Read the text that a heredoc sends to its command."""
        parts = {child.type: child for child in node.children}
        if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys():
            self.understood = False
            return words.UNKNOWN
        opening, end = self.text_of(parts["heredoc_start"]), parts["heredoc_end"]
        start = self._data.rfind(b"\n", 0, parts["heredoc_body"].start_byte) + 1
        # The parser skips the blank lines at the start, and ends at any line like the delimiter.
        *lines, last = self._text_between(start, end.end_byte).split("\n")
        if "<<-" in parts:
            lines = [line.lstrip("\t") for line in lines]
            last = last.lstrip("\t")
        delimiter = re.sub(r"""['"\\]""", "", opening)
        self.understood &= last == delimiter and delimiter not in lines
        self.understood &= self._data[end.end_byte : end.end_byte + 1] in b"\n)"
        body = "".join(f"{line}\n" for line in lines)
        if delimiter != opening:
            return Word(body)
        rest = body
        for found in self.expansions(parts["heredoc_body"]):
            rest = rest.replace(self.text_of(found).strip(), "", 1)
        self.understood &= not re.search(r"`|\$[({\[]|\\\n", re.sub(r"\\[^\n]", "", rest))
        return Word(body, known=not re.search(r"[$`\\]", body))

    def _text_between(self, start: int, end: int) -> str:
        return self._data[start:end].decode(errors="replace")
