"""Has a model write a task file on a topic."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from pytest_codeexec.chat import Chat, ChatRequest
from pytest_codeexec.chat.text import json_in
from pytest_codeexec.errors import InputError

PROMPT = """\
Write {count} different tasks for evaluating a prompt. The topic is:

{topic}

Each task asks for one short piece of output in one of these formats: {formats}. It stands on its \
own, and names every function, field and rule that the answer needs.

Reply with only a JSON array of objects. Each has three string fields: "task", the request; \
"format", one of {formats}; and "solution_criteria", what a grader should check in an answer."""

Words = Annotated[str, Meta(pattern=r"\S")]


class Draft(Struct):
    """A task as the model wrote it."""

    task: Words
    format: str
    solution_criteria: Words


def draft_tasks(
    chat: Chat, topic: str, count: int, formats: Sequence[str], max_tokens: int, output: Path
) -> int:
    """Write up to `count` tasks to a new file, and return how many."""
    _check_new(output)
    prompt = PROMPT.format(count=count, topic=topic, formats=", ".join(formats))
    request = ChatRequest(prompt, fence="json", max_tokens=max_tokens)
    reply = chat.ask_in_full(request, if_cut_off="raise --max-tokens or ask for fewer tasks")
    try:
        drafts = _usable(json_in(reply, list[Any]), formats)[:count]
    except ValueError as error:
        raise chat.fault(f"the reply cannot be read ({error}): {reply}") from None
    rows = [
        {"task_id": f"{draft.format}-{number}", **msgspec.structs.asdict(draft)}
        for number, draft in enumerate(drafts, 1)
    ]
    try:
        with output.open("xb") as file:
            file.write(msgspec.json.Encoder().encode_lines(rows))
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
    return len(rows)


def _check_new(output: Path) -> None:
    """Refuse a file that cannot be made, before a request costs money."""
    if output.suffix != ".jsonl":
        raise InputError(f"{output}: the name of the tasks file must end in .jsonl")
    if os.path.lexists(output):
        raise InputError(f"{output} exists: remove it or choose another --output")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.touch(exist_ok=False)
        output.unlink()
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None


def _usable(items: list[Any], formats: Sequence[str]) -> list[Draft]:
    drafts: dict[str, Draft] = {}
    for item in items:
        try:
            draft = msgspec.convert(item, Draft)
        except msgspec.ValidationError:
            continue
        draft.format = draft.format.strip().lower()
        if draft.format in formats:
            drafts.setdefault(draft.task, draft)
    if not drafts:
        raise ValueError("no task in it has a text, criteria and one of the formats")
    return list(drafts.values())
