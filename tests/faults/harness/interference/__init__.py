"""A model-based test of Delta beside a user, a second conversation, background jobs and git.

It uses only names that every release has, so it can also run against an older checkout.
"""
