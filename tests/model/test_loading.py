import sys
import threading
from types import SimpleNamespace

from delta_core.base import loading


async def test_a_key_holds_up_only_the_background_import(tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text("VALUE = 7\n")
    monkeypatch.syspath_prepend(tmp_path)
    held = []
    clock = SimpleNamespace(
        monotonic=lambda: 0, sleep=lambda _: held.append(threading.current_thread().name)
    )
    monkeypatch.setattr(loading, "time", clock)
    finders = list(sys.meta_path)

    loading.give_way()
    loading._brake.find_spec("asked_on_the_loop", None)
    await loading.load("slow_to_load")
    assert held == ["delta-import"]
    assert (sys.modules.pop("slow_to_load").VALUE, sys.meta_path) == (7, finders)
