"""Whether a provider can be used on this machine, and what to do if not. It contacts nothing."""

import shlex
import sys
from importlib.util import find_spec
from typing import NamedTuple

from delta_core.base.environment import OWN_KEY_VARIABLE, read_variable
from delta_core.base.providers import PROVIDERS, Provider, split_model_name
from delta_core.errors import UsageError
from delta_core.settings import Options, Settings

UNDER_COPILOT = "COPILOT_CLI"
"""Copilot sets this for the programs that it starts."""
COPILOT_PROVIDER = "COPILOT_PROVIDER_BASE_URL"


class SetupStep(NamedTuple):
    """One way to get a model: a few words, and then what to type."""

    text: str
    command: str

    def __str__(self) -> str:
        return f"{self.text} `{self.command}`."


class NoAccess(UsageError):
    """A provider lacks its credentials or its extra. `steps` are the ways to get a model."""

    def __init__(self, cause: str, steps: list[SetupStep]) -> None:
        lines = [str(step) for step in steps]
        super().__init__(cause, "\n".join([*lines, "Or try `delta tui --demo`, which needs none."]))
        self.steps = steps


def find_missing_access(*models: str, own_key: bool = True) -> NoAccess | None:
    """Return what keeps one of these models from being used, or None if all of them can be.

    `own_key` is false where `DELTA_API_KEY` belongs to another provider.
    """
    # A missing program comes first. `--provider codex` leaves the agent's role to the default
    # provider, whose remedy would otherwise be to add the flag that was just given.
    for model in sorted(models, key=lambda name: not split_model_name(name)[0].is_program):
        provider = split_model_name(model)[0]
        if own_key:
            provider = provider.with_own_key()
        if command := _find_install_command(provider):
            cause = f"{model} needs Delta's `{provider.name}` extra."
            return NoAccess(cause, [SetupStep("Install it with", command)])
        if provider.is_program and not provider.find_credentials():
            cause = f"The `{provider.name}` program, which runs {model}, is not on PATH."
            return NoAccess(cause, [SetupStep("Install it with", provider.setup)])
        if not provider.find_credentials():
            return _explain_missing_credentials(provider, model)
        if read_variable(UNDER_COPILOT) and (hidden := _find_hidden_address(provider, model)):
            return hidden
    return None


def require_access(*models: str) -> None:
    """Raise `NoAccess` unless each of these models can be used."""
    if missing := find_missing_access(*models):
        raise missing


def list_needed_models(settings: Settings, options: Options) -> list[str]:
    """Return the models that a conversation is sure to need. A chosen agent may bring its own."""
    models = settings.models
    if options.agent or options.agent_command:
        return [models.reviewer, models.fast]
    return [models.agent, models.reviewer, models.fast]


def _find_hidden_address(provider: Provider, model: str) -> NoAccess | None:
    """Refuse a model whose address Copilot may have kept from Delta.

    The provider's default address could then be another host than the one that the user set up.
    """
    own = provider.own_address_variable
    if own and not read_variable(provider.address_variable):
        cause = f"Copilot hides {provider.address_variable}, so Delta can't tell where {model} is."
        text = "Where you start Copilot, give your gateway's address, or OpenAI's own, with"
        return NoAccess(cause, [SetupStep(text, f"export {own}=https://api.openai.com/v1")])
    if provider.name == "copilot" and not read_variable(COPILOT_PROVIDER):
        from delta_core.shell.sessions.process_tree import ProcessTree

        # Only the variable's presence is looked for, in any of the user's processes.
        if ProcessTree(leader=-1, mark=COPILOT_PROVIDER, born=0).members():
            return refuse_github()
    return None


def refuse_github() -> NoAccess:
    """Return the error for a Copilot that uses the user's own provider, which its hooks can't."""
    cause = (
        f"Copilot keeps {COPILOT_PROVIDER} from hooks, so a review would go to GitHub and not to "
        "your provider. None is sent."
    )
    text = f"Name your provider's model in the settings, set {OWN_KEY_VARIABLE}, and run"
    return NoAccess(cause, [SetupStep(text, "delta hooks install copilot --reviewer key")])


def _explain_missing_credentials(provider: Provider, model: str) -> NoAccess:
    cause = f"No credentials were found for {provider.name}, which runs {model}."
    step = SetupStep("Set them with", provider.setup)
    if provider.key_variable and read_variable(OWN_KEY_VARIABLE):
        cause += f" {OWN_KEY_VARIABLE} goes only to the reviewer's provider."
        cause += f" Other agents may bill to {provider.key_variable}, so set it for Delta alone."
        step = SetupStep("Give this provider its own key in", provider.key_variable)
    elif OWN_KEY_VARIABLE in provider.setup:
        cause += f" Delta reads {provider.key_variable} too, but other agents may then bill to it."
        step = SetupStep("Give a key to Delta alone with", provider.setup)
    return NoAccess(cause, [step, *_suggest_other_providers(provider)])


def _suggest_other_providers(missing: Provider) -> list[SetupStep]:
    """Return a step for each provider whose credentials are here, or else one that lists all."""
    steps = []
    others = [provider for provider in PROVIDERS.values() if provider is not missing]
    for provider in others:
        if source := provider.find_credentials():
            use = "use it" if "agent" in provider.models else "review"
            flag = f"--provider {provider.name}"
            if install := _find_install_command(provider):
                steps.append(SetupStep(f"Found {source}. To {use}, add {flag} after", install))
            else:
                steps.append(SetupStep(f"Found {source}. To {use}, add", flag))
            if provider.name == "codex":  # It can't be the agent's model, but it is a preset.
                steps.append(
                    SetupStep("To have it do the work too, add", f"{flag} --agent {provider.name}")
                )
    names = "|".join(provider.name for provider in others)
    return steps or [SetupStep("For another provider, add", f"--provider {names}")]


def _find_install_command(provider: Provider) -> str | None:
    """Return the command that installs the provider's extra, or None if nothing is missing."""
    try:
        if provider.extra_package is None or find_spec(provider.extra_package):
            return None
    except ModuleNotFoundError:  # The parent of a dotted name is missing.
        pass
    # Delta is not on PyPI, so this names the SDK's extra, which is all that Delta's own holds.
    # It also names Delta's interpreter, because uv and pipx keep that off PATH.
    python, extra = sys.executable, f"anthropic[{provider.name}]"
    if find_spec("pip"):
        return shlex.join([python, "-m", "pip", "install", extra])
    return shlex.join(["uv", "pip", "install", "--python", python, extra])
