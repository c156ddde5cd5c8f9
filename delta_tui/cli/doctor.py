"""`delta doctor`: checks the set-up."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from delta_core.base.secrets import redact
from delta_core.base.text import escape_controls, pluralize
from delta_core.errors import UsageError
from delta_tui.cli import flags

if TYPE_CHECKING:
    from delta_core.hosts.doctor import Diagnosis


def configure(parser: ArgumentParser) -> None:
    flags.add_format(parser, "table", "json")
    flags.add_reviewer_model(parser)
    flags.add_agent_models(parser)
    parser.add_argument("--sandbox", action="store_true", help="check that the sandbox can start")
    flags.add_project(parser)


def main(arguments: Namespace) -> int:
    """Print the result of each set-up check, and exit with 2 if any found a problem."""
    import asyncio

    diagnoses = asyncio.run(_examine(arguments))
    problems = sum(diagnosis.state == "problem" for diagnosis in diagnoses)
    if arguments.format == "json":
        listed = [diagnosis.model_dump() for diagnosis in diagnoses]
        print(redact(json.dumps({"problems": problems, "checks": listed}, indent=2)))
    elif problems:
        print(f"\n{pluralize(problems, 'problem')} found.")
    else:
        print("\nDelta is ready.")
    return UsageError.exit_code if problems else 0


async def _examine(arguments: Namespace) -> list[Diagnosis]:
    from delta_core.hosts.doctor import Doctor

    diagnoses = []
    async for diagnosis in Doctor(flags.build_options(arguments)).examine():
        diagnoses.append(diagnosis)
        if arguments.format == "table":
            _print_diagnosis(diagnosis)
    return diagnoses


def _print_diagnosis(diagnosis: Diagnosis) -> None:
    state = diagnosis.state.upper() if diagnosis.state == "problem" else diagnosis.state
    label = f"{state:<9}{diagnosis.topic:<13}"
    words = escape_controls(redact(f"{diagnosis.detail}\n{diagnosis.remedy}".strip()))
    print(label + words.replace("\n", "\n" + " " * len(label)), flush=True)
