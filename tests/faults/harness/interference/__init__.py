"""A model-based test of Delta beside a user, a second conversation, background jobs and git.

Either agent may be Delta's own, or one that has Delta's hooks.
"""
