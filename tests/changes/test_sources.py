import hashlib

import pytest

from delta_core.base.schema.changes import Snapshot
from delta_core.changes.snapshots.workspace import Workspace
from delta_core.changes.sources import Branch, Staged, WorkingTree
from delta_core.errors import UsageError
from tests.changes.views import LINES, added, edit, statuses, subjects
from tests.support.repo import Repo


async def working(path):
    return await WorkingTree(await Workspace.open(path)).change()


async def test_hunks_renames_modes_and_encodings(repo):
    repo.write("a.txt", LINES)
    repo.commit()
    (repo.path / "a.txt").rename(repo.path / "b.txt")
    edit(repo, "b.txt", "line 20\n", "new\n")
    (repo.path / "app.py").chmod(0o755)
    repo.write(".gitattributes", "* binary\n")
    repo.write("wide", "größe\r\n".encode("utf-16"))
    repo.write("latin", b"le caf\xe9 est ferm\xe9\n")
    repo.write("zero.js", b"run(everything); // a comment \0\n")
    repo.write("image", b"\x89PNG\r\n\x1a\n\0\0\0\r")
    files = {file.path: file for file in (await working(repo.path)).files}
    lines = files["b.txt"].hunks[0].lines
    assert (files["b.txt"].old_path, lines[0].new, lines[-1].new) == ("a.txt", 10, 30)
    assert [(x.old, x.new) for x in lines if x.kind != "context"] == [(20, None), (None, 20)]
    assert (files["app.py"].old_mode, files["app.py"].new_mode) == ("100644", "100755")
    texts = added(files[name] for name in ("wide", "latin", "zero.js"))
    assert texts == ["größe", "le café est fermé", "run(everything); // a comment ␀"]
    assert files["image"].content == "binary"


async def test_files_of_secrets_are_not_searched_under_a_new_name_either(repo):
    repo.write(".env", "TOKEN=one\n")
    repo.commit()
    repo.git("mv", ".env", "notes.txt")
    repo.write("my.key", "TOKEN=two\n")
    workspace = await Workspace.open(repo.path)
    change = await WorkingTree(workspace).change()
    assert [file.path for file in change.files] == ["my.key", "notes.txt"]
    assert await workspace.search(change.after, "TOKEN") == []


async def test_conversions_show_no_false_change_and_no_filter_runs(repo, tmp_path):
    repo.write(".gitattributes", "*.txt eol=crlf ident\n*.up filter=up\n*.big filter=lfs\n")
    repo.git("config", "filter.up.clean", f"touch {tmp_path}/ran; tr a-z A-Z")
    repo.write("a.txt", "$Id$\n")
    repo.write("a.up", "lower\n")
    digest = hashlib.sha256(b"data").hexdigest()
    repo.write(
        "a.big", f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 4\n"
    )
    repo.commit()
    (repo.path / "a.txt").unlink()
    repo.git("checkout", "a.txt")
    repo.write("a.big", "data")
    (tmp_path / "ran").unlink()
    assert (await working(repo.path)).empty
    repo.write("a.up", "other\n")
    assert added((await working(repo.path)).files) == ["other"]
    assert not (tmp_path / "ran").exists()


async def test_a_sparse_shallow_clone_and_a_detached_worktree_are_clean(repo, tmp_path):
    repo.write("deep/a.py", "a\n")
    repo.commit()
    repo.git("clone", "-q", "--depth=1", "--sparse", repo.path.as_uri(), str(tmp_path / "clone"))
    repo.git("worktree", "add", "-q", "--detach", str(tmp_path / "linked"))
    assert (await working(tmp_path / "clone")).empty
    change = await working(tmp_path / "linked" / "deep")
    assert (change.empty, change.after.branch) == (True, None)


async def test_edits_inside_submodules_and_nested_repositories_are_seen(repo, tmp_path):
    library = Repo(tmp_path / "library")
    library.write("lib.py", "old\n")
    library.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library.path), "sub")
    repo.commit()
    assert (await working(repo.path)).empty
    repo.write("sub/lib.py", "new\n")
    Repo(repo.path / "nested").write("x.py", "x\n")
    assert statuses(await working(repo.path)) == {"nested/x.py": "added", "sub/lib.py": "modified"}


async def test_staged_reads_a_hooks_index_and_checks_out_only_that(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/next-index")
    repo.git("read-tree", "HEAD")
    repo.write("app.py", "staged\n")
    repo.git("add", "app.py")
    repo.write("app.py", "working\n")
    source = Staged(await Workspace.open(repo.path))
    assert added((await source.change()).files) == ["staged"]
    async with source.checkout() as folder:
        assert (folder / "app.py").read_text() == "staged\n"
    assert not folder.exists()
    assert added((await working(repo.path)).files) == ["working"]


async def test_a_branch_runs_from_the_merge_base(repo):
    repo.git("branch", "feature")
    repo.write("main.py", "main\n")
    tip = repo.commit("Main")
    repo.git("checkout", "-q", "feature")
    repo.write("gone.py", "leak\n")
    first = repo.commit("One")
    repo.git("rm", "-q", "gone.py")
    repo.write("a.py", "a\n")
    repo.commit("Two")
    workspace = await Workspace.open(repo.path)
    source = await Branch.open(workspace, "main")
    change = await source.change()
    assert (statuses(change), subjects(change)) == ({"a.py": "added"}, ["One", "Two"])
    assert (added(change.only_in_commits), (await source.tip()).head) == (["leak"], tip)
    assert await workspace.read(Snapshot(tree=first), "gone.py") == b"leak\n"
    with pytest.raises(UsageError, match="no branch or commit"):
        await Branch.open(workspace, "--missing")


async def test_installed_packages_are_named_and_are_no_change_by_themselves(repo):
    repo.write("node_modules/a/index.js", "x\n")
    source = WorkingTree(await Workspace.open(repo.path))
    assert (await source.change()).empty
    repo.write("new.py", "x\n")
    change = await source.change()
    assert change.paths == ["new.py"]
    assert change.notes == ["Left out, as installed or generated: node_modules/."]
