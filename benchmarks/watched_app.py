"""`delta`, which also makes the file named by its first argument once the SDK has loaded."""

import sys
import threading
import time
from pathlib import Path

from delta_tui.cli.main import main


def _watch(marker: Path) -> None:
    while not hasattr(sys.modules.get("delta_core.model.anthropic.endpoint"), "Endpoint"):
        time.sleep(0.1)
    marker.touch()


if __name__ == "__main__":
    threading.Thread(target=_watch, args=[Path(sys.argv.pop(1))], daemon=True).start()
    sys.exit(main())
