"""The figures that a JUnit file carries as properties of its suite."""

from pytest_codeexec.metrics.figures import BASE
from pytest_codeexec.metrics.summary import Summary


def properties(summary: Summary) -> dict[str, str]:
    """List the figures and counts. One that is not available is left out, not plotted as 0."""
    figures = summary.figures | {BASE + name: figure for name, figure in summary.base.items()}
    found: dict[str, object] = {
        name: round(figure.value, 6) for name, figure in figures.items() if figure.value is not None
    }
    found |= {"samples": summary.samples, "tasks": len(summary.tasks)}
    found |= {"tasks_total": summary.run.tasks_total, "harness_faults": summary.harness_faults}
    found |= {f"exit_code.{code}": count for code, count in summary.exit_codes.items()}
    if summary.open_tasks is not None:
        found["open_tasks"] = summary.open_tasks
    if summary.gate:
        found["gate"] = "passed" if summary.gate.holds else "failed"
    return {name: str(value) for name, value in found.items()}
