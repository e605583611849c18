"""The command line's entry point: lazy subcommands, and the one boundary that turns errors into exit codes."""

import gc
import sys
from importlib import import_module

import click

from nightrail import __version__

# Each is the `command` of the module of its name, unless a place is given.
SECTIONS = {
    "Starting": {"demo": "", "init": "", "templates": "", "lint": "", "schema": "", "explain": "", "doctor": ""},
    "One goal": {"run": "", "resume": "run:resume", "replay": "run:replay"},
    "The backlog": {
        "add": "items:add", "import": "items:import_", "items": "", "scan": "work:scan",
        "work": "", "queue": "work:queue", "stop": "work:stop", "worker": "",
    },
    "Decisions": {
        name: f"decisions:{name}"
        for name in ("exemptions", "grant", "deny", "answer", "approve", "reject", "retry", "drop")
    },
    "Afterwards": {
        "status": "", "report": "afterwards", "logs": "", "diff": "", "undo": "diff:undo", "spend": "",
        "gc": "afterwards:gc",
    },
    "Evidence": {"verify": "", "ledger": "", "bench": "", "route": "bench:route"},
    "The page and other programs": {
        "serve": "", "ui": "serve:ui", "pair": "serve:pair", "devices": "serve:devices", "mcp": "", "completion": "",
    },
}  # fmt: skip
COMMANDS = {name: place for section in SECTIONS.values() for name, place in section.items()} | {"why": "status"}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in COMMANDS if name != "why"]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
            found = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), each.get_short_help_str(200)) for name, each in found if each])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            for close in get_close_matches(args[0], COMMANDS, 1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close!r}?")
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, name = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"nightrail.cli.{module or cmd_name}"), name or "command")
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", prog_name="nightrail")
@click.option("--cwd", type=click.Path(exists=True, file_okay=False), help="Act as if started in this folder.")
def nightrail(cwd: str | None) -> None:
    """Leave coding agents working overnight, and trust what is there in the morning.

    Exit codes: 0 success or verified, 2 ran but not verified, 1 usage or config error.
    """
    if cwd:
        import os

        os.chdir(cwd)


def main() -> None:
    gc.set_threshold(100_000)  # starting up makes many objects and no garbage
    from nightrail.cli.text import plain
    from nightrail.core.errors import NightrailError

    code: object = 1
    try:
        code = nightrail.main(prog_name="nightrail", standalone_mode=False)
    except click.ClickException as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        code = 130
    except (NightrailError, OSError) as error:
        from nightrail.cli.fitting import show

        show(f"{click.style('error', fg='red', bold=True)}: {plain(str(error))}", err=True)
    gc.freeze()  # nor is any worth looking for on the way out
    sys.exit(code if isinstance(code, int) else 0)
