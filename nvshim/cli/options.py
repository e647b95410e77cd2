"""The table of settings, as options of click commands."""

import os
from pathlib import Path
from typing import Any

import click

from nvshim.config.setting_table import (
    SWITCHES,
    TABLE,
    Assignment,
    Setting,
    from_environment,
    listed,
    overlay,
)
from nvshim.config.settings import resolve
from nvshim.driver.context import find_toolchain
from nvshim.plan.arguments import take_settings
from nvshim.toolkit.locate import find_nvcc

_KEY = "nvshim.settings"
_ANY_SWITCH = click.Option(
    ["--no-NAME"],
    is_flag=True,
    expose_value=False,
    help="Switch off one of `nvshim transforms`, everywhere or in =KERNELS. Repeatable.",
)


class SettingsCommand(click.Command):
    """A command that takes every setting.

    click shows and completes them, but they are read by the same code as a compile's: their order
    matters, and an optional value attaches only with "=".
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.params[:0] = [*map(_option, TABLE.values()), _ANY_SWITCH]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing or isinstance(self, click.Group):
            return super().parse_args(ctx, args)
        ctx.meta[_KEY], rest = take_settings(args, short=True, until_operand=True)
        return super().parse_args(ctx, rest)


def given_settings() -> list[Assignment]:
    """The settings of the running command, over those of the environment."""
    return overlay(from_environment(os.environ), click.get_current_context().meta[_KEY])


def find_ptxas() -> Path:
    """For a command that takes no settings, other than from the environment."""
    return find_toolchain(find_nvcc(resolve(from_environment(os.environ)).nvcc)).ptxas


def _option(setting: Setting) -> click.Option:
    kind: click.ParamType[Any] = click.Choice(setting.choices) if setting.choices else click.Path()
    help_text = setting.help + (" Repeatable." if setting.repeats else "")
    if setting.optional:
        flag, hidden = f"--{setting.name}", setting.name in SWITCHES
        return click.Option([flag], is_flag=True, help=help_text, expose_value=False, hidden=hidden)
    metavar = "|".join(setting.choices) or setting.placeholder
    return click.Option(
        [f"--{setting.name}"], type=kind, metavar=metavar, help=help_text, expose_value=False
    )


kernel_option = click.option(
    "--kernel",
    "patterns",
    multiple=True,
    metavar="KERNELS",
    callback=lambda _, __, given: tuple(each for value in given for each in listed(value)) or None,
    help="Only these. Repeatable.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
