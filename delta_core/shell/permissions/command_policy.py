"""Judges a command line: every command in it, and every file that those touch."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from delta_core.base.secrets import is_secret_file
from delta_core.base.text import truncate_middle
from delta_core.shell.parse import commands, git, publishing
from delta_core.shell.parse.analysis import AnalysedCommand, analyse_command
from delta_core.shell.parse.file_effects import (
    FileEffects,
    RecursiveRead,
    expand_globs,
    files_under,
)
from delta_core.shell.parse.script import (
    Redirect,
    ShellCommand,
    program_name,
)
from delta_core.shell.parse.syntax import read_script
from delta_core.shell.parse.words import Argv, Word, word_texts
from delta_core.shell.permissions.decision import PolicyObjection, Publication
from delta_core.shell.permissions.path_policy import Access, PathPolicy
from delta_core.shell.permissions.rules import Rules, ShellRule
from delta_core.shell.permissions.saved import suggest_rule

MAX_TREE = 100_000
_STREAMS = re.compile(r"/dev/(null|stdin|stdout|stderr|fd/\d+)")
_WRITE_PLAINLY = "Write the command plainly: no variables, substitutions or unusual syntax."
_MAY_PUBLISH = PolicyObjection(
    "doubt", f"Delta can't tell whether this publishes. {_WRITE_PLAINLY}"
)

Objections = Iterator[PolicyObjection | None]


class CommandPolicy:
    """Analyses one command line once, and then finds the objections to it under any allow rules.

    `changes`, `publications` and `amends` say what the line would do, whatever the rules are.
    """

    def __init__(
        self,
        text: str,
        cwd: str,
        stdin: str | None,
        path_policy: PathPolicy,
        publishers: publishing.PublishingCommands,
    ) -> None:
        self._publishers = publishers
        self._text, self._path_policy = f"{text}\n{stdin or ''}", path_policy
        self._script = read_script(text, cwd, stdin)
        self._commands: list[AnalysedCommand] = []
        for command in self._script.commands:
            self._commands.append(analyse_command(command, publishers, path_policy.root))
        self._redirects: list[Redirect] = []
        for redirect in self._script.redirects:
            if not (redirect.target.known and _STREAMS.fullmatch(redirect.target.text)):
                self._redirects.append(redirect)
        self._change_steps = self._list_change_steps()
        only_reads = all(analysed.read_only for analysed in self._commands)
        self.changes = bool(self._change_steps) or not only_reads
        self.publications: list[Publication] = []
        for analysed in self._commands:
            if analysed.sends:
                self.publications.append(Publication(analysed.command, analysed.sends))
        publishing_steps = [publication.command.step for publication in self.publications]
        self._last_publishing = max(publishing_steps, default=-1)
        """The review before the line covers all steps up to this one. It is -1 if there is none."""
        self.amends = any(map(commands.amends, self._script.commands))

    def _list_change_steps(self) -> list[int]:
        """List the steps at which the line may change something, apart from publishing."""
        steps = [redirect.step for redirect in self._redirects if redirect.writes]
        if self._script.unclear or self._script.defines_function:
            steps.append(0)
        for analysed in self._commands:
            if analysed.read_only or analysed.sends or analysed.command.carrier:
                continue
            steps.append(analysed.command.step)
            if commands.amends(analysed.command):
                steps.append(0)  # Whether a commit may be amended is decided before any push.
        return steps

    def find_objections(self, allow: Rules, *, strict: bool, edits_ask: bool) -> Objections:
        """Yield the outcome of every check on the line: an objection, or None if the check passed.

        With `strict`, read-only commands need a rule too. With `edits_ask`, so does a redirect into
        an ordinary file.
        """
        yield from self._check_whole_line()
        for analysed in self._commands:
            yield from self._check_deny_rules(analysed.command)
            yield self._check_allow_rules(analysed, allow, strict)
            for folder, effects in analysed.effects_by_folder.items():
                yield from self._check_effects(effects, folder, allow)
        for redirect in self._redirects:
            access: Access = "edit" if redirect.writes else "read"
            for folder in redirect.folders:
                asks = redirect.writes and edits_ask
                yield from self._check_paths([redirect.target], folder, access, allow, asks)

    def _check_whole_line(self) -> Objections:
        """Object to publishing after a change, and to what Delta couldn't fully read."""
        if any(step <= self._last_publishing for step in self._change_steps):
            yield PolicyObjection(
                "deny",
                "This line publishes and also changes something, so what it would publish can't "
                "be reviewed first. Make the changes, then run the publishing command alone.",
            )
        hidden = list(self._script.unclear)
        unnamed = [command for command in self._script.commands if _has_unknown_program(command)]
        if unnamed:
            # The line may set the variable that names the program.
            for command in unnamed:
                if "/" not in command.argv[0].text and command.step > self._last_publishing:
                    hidden.append(self._text)
                    break
            yield from self._doubt_shell_rules(self._text)
        if any(publishing.runs_code(analysed.command, self._text) for analysed in self._commands):
            hidden.append(self._text)
        for text in hidden:
            if self._publishers.is_mentioned(text):
                yield _MAY_PUBLISH
        for text in self._script.unclear:
            yield from self._doubt_shell_rules(text)
            for rule in (*self._path_policy.deny.read, *self._path_policy.deny.edit):
                longest_plain_part = max(re.split(r"[*?\[\]/]", rule.body), key=len)
                if longest_plain_part.lower() in text.lower():
                    yield _make_doubt(rule.text)
            yield PolicyObjection("ask", "Delta can't tell everything that this line would run.")
        if self._script.defines_function:
            yield PolicyObjection(
                "ask", "It defines a function, which changes what later commands do."
            )

    def _doubt_shell_rules(self, text: str) -> Objections:
        """Object for each `shell(…)` deny rule whose words occur in text that can't be read."""
        for rule in self._path_policy.deny.shell:
            if rule.is_mentioned(text):
                yield _make_doubt(rule.text)

    def _check_deny_rules(self, command: ShellCommand) -> Objections:
        """Object if a deny rule does or might match the command, or if it might publish unseen."""
        forms = _list_deny_forms(command)
        for rule in self._path_policy.deny.shell:
            if any(map(rule.forbids, forms)):
                yield PolicyObjection(
                    "deny", f"The rule {rule.text} denies `{_format_command(command.argv)}`."
                )
            elif any(map(rule.might_forbid, forms)) or _could_name(command, rule):
                yield _make_doubt(rule.text)
        new_alias = (
            program_name(command.argv) == "git"
            and git.could_be_alias(git.read_call(command.argv))
            and re.search(r"alias\.|GIT_CONFIG|include\.path", self._text, re.IGNORECASE)
        )
        reviewed = command.step <= self._last_publishing
        if not reviewed and (new_alias or self._publishers.might_publish(command)):
            yield _MAY_PUBLISH

    def _check_allow_rules(
        self, analysed: AnalysedCommand, allow: Rules, strict: bool
    ) -> PolicyObjection | None:
        """Ask about a command that needs a rule and has none. Skipping hooks needs its own rule."""
        command = analysed.command
        call = git.read_call(command.argv) if program_name(command.argv) == "git" else None
        if commands.skips_hooks(command) or (call and git.may_skip_hooks(call)):
            named = [rule for rule in allow.shell if rule.exact or _names_hook_bypass(rule)]
            if any(rule.matches(command.written) for rule in named):
                return None
            verb = "bypasses" if commands.skips_hooks(command) else "may bypass"
            return PolicyObjection("ask", f"It {verb} the repository's git hooks.")
        if analysed.program_setting:
            shown = self._path_policy.shorten_path(str(analysed.program_setting))
            return PolicyObjection("ask", f"{shown} may name a program to run.")
        if command.implied or (analysed.read_only and not strict):
            return None
        if any(_allows(rule, command, call) for rule in allow.shell):
            return None
        return PolicyObjection("ask", rule=suggest_rule(command))

    def _check_effects(self, effects: FileEffects, folder: str | None, allow: Rules) -> Objections:
        yield from self._check_paths(effects.lists, folder, "list", allow)
        yield from self._check_paths(effects.writes, folder, "edit", allow)
        yield from self._check_paths(effects.reads, folder, "read", allow, tree=effects.tree)
        policy = self._path_policy
        for word in effects.mentions:
            path = os.path.join(folder or policy.root, word.text)
            is_file = word.known and os.path.lexists(path)
            if is_file and (policy.is_secret(path) or policy.explain_denial(path, "read")):
                yield policy.find_objection(path, "read", allow, asks=False)

    def _check_paths(
        self,
        words: Sequence[Word],
        folder: str | None,
        access: Access,
        allow: Rules,
        asks: bool = False,
        tree: RecursiveRead | None = None,
    ) -> Objections:
        path_policy = self._path_policy
        for written in words:
            start, word = folder, written
            if access == "read" and word.text.startswith(":"):  # As in `git show HEAD:path`.
                start, word = path_policy.root, Word(word.text[1:], word.known)
            for match in expand_globs([word], start):
                if not match.known or (start is None and not os.path.isabs(match.text)):
                    yield self._doubt_path_rules(access)
                    yield PolicyObjection(
                        "ask", f"Delta can't tell which files `{match.text}` means."
                    )
                elif match.text != "-" and not _STREAMS.fullmatch(match.text):
                    path = os.path.join(start or "/", match.text)
                    yield path_policy.find_objection(path, access, allow, asks=asks)
                    if tree and os.path.isdir(path):
                        yield from self._check_tree(path, tree, allow)

    def _doubt_path_rules(self, access: Access) -> PolicyObjection | None:
        """Object to an access to unknown files, if any deny rule might cover them."""
        deny = self._path_policy.deny
        rules = {"edit": deny.edit, "read": deny.read, "list": []}[access]
        return _make_doubt(rules[0].text) if rules else None

    def _check_tree(self, folder: str, tree: RecursiveRead, allow: Rules) -> Objections:
        """Check a recursive read for secrets and denied files among those that it would open."""
        path_policy = self._path_policy
        files = files_under(os.path.realpath(folder), tree, path_policy.root)
        for path in islice(files, MAX_TREE):
            suspect = tree.links or is_secret_file(path) or path_policy.is_out_of_bounds(path)
            if suspect and (found := path_policy.find_objection(path, "read", allow, asks=False)):
                hint = "This search would read it. Leave it out, or use the search tool."
                yield replace(found, reason=f"{found.reason} {hint}")
                if found.level == "deny":
                    return
        if next(files, None):
            yield self._doubt_path_rules("read")
            yield PolicyObjection("ask", f"It reads over {MAX_TREE:,} files, too many to check.")


def _has_unknown_program(command: ShellCommand) -> bool:
    """Whether a variable or a substitution gives the command's program."""
    return bool(command.argv) and not command.argv[0].known


def _list_deny_forms(command: ShellCommand) -> list[Argv]:
    """The spellings that a deny rule is tried on: from each wrapper on, and git without options."""
    written = command.written
    forms: list[Argv] = []
    with_bare_name: list[Argv] = []
    for start in range(min(len(command.prefix) + 1, len(written))):
        tail = written[start:]
        is_inner_command = len(tail) == len(command.argv)
        if not tail[0].known and not is_inner_command:
            continue
        name = program_name(tail)
        if tail[0].known or not name:
            forms.append(tail)
        if name:
            with_bare_name.append((Word(name), *tail[1:]))
    forms += with_bare_name
    if program_name(command.argv) == "git":
        forms.append((Word("git"), *git.read_call(command.argv).words))
    return forms


def _could_name(command: ShellCommand, rule: ShellRule) -> bool:
    """Whether `$DIR/tool` could be the `scripts/tool` of a rule."""
    named = rule.spelled[0].text if rule.spelled else "/"
    variable_program = _has_unknown_program(command) and "/" in named
    return variable_program and os.path.basename(named).lower() in ("", program_name(command.argv))


def _allows(rule: ShellRule, command: ShellCommand, call: git.GitCall | None) -> bool:
    """Whether a rule allows a command. To cover wrappers, it must name the program behind them."""
    if rule.matches_all:
        return True
    if command.has_input and rule.exact and suggest_rule(command) is None:
        return False
    words_to_spell = len(command.prefix) + bool(command.argv)
    if call and call.altered:
        words_to_spell += len(call.globals) + 1
    elif not command.altered:
        without_git_options = (command.argv[0], *call.words) if call else command.argv
        if rule.matches(command.argv) or rule.matches(without_git_options):
            return True
    return rule.matches(command.written) and (rule.exact or len(rule.spelled) >= words_to_spell)


def _names_hook_bypass(rule: ShellRule) -> bool:
    return commands.bypasses_hooks(" ".join(word_texts(rule.spelled)))


def _make_doubt(rule: str) -> PolicyObjection:
    return PolicyObjection(
        "doubt", f"Delta can't tell whether the rule {rule} denies this. {_WRITE_PLAINLY}"
    )


def _format_command(argv: Argv) -> str:
    return truncate_middle(" ".join(word_texts(argv)), 200)
