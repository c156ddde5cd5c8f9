"""Reads a tree-sitter parse tree, and checks it where that grammar is known to differ from bash."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from delta_core.bash import words
from delta_core.bash.script import is_scratch_variable
from delta_core.bash.words import HOLE, Unclear, Word

if TYPE_CHECKING:
    from tree_sitter import Language, Node

SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPANSIONS = (*SUBSTITUTIONS, "expansion", "arithmetic_expansion")
_BLANK = re.compile(rb"(?:[ \t\n]|\\\n)*")
# Other forms assign, or evaluate a value as arithmetic, and that can run commands.
_INERT = re.compile(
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
    in_background = node.next_sibling and node.next_sibling.type == "&"
    return bool(node.parent and node.parent.type == "program" and not in_background)


class Source:
    def __init__(self, text: str) -> None:
        from tree_sitter import Parser

        self.text = text
        self._data = text.replace(HOLE, "").encode(errors="replace")
        # The parser drops a lone `-` before a heredoc. Words are read from the real text.
        self.root = (
            Parser(_language()).parse(re.sub(rb"(?<= )-(?= +<<)", b"_", self._data)).root_node
        )
        edges = self._data[: self.root.start_byte] + self._data[self.root.end_byte :]
        self.clear = not (self.root.has_error or HOLE in text or edges.strip(b" \t\n"))

    def of(self, node: "Node") -> str:
        return self._between(node.start_byte, node.end_byte)

    def check(self, node: "Node") -> None:
        """Checks that the parser skipped nothing between the children that bash would read."""
        position = node.start_byte
        for child in node.children:
            self.clear &= _BLANK.fullmatch(self._data, position, child.start_byte) is not None
            position = child.end_byte
            if child.type == "comment":
                before = self._data[: child.start_byte]
                while before.endswith(b"\\\n"):
                    before = before[:-2]
                self.clear &= before[-1:] in b" \t\n;&|(" and before[-2:-1] != b"\\"
        self.clear &= _BLANK.fullmatch(self._data, position, node.end_byte) is not None

    def check_compound(self, node: "Node") -> None:
        """Checks that a compound statement sets or runs nothing by itself."""
        text = self.of(node)
        if node.type == "c_style_for_statement" or (text[:2] == "((" and node.type != "program"):
            self.clear = False
        elif node.type == "for_statement":
            name = node.child_by_field_name("variable")
            self.clear &= name is not None and is_scratch_variable(self.of(name))
        elif node.type == "test_command" and text.startswith("[["):
            # These operators evaluate their operands, which can run commands.
            self.clear &= not re.search(r"\s-(v|eq|ne|[lg][te])\s", text)

    def words(
        self,
        nodes: Sequence["Node"],
        without: Sequence["Node"] = (),
        values: Mapping[str, str] | None = None,
    ) -> list[Word]:
        """The words from the first node to the last. The parser's own splitting isn't trusted."""
        if not nodes:
            return []
        cuts = [*without, *(e for n in nodes for e in self.expansions(n, without))]
        text, holes, position = "", [], nodes[0].start_byte
        for cut in sorted(cuts, key=lambda node: node.start_byte):
            text += self._between(position, cut.start_byte)
            position = cut.end_byte
            if cut in without:
                text += " "
            elif cut.type == "process_substitution":
                text += "/dev/fd/63"
            else:
                text += HOLE
                holes.append(self.of(cut))
        text += self._between(position, nodes[-1].end_byte)
        try:
            return words.split(text, holes, values or {})
        except Unclear:
            self.clear = False
            return [Word(part, known=HOLE not in part and "$" not in part) for part in text.split()]

    def expansions(self, node: "Node", without: Sequence["Node"] = ()) -> Iterator["Node"]:
        if node.type in _EXPANSIONS:
            yield node
        elif node not in without:
            for child in node.children:
                yield from self.expansions(child, without)

    def substitutions(self, node: "Node", without: Sequence["Node"] = ()) -> Iterator["Node"]:
        """The outermost parts of a word that run commands."""
        for found in self.expansions(node, without):
            text = self.of(found).strip()
            if found.type in SUBSTITUTIONS:
                self.clear &= not (text.startswith("`") and re.search(r"[\\`#]", text[1:-1]))
                yield found
            else:
                self.clear &= _INERT.fullmatch(text) is not None
                for child in found.children:
                    yield from self.substitutions(child)

    def heredoc(self, node: "Node") -> Word:
        """The text that a heredoc sends."""
        parts = {child.type: child for child in node.children}
        if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys():
            self.clear = False
            return words.UNKNOWN
        opening, end = self.of(parts["heredoc_start"]), parts["heredoc_end"]
        start = self._data.rfind(b"\n", 0, parts["heredoc_body"].start_byte) + 1
        # The parser skips the blank lines at the start, and ends at any line like the delimiter.
        *lines, last = self._between(start, end.end_byte).split("\n")
        if "<<-" in parts:
            *lines, last = (line.lstrip("\t") for line in (*lines, last))
        delimiter = re.sub(r"""['"\\]""", "", opening)
        self.clear &= last == delimiter and delimiter not in lines
        self.clear &= self._data[end.end_byte : end.end_byte + 1] in b"\n)"
        body = "".join(f"{line}\n" for line in lines)
        if delimiter != opening:
            return Word(body)
        rest = body
        for found in self.expansions(parts["heredoc_body"]):
            rest = rest.replace(self.of(found).strip(), "", 1)
        self.clear &= not re.search(r"`|\$[({\[]|\\\n", re.sub(r"\\[^\n]", "", rest))
        return Word(body, known=not re.search(r"[$`\\]", body))

    def _between(self, start: int, end: int) -> str:
        return self._data[start:end].decode(errors="replace")
