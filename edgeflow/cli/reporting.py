"""How `convert` and `verify` show a verification: the verdict at once, and then its cause."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeflow.cli.terminal import UsageError, progress, say

if TYPE_CHECKING:
    from edgeflow_converter.parity import Report
    from edgeflow_converter.parity.verification import AnyVerification

Tolerances = Annotated[
    list[str] | None,
    Option(
        metavar="[OUTPUT=]ERROR",
        help="The error allowed, as a share of an output's variation; by default the mode's.",
    ),
]
Strict = Annotated[
    bool, Option("--strict", help="Exit with 1 unless all of it was checked independently.")
]
TraceSeconds = Annotated[
    float | None, Option(min=0, metavar="S", help="The longest that tracing may take; 60 if unset.")
]


def tolerances(texts: list[str] | None) -> dict[str, float] | None:
    """One without a name is for all the other outputs."""
    from edgeflow_converter.parity.tolerances import OTHER_OUTPUTS

    found = {}
    for text in texts or ():
        name, _, number = text.rpartition("=")
        try:
            found[name or OTHER_OUTPUTS] = float(number)
        except ValueError:
            raise UsageError(f'--tolerance takes 0.01 or OUTPUT=0.01, not "{text}"') from None
    return found or None


def traced(
    verification: AnyVerification,
    *,
    always: bool,
    page: str | None,
    seconds: float | None,
    quiet: bool,
) -> Report:
    if not quiet:
        say(verification.report.verdict_text())
    with progress("tracing", "operations") as advance:
        report = verification.traced(always, page, seconds, advance)
    if not quiet:
        for text in filter(None, [report.cause_text(), page and f"wrote {page}"]):
            say(text)
    return report


def fails(report: Report, strict: bool) -> bool:
    """Whether the exit status is to say that parity failed."""
    return report.status == "failed" or (strict and (not report.passed or bool(report.unchecked)))
