"""The `limitlab` command. Heavy imports wait until a subcommand needs them."""

import gc
import io
import json
import signal
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limitlab import terminal
from limitlab.commands.guards import CRASHED, INTERRUPTED, exit_by, guarded, leave_at_once, refuse
from limitlab.constants import PROJECTION_PRICE, STEP_PRICE, VERSION
from limitlab.studies import catalogue

if TYPE_CHECKING:
    from limitlab.store.results_json import StoredStudy

PLAN_FORMAT = 1

_Tolerance = Annotated[float | None, typer.Option(help="KS tolerance. W1's is 2.5 times it.")]
_ExpectedRate = Annotated[
    float | None, typer.Option(help="Power of the size at which distances should fall.")
]
_Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
_Threads = Annotated[int | None, typer.Option(min=1, help="Default: all cores.")]
_Strict = Annotated[bool, typer.Option("--strict", help="Fail on anything short of agrees.")]
_THE_SAME = "The same, for the files after --against."
_OfTheOther = Annotated[str | None, typer.Option(help=_THE_SAME)]
_AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Run the Python file that a study names.")
]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"limitlab {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Does a stochastic algorithm behave as its scaling limit says, and from what size on?"""


@app.command()
@guarded()
def run(
    studies: Annotated[
        list[str] | None,
        typer.Argument(help="Study files or built-in studies. With none, the tour."),
    ] = None,
    out: Annotated[Path, typer.Option(help="Folder for the report, figures and data.")] = Path(
        "limitlab-out"
    ),
    seed: Annotated[int | None, typer.Option(min=0, help="Replace each study's seed.")] = None,
    replicas: Annotated[
        int | None, typer.Option(min=1, help="Replace each study's replicas.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="Seconds for each study that leaves out its sizes.")
    ] = None,
    tolerance: _Tolerance = None,
    expected_rate: _ExpectedRate = None,
    threads: _Threads = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Simulate on the workers of this Dask scheduler.")
    ] = None,
    checkpoint_every: Annotated[
        float, typer.Option(min=0, help="Seconds between checkpoints. 0 keeps none.")
    ] = 10.0,
    strict: _Strict = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only warnings and errors.")] = False,
    allow_code: _AllowCode = False,
) -> None:
    """Run studies and add them to a report. Exits with 1 if one disagrees, and 2 for bad input."""
    from limitlab.commands.scheduler import connected
    from limitlab.studies import study
    from limitlab.studies.runner import Runner

    paths = [*map(study.locate, studies or ())] or [catalogue.builtin()[n] for n in catalogue.TOUR]
    options = {"tolerance": tolerance, "expected_rate": expected_rate}
    loaded = study.load_all(
        paths,
        options | {"seed": seed, "replicas": replicas, "budget": budget},
        allow_code=allow_code,
    )
    for each in loaded:
        for warning in each.warnings:
            terminal.say(f"Warning: {each.name}: {warning}", problem=True)

    def tell(note: str) -> None:
        if not quiet:
            terminal.say(f"Note: {note}")

    with (
        connected(scheduler, tell) as client,
        terminal.progress_bars([each.name for each in loaded], quiet=quiet) as progress,
    ):
        runner = Runner(
            out, threads, client, checkpoint_every, strict, progress, tell, draws_beside=True
        )
        try:
            records = runner.run(loaded)
        except KeyboardInterrupt:
            if checkpoint_every:
                terminal.say("Stopped. The same command goes on from here.", problem=True)
            raise
    if not quiet:
        _show_verdicts(records)
        for each in loaded:
            for note in each.remarks:
                terminal.say(f"Note: {each.name}: {note}")
        terminal.say(f"Report: {out / 'report.html'}")
    exit_by({record.verdict for record in records}, strict=strict)


@app.command()
@guarded()
def compare(
    files: Annotated[list[Path], typer.Argument(help="Files of draws. Each holds further chains.")],
    against: Annotated[
        list[str],
        typer.Option(
            help='A law such as "beta(3, 9)", "mean(0, 1/n)", a study, or one or more files.'
        ),
    ],
    var: Annotated[
        list[str] | None,
        typer.Option(help="A variable, or all its components. It can be repeated."),
    ] = None,
    other_var: Annotated[
        list[str] | None, typer.Option(help="Its name in the other file, if that differs.")
    ] = None,
    size: Annotated[str | None, typer.Option(help="The column that makes a ladder.")] = None,
    sizes: Annotated[
        str | None, typer.Option(help="Or one size for each file, as in 100,1000,10000.")
    ] = None,
    toward_zero: Annotated[
        bool | None,
        typer.Option(
            "--toward-zero/--toward-infinity", help="Default: zero if no size is above 1."
        ),
    ] = None,
    weights: Annotated[str | None, typer.Option(help="The column of weights.")] = None,
    log_weights: Annotated[str | None, typer.Option(help="Or that of their logarithms.")] = None,
    chain: Annotated[str | None, typer.Option(help="The column that tells chains apart.")] = None,
    warmup: Annotated[str | None, typer.Option(help="The column that marks the warm-up.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column that is none of these. It can be repeated.")
    ] = None,
    discard: Annotated[
        int | None, typer.Option(min=0, help="Drop each chain's first draws.")
    ] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Use the whole rows of a file that stops early.")
    ] = False,
    independent: Annotated[
        bool, typer.Option("--independent", help="The rows are not states of a chain.")
    ] = False,
    group: Annotated[
        list[str] | None,
        typer.Option(help="An HDF5 group, a sheet, or a file in a zip. A second is the other's."),
    ] = None,
    header: Annotated[
        int | None, typer.Option(min=0, help="The line that names the columns. 0 for none.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help='The decimal mark: "." or ",".')] = None,
    other_group: _OfTheOther = None,
    other_header: Annotated[int | None, typer.Option(min=0, help=_THE_SAME)] = None,
    other_decimal: _OfTheOther = None,
    time: Annotated[
        float | None, typer.Option(help="On a sampler's clock. Default: its study's last.")
    ] = None,
    tolerance: _Tolerance = None,
    expected_rate: _ExpectedRate = None,
    out: Annotated[Path | None, typer.Option(help="Also write a report to this folder.")] = None,
    strict: _Strict = False,
    as_json: _Json = False,
    over: Annotated[
        str | None,
        typer.Option(help='What the sizes are: steps, horizon, dimension or "step size".'),
    ] = None,
) -> None:
    """Judge draws that you already have. Exits with 1 if they disagree, and 2 for bad input."""
    from limitlab.commands import comparison
    from limitlab.readers.base import Hints, Roles
    from limitlab.readers.selection import Selection

    try:
        listed = None if sizes is None else list(map(float, sizes.split(",")))
    except ValueError:
        listed = []
    if listed is not None and (size or len(listed) != len(files)):
        refuse("--sizes takes one number for each file, as in 100,1000, and no --size.")
    own_group, more = group[0] if group else None, (group or [])[1:]
    if len(more) + (other_group is not None) > 1:
        refuse("--group takes one name for the draws, and at most one for the other file.")
    hints = Hints(own_group, header, decimal, partial=partial, discard=discard)
    other_group = more[0] if more else other_group
    other_hints = Hints(other_group, other_header, other_decimal, "--other-")
    roles = Roles(chain, weights, log_weights, warmup, size, ignore or ())
    selection = Selection(var or (), roles, listed, independent, hints)
    asked = (other_var or (), time, toward_zero, tolerance, expected_rate, over, other_hints)
    found = comparison.answer(comparison.Question(files, against, selection, *asked))
    if out is not None:
        from limitlab.folder import save

        settings = {"files": [path.name for path in files], "against": against}
        result = replace(found.result, _settings={**settings, **(found.result._settings or {})})
        save({files[0].stem: result}, out, strict=strict)
    numbers = comparison.record(found)
    if as_json:
        print(json.dumps(numbers, indent=1, allow_nan=False))
    else:
        comparison.show(found.result, numbers)
        if out is not None:
            terminal.say(f"Report: {out / 'report.html'}")
    exit_by({found.result.verdict}, strict=strict)


@app.command()
@guarded()
def report(
    folder: Annotated[Path, typer.Argument(help="The --out folder of an earlier run.")],
    strict: Annotated[
        bool | None,
        typer.Option("--strict/--no-strict", help="Default: as when each study was run."),
    ] = None,
) -> None:
    """Draw the report, figures and tables again from a folder's stored runs, with no simulation."""
    from limitlab.folder import redraw

    records = redraw(folder, strict=strict)
    _show_verdicts(records)
    terminal.say(f"Report: {folder / 'report.html'}")
    for record in records:
        exit_by({record.verdict}, strict=record.strict)


@app.command()
@guarded()
def plan(
    study: Annotated[str, typer.Argument(help="A study file, or a built-in study.")],
    target: Annotated[
        float | None,
        typer.Option(help="LPSA: the MSE to reach. Default: the study's at its last size."),
    ] = None,
    step_price: Annotated[float, typer.Option(help="Of one step on all clients.")] = STEP_PRICE,
    projection_price: Annotated[
        float, typer.Option(help="Of one round of averaging.")
    ] = PROJECTION_PRICE,
    learning_rate: Annotated[
        float | None, typer.Option(help="For the table of intervals. Default: the study's.")
    ] = None,
    decay: Annotated[
        float | None,
        typer.Option(help="Step n takes rate/n^decay. Default: 0, or the study's with its rate."),
    ] = None,
    offset: Annotated[
        float | None,
        typer.Option(help="It is added to that n. Default: 0, or the study's with its rate."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="For that table. Default: the last size.")
    ] = None,
    dim: Annotated[
        int | None, typer.Option(min=1, help="Sampler: the dimension N. Default: the last size.")
    ] = None,
    distance: Annotated[
        float | None, typer.Option(help="Sampler: burn in to this KS distance. Default: 0.05.")
    ] = None,
    simulate: Annotated[
        int, typer.Option(min=0, help="Test the predictions with this many replicas.")
    ] = 0,
    out: Annotated[Path, typer.Option(help="Folder for the figure.")] = Path("limitlab-out"),
    as_json: _Json = False,
    allow_code: _AllowCode = False,
) -> None:
    """Plan LPSA's schedule, a sampler's step and burn-in, or a rule's size, or tune a posterior."""
    from limitlab.family import Question
    from limitlab.store.output import make_folder
    from limitlab.studies.study import locate, outline

    lpsa = (target, step_price, projection_price, learning_rate, decay, steps)
    with terminal.spinner() as doing:
        family, read = outline(locate(study), allow_code=allow_code)
        if family.plan is None:
            refuse(f"There is no plan for the algorithm of {study}. Run the study instead.")
        if out.exists():
            make_folder(out)
        advice = family.plan(read, Question(*lpsa, dim, distance, simulate, offset), out, doing)
    if as_json:
        print(json.dumps({"format": PLAN_FORMAT, **advice.record}, indent=1, allow_nan=False))
    else:
        advice.show()


@app.command()
@guarded()
def paper(
    out: Annotated[Path, typer.Option(help="Folder for the figures and their page.")] = Path(
        "limitlab-paper"
    ),
    figure: Annotated[
        list[int] | None,
        typer.Option(min=1, max=17, help="Make only this figure. It can be repeated."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Make small versions.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of the data and the runs.")] = 0,
    threads: _Threads = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only errors.")] = False,
) -> None:
    """Make the LPSA paper's 16 figures, and one of where the limits hold. Made ones are kept."""
    from limitlab.paper import FIGURES, Options, make_paper

    numbers = sorted(set(figure or FIGURES))
    with terminal.progress_bars([f"Figure {n}" for n in numbers], quiet=quiet) as progress:
        records, page = make_paper(numbers, Options(quick, seed, threads), out, progress)
    if not quiet:
        rows = ((str(r["figure"]), r["title"], r["summary"]) for r in records)
        terminal.show_table(("Figure", "Shows", "Finding"), rows)
        if quick:
            terminal.say("These are small problems. They say nothing about the paper's own sizes.")
        terminal.say(f"Page: {page}")


@app.command("list")
def list_studies() -> None:
    """List the built-in studies."""
    rows = (
        (name, "yes" if name in catalogue.TOUR else "no", catalogue.title(path))
        for name, path in catalogue.builtin().items()
    )
    terminal.show_table(("Name", "Tour", "Title"), rows)


@app.command()
@guarded()
def new(
    name: Annotated[str, typer.Argument(help="A built-in study; see `limitlab list`.")],
    out: Annotated[Path | None, typer.Option(help="The file to write. Default: NAME.toml.")] = None,
) -> None:
    """Write a built-in study out as a commented file to edit."""
    from limitcore.inputs import suggestion

    known, path = catalogue.builtin(), out or Path(f"{name}.toml")
    if name not in known:
        refuse(f"There is no built-in study {name!r}. {suggestion(name, known)}")
    if path.exists():
        refuse(f"{path} already exists, and was left as it is. Name another file with --out.")
    with path.open("xb") as file:
        file.write(catalogue.short_form(known[name]).encode())
    terminal.say(f"Wrote {path}. Edit it, then: limitlab run {path}")


def _show_verdicts(records: list["StoredStudy"]) -> None:
    rows = ((record.name, record.verdict, record.summary) for record in records)
    terminal.show_table(("Study", "Verdict", "What it means"), rows)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    try:
        app(prog_name="limitlab")
    except Exception:  # Python's own status for a crash is 1, which here is a verdict.
        traceback.print_exc()
        sys.exit(CRASHED)
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            leave_at_once()
        gc.freeze()  # At its exit, Python would spend seconds on the compiler's garbage.
        raise
