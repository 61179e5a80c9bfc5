"""`completion`"""

import click
from click.shell_completion import get_completion_class

from fleet.cli.options import config_options
from fleet.model.config import Sources


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@config_options
def completion(sources: Sources, shell: str) -> None:
    """Print the script that completes commands, repos and tasks.

    \b
    bash, zsh:  eval "$(autospec-fleet completion bash)"
    fish:       autospec-fleet completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    root = click.get_current_context().find_root().command
    click.echo(completer(root, {}, "autospec-fleet", "_AUTOSPEC_FLEET_COMPLETE").source())
