"""Carries the mode and models that the user chose over to a resumed conversation."""

from dataclasses import replace

from delta_core.conversation.journal.entries import OptionsChosen
from delta_core.settings import Options

AUTO_NOT_KEPT = "This conversation was in auto mode, which is never restored. -y asks for it."


def restore_options(options: Options, kept: OptionsChosen) -> Options:
    """Fill in what the flags leave open from the conversation's earlier choices, except `auto`.

    A flag for the mode replaces plan approval too, and a provider replaces all the models.
    """
    if options.permissions is None:
        approval = kept.plan_approval if options.plan_approval is None else options.plan_approval
        mode = None if kept.permissions == "auto" else kept.permissions
        options = replace(options, permissions=mode, plan_approval=approval)
    if options.provider is None:
        options = replace(
            options,
            provider=kept.provider,
            model=options.model or kept.model,
            agent_model=options.agent_model or kept.agent_model,
            fast_model=options.fast_model or kept.fast_model,
        )
    return options
