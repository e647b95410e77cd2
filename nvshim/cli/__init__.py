"""The `nvshim` command. Each subcommand is the function of its name in the module of its name."""

VERSION = "0.2.0"
COMMANDS = (
    *("run", "env", "doctor", "check", "tune", "replay", "report"),
    *("explain", "view", "inspect", "extract", "inject", "transforms", "opt", "dist"),
)
