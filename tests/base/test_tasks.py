import gc
import sys

import pytest

from delta_core.base.tasks import load

REPORTING = """
import gc, sys, threading
IN_DAEMON = threading.current_thread().daemon
PROCESS = list(sys.meta_path), gc.isenabled(), gc.get_freeze_count(), sys.getswitchinterval()
"""


def describe_process():
    return list(sys.meta_path), gc.isenabled(), gc.get_freeze_count(), sys.getswitchinterval()


async def test_a_module_loads_in_a_daemon_thread_and_the_process_is_left_alone(
    tmp_path, monkeypatch
):
    (tmp_path / "slow_to_load.py").write_text(REPORTING)
    monkeypatch.syspath_prepend(tmp_path)
    before = describe_process()
    await load("slow_to_load")
    module = sys.modules.pop("slow_to_load")
    assert module.IN_DAEMON
    assert before == module.PROCESS == describe_process()


async def test_a_failed_import_raises_in_the_caller():
    with pytest.raises(ModuleNotFoundError):
        await load("delta_has_no_such_module")
