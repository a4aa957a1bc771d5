"""From a task and a Jinja template to what the model is asked."""

from pathlib import Path

import jinja2
import jinja2.meta
from jinja2.sandbox import SandboxedEnvironment

from pytest_codeexec.errors import InputError
from pytest_codeexec.model import Streams, Targets, Task

DEFAULT_TEMPLATE = """\
{{ task }}
{% if starter and starter | trim not in task %}

Start from this code:

{{ starter }}
{% endif %}
{% if suffix %}

A part is missing there, and then the code goes on:

{{ suffix }}
{% endif %}

{% if starter %}
Write the code in full, with the part that is given.
{% elif entry_point %}
Define `{{ entry_point }}`.
{% elif reads_stdin %}
Write a whole program that reads standard input and prints its answer.
{% endif %}
{% if format == "regex" %}
Reply with only the regular expression, on one line, without quotes or slashes around it.
{% elif format == "json" %}
Reply with only the JSON.
{% else %}
Reply with only the {{ format }} code.
{% endif %}
Add no commentary, no explanation and no Markdown fence."""


class PromptTemplate:
    """A user's template, or the default one, run in Jinja's sandbox."""

    def __init__(self, path: Path | None = None) -> None:
        self._name = str(path or "the default template")
        environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True)
        try:
            source = path.read_text(encoding="utf-8-sig") if path else DEFAULT_TEMPLATE
            self._template = environment.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{path}:{error.lineno}: {error.message}") from None
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot read the template {path}: {error}") from None
        used = jinja2.meta.find_undeclared_variables(environment.parse(source))
        if not used & {"task", "starter"}:
            raise InputError(f"{path} leaves out the task: write {{{{ task }}}} where it belongs")

    def render(self, task: Task) -> str:
        """The prompt for a task."""
        if not (task.prompt or task.starter).strip():
            raise InputError(f"task {task.id} has no prompt to show a model")
        try:
            return self._template.render(
                task=task.prompt or task.starter,
                format=task.format or task.language,
                criteria=task.criteria,
                starter=task.starter,
                suffix=task.suffix,
                entry_point=task.entry_point or "",
                targets=task.tests.targets if isinstance(task.tests, Targets) else (),
                reads_stdin=isinstance(task.tests, Streams),
            )
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"{self._name}, for task {task.id}: {error}") from None
