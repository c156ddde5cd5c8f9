"""Puts Delta's hooks into the files of agents and of git, and takes them out again."""
