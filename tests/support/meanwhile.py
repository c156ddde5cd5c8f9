"""What the user does beside a conversation."""

import asyncio
import subprocess

from delta_tui.cli.main import main

COMMIT = "git add -A && git commit -qm Mine"


def shell(repo, script):
    subprocess.run(["bash", "-ec", script], cwd=repo.path, check=True, capture_output=True)


async def delta(repo, *arguments):
    return await asyncio.to_thread(main, [*arguments, "-w", str(repo.path)])


def after(action, reply):
    """A reply that arrives once the user has done something."""

    def answer(request):
        action()
        return reply(request) if callable(reply) else reply

    return answer
