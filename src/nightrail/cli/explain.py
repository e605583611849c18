"""`explain`."""

import click

from nightrail.cli.text import json_option, plain, print_json
from nightrail.core.errors import NightrailError


@click.command("explain")
@click.argument("arguments", metavar="[FILE] NODE", nargs=-1, required=True)
@json_option
def command(arguments: tuple[str, ...], as_json: bool) -> None:
    """The prompt that a node is sent in the first pass, or the command that it runs."""
    from nightrail.core.events import FORMAT, NodeEnded, RunStarted
    from nightrail.core.graph import Graph
    from nightrail.core.path_policy import PathPolicy
    from nightrail.engine.notes import notes_name
    from nightrail.engine.prompts import Brief, build_prompt
    from nightrail.engine.session import config_paths
    from nightrail.journal.state import RunState
    from nightrail.sdk.project import open_project

    if len(arguments) > 2:
        raise click.UsageError("give a node, and before it at most one file")
    *file, name = arguments
    root, loop, origin, _ = open_project(file[0] if file else None, None)
    graph = Graph.of(loop)
    step = graph.steps.get(name) or graph.steps.get(f"{name}@1")
    if step is None:
        raise NightrailError(f'there is no node "{name}". The nodes: {", ".join(graph.steps)}')
    if step.kind in ("check", "approval"):
        text = f"Runs, and passes on exit 0: {step.node.run}" if step.node.run else "Asks a person to approve the work."
    else:
        state = RunState.begin(RunStarted(format=FORMAT, run_id="", root=str(root), loop=loop, tree=""))
        for each in graph.where(
            graph.ancestors[step.id] | (set() if step.id in graph.planning_phase else graph.planning_phase)
        ):
            state.results[each.id] = NodeEnded(
                node=each.id, role=each.node.role, iteration=1, tree="", reply=f"<the output of {each.id}>"
            )
        notes = notes_name(root) if step.node.context and step.kind == "writer" else ""
        brief = Brief({each: state.results[each] for each in step.inputs}, "<the diff of the work>", notes)
        text = build_prompt(loop, graph, PathPolicy(loop, config_paths(root, origin)), state, step, brief).text
    print_json({"node": step.id, "role": step.node.role, "agent": step.agent, "text": text}) if as_json else click.echo(
        plain(text)
    )
