"""Which files `grep` and `rg` read."""

from delta_core.shell.parse.file_effects import FileEffects, RecursiveRead
from delta_core.shell.parse.options import ParsedArguments, may_have, parse_arguments
from delta_core.shell.parse.words import Argv, Word

_SHARED = "-e -f -m -A -B -C --regexp --file --max-count --after-context --before-context --context"
GREP_VALUED = f"{_SHARED} -d -D --directories --include --exclude --exclude-dir --label"
RG_VALUED = (
    f"{_SHARED} -g -t -T -r -j -M -E -d --glob --iglob --type --type-not --replace --threads "
    "--max-columns --encoding --max-depth --max-filesize --sort --sortr --color --colors"
)
_RG_RUNS = "--pre --pre-glob --hostname-bin --search-zip -z"
# The names of other file types are not their files' endings.
_TYPES = {"py": "py", "python": "py", "js": "js", "ts": "ts", "go": "go", "rust": "rs", "md": "md"}


def analyse_grep(words: Argv) -> FileEffects:
    """Work out which files `grep` reads, from the words after its name."""
    found = parse_arguments(words, GREP_VALUED)
    files, patterns = split_operands(found)
    if not found.has("-r -R -d --recursive --dereference-recursive --directories"):
        return FileEffects(True, reads=files + patterns)
    tree = RecursiveRead(
        links=found.has("-R --dereference-recursive"),
        include=_values(found, "--include"),
        exclude=_values(found, "--exclude"),
        exclude_folders=_values(found, "--exclude-dir"),
    )
    # Given both, grep goes by their order, and reads the files that match neither.
    if tree.include and tree.exclude:
        tree = RecursiveRead(links=tree.links, exclude_folders=tree.exclude_folders)
    return FileEffects(True, reads=(files or [Word(".")]) + patterns, tree=tree)


def analyse_ripgrep(words: Argv) -> FileEffects:
    """Work out which files `rg` reads, and whether an option makes it run another program."""
    found = parse_arguments(words, RG_VALUED)
    read_only = not may_have(words, _RG_RUNS, RG_VALUED)
    given = [option for option, _ in found.options]
    if "--files" in given:
        return FileEffects(read_only, lists=found.operands or [Word(".")])
    files, patterns = split_operands(found)
    globs = _values(found, "-g --glob --iglob")
    wanted, unwanted = [], []
    for glob in globs:
        if glob.startswith("!"):
            unwanted.append(glob[1:].removesuffix("/**"))
        else:
            wanted.append(glob.rpartition("/")[2])
    include, exclude = tuple(wanted), tuple(unwanted)
    types = _values(found, "-t --type")
    # A glob overrides the rules about hidden and ignored files.
    unrestricted = any(option.startswith(("-u", "--unr", "--no-ignore")) for option in given)
    everything = bool(include) or unrestricted
    if not include and all(name in _TYPES for name in types):
        include = tuple(f"*.{_TYPES[name]}*" for name in types)
    if include:
        exclude = ()  # A later glob may bring back what an earlier one left out.
    if "--iglob" in given or any("{" in glob for glob in include):
        include = ()  # Delta doesn't match these as `rg` does, so every file counts.
    tree = RecursiveRead(
        hidden=everything or found.has("-. --hidden"),
        ignored=everything,
        links=found.has("-L --follow"),
        include=include,
        exclude=exclude,
        exclude_folders=exclude,
    )
    return FileEffects(read_only, reads=(files or [Word(".")]) + patterns, tree=tree)


def split_operands(found: ParsedArguments) -> tuple[list[Word], list[Word]]:
    """Return the files to search, and the files that hold patterns."""
    # A variable may hold several words, so it could name files as well as the pattern.
    first_is_known = all(word.known for word in found.operands[:1])
    first_is_pattern = first_is_known and not found.has("-e -f --regexp --file")
    files = found.operands[1:] if first_is_pattern else list(found.operands)
    return files, found.values("-f --file")


def _values(found: ParsedArguments, names: str) -> tuple[str, ...]:
    """List the values of these options, or none at all if any of them is unknown."""
    texts = []
    for option, value in found.options:
        if value and option in names.split():
            if not value.known:
                return ()
            texts.append(value.text)
    return tuple(texts)
