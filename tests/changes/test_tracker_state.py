import json

from delta_core.base.schema.changes import Snapshot
from delta_core.changes.details import TrackerDetails
from delta_core.changes.snapshots.store import Store
from delta_core.changes.tracker_state import TrackerState


def test_renamed_details_keep_their_stored_keys(tmp_path):
    store, snapshot = Store(tmp_path, "sha1"), Snapshot(tree="")
    stored = {"ignore_rules": "", "holders": [], "brought": ["2", "3"], "elsewhere": ["4"]}
    oid = store.write(json.dumps(stored).encode())
    details = TrackerDetails.load(store, TrackerState(base=snapshot, last=snapshot, details=oid))
    assert (details.merge_edit, details.other_worktree_commits) == (("2", "3"), {"4"})
    assert stored.items() <= json.loads(store.read(details.save(store))).items()
