"""Short forms of a change, for assertions."""

LINES = "".join(f"line {number}\n" for number in range(1, 41))


def statuses(change):
    return {file.path: file.status for file in change.files}


def added(files):
    return [line.text for file in files for line in file.lines("added")]


def subjects(change):
    return [commit.subject for commit in change.commits]


def noted(change, words):
    return any(words in note for note in change.notes)


def edit(repo, name, old, new):
    file = repo.path / name
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode(), 1))
