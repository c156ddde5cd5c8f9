"""The names of the folders that tools install or fill. The sets differ in what a name proves."""

PACKAGE_FOLDERS = frozenset({"node_modules", "site-packages"})
"""These hold only published packages, so none of the user's secrets."""

DEPENDENCY_FOLDERS = frozenset({".venv", "venv", "node_modules"})
"""A project installs its dependencies and tools in these."""

CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})

TOOL_FOLDERS = CACHES | DEPENDENCY_FOLDERS | {
    ".tox", ".nox", ".gradle", ".next", ".terraform", ".sessions", ".nuxt", ".svelte-kit",
    ".turbo", ".parcel-cache", ".dart_tool", ".eggs", "htmlcov",
}  # fmt: skip
"""Nobody writes these by hand, so a review may leave their untracked files out."""

THIRD_PARTY_FOLDERS = TOOL_FOLDERS | PACKAGE_FOLDERS | {"vendor", "target"}
"""These are unlikely to hold the project's own files, but a change in them may need review."""

SKILL_FOLDERS = (".agents/skills", ".claude/skills")
"""Agent Skills are kept in these, in a project and in the user's home folder."""
