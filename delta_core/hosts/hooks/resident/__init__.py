"""A process that has Delta loaded already, and forks to handle each hook's event.

It only saves time. Whenever it is missing, unsuitable or killed, the hook's own process handles
the event with the same code.
"""
