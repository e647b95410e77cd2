"""The `nvshim` command's help and subcommands. Compiles never load this."""

from importlib import import_module

import click

from nvshim.cli import COMMANDS, VERSION
from nvshim.cli.options import SettingsCommand

_EXAMPLES = """\b
Examples:
  nvshim --dump-ir -arch=sm_90 -c saxpy.cu    nvcc's arguments, plus settings
  nvshim run --pass=count -- make -j8         a whole build, then a summary
  eval "$(nvshim env --dump-ir=ir)"           the same for this shell

\b
`nvshim nvcc` is a drop-in nvcc. There a setting is spelt --nvshim-NAME=VALUE.
Everywhere it may also come from the environment, as NVSHIM_NAME=VALUE.

\b
Shell completion, for bash (likewise zsh_source and fish_source):
  eval "$(_NVSHIM_COMPLETE=bash_source nvshim)"
"""


class _Group(SettingsCommand, click.Group):
    """Imports a subcommand only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"nvshim.cli.{cmd_name}"), cmd_name)
        return command


@click.group(
    cls=_Group,
    epilog=_EXAMPLES,
    options_metavar="[SETTINGS]",
    subcommand_metavar="NVCC-ARGUMENTS... | COMMAND ...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(VERSION)
def nvshim() -> None:
    """An nvcc whose device code passes through open LLVM."""
