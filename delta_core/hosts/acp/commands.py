"""Tells an ACP client which slash commands it can offer."""

from acp import schema

from delta_core.conversation.slash_commands import CommandRegistry


def describe_commands(commands: CommandRegistry) -> schema.AvailableCommandsUpdate:
    """Build the session update that lists the commands."""
    return schema.AvailableCommandsUpdate(
        available_commands=[
            schema.AvailableCommand.model_validate(
                {
                    "name": command.name,
                    "description": command.help,
                    "input": {"hint": command.usage} if command.usage else None,
                }
            )
            for command in commands
        ]
    )
