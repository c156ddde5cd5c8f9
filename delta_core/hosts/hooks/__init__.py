"""Holds an agent that Delta does not run, such as Claude Code, to the rules through its hooks.

Each hook is a new process, and most must answer within a few interpreter starts. So `entry`, and
all that it imports at the top, uses neither pydantic nor the pipeline.
"""
