import sys

from delta_tui.cli.main import main

sys.exit(main())
