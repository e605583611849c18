"""`verify`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from nightrail.cli.text import badge, count, json_option, one_line, plain, print_json

if TYPE_CHECKING:
    from nightrail.backlog.verify import Verification

MOST_PROBLEMS, MOST_LINES = 20, 15


@click.command("verify")
@click.argument("revision", metavar="[COMMIT | START..END]", default="HEAD")
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="Judge by this config.")
@click.option("--yes", "-y", is_flag=True, help="Also run the checks that wait for an approval.")
@json_option
def command(revision: str, config: Path | None, yes: bool, as_json: bool) -> int:
    """Run a commit's checks again from a clean checkout, and look for each railed path's Exempt: line."""
    from nightrail.backlog.verify import verify
    from nightrail.cli.follow import attend
    from nightrail.cli.runs import project_root

    found, signalled = attend(
        lambda hooks: verify(project_root(), revision, config and config.absolute(), yes, hooks), as_json=as_json
    )
    click.echo(_report(found), err=as_json)
    if as_json:
        print_json(found)
    return signalled or (0 if found.verified else 2)


def _report(found: "Verification") -> str:
    lines = [""]
    for each in found.commits:
        lines.append(f"{badge('pass' if each.holds else 'fail', 4)} {each.commit[:10]} {one_line(each.subject, 72)}")
        details = [f"{path} is exempt, granted by {actor}" for path, actor in each.exempt.items()]
        for problem in each.problems[:MOST_PROBLEMS]:
            first, *output = problem.split("\n")
            details += [first, *(f"  {line}" for line in output[-MOST_LINES:])]
        if len(each.problems) > MOST_PROBLEMS:
            details.append(f"and {len(each.problems) - MOST_PROBLEMS} more")
        lines += [f"     {plain(line)}" for line in details]
    held = sum(each.holds for each in found.commits)
    word = click.style("verified", fg="green") if found.verified else click.style("NOT verified", fg="red")
    summary = f"{word}: {held} of {count(len(found.commits), 'commit')} held, judged by {one_line(found.config)}"
    return "\n".join([*lines, "", summary])
