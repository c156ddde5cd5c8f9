import shutil

from delta_core.changes.snapshots.workspace import Workspace


async def test_a_first_snapshot_outlives_the_objects_that_it_copied(repo, indexed):
    repo.write("packed.py", "packed\n")
    repo.write("edited.py", "as committed\n")
    repo.commit()
    repo.git("repack", "-adq")
    repo.write("loose.py", "loose\n")
    repo.commit()
    repo.write("edited.py", "not committed\n")
    workspace = await Workspace.open(repo.path)
    snapshot = await workspace.snapshot()

    shutil.rmtree(repo.path / ".git/objects")
    contents = [await workspace.read(snapshot, f"{n}.py") for n in ("packed", "loose", "edited")]
    assert contents == [b"packed\n", b"loose\n", b"not committed\n"]


async def test_a_damaged_object_is_replaced_by_the_file_on_disk(repo, indexed):
    oid = repo.git("rev-parse", "HEAD:app.py")
    stored = repo.path / ".git/objects" / oid[:2] / oid[2:]
    stored.chmod(0o600)
    stored.write_bytes(stored.read_bytes()[:-8])
    workspace = await Workspace.open(repo.path)
    assert (
        await workspace.read(await workspace.snapshot(), "app.py") == repo.read("app.py").encode()
    )
