"""Reads the ways in which samples are laid out in a file. Each gives the same `Entry`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct

from pytest_codeexec.errors import InputError
from pytest_codeexec.formats import fields, readers, replies
from pytest_codeexec.formats.fields import Row
from pytest_codeexec.formats.replies import Reply, replies_in
from pytest_codeexec.formats.rows import Place, Rows

# Whether each key's text continues the task's starter. The first key that a row fills wins.
CONTINUES = {
    "solution": False,
    "completion": True,
    "generation": True,
    "code_list": False,
    "completions": True,
    "generations": True,
    "solutions": False,
}
_USUAL = ("response", "output", "text", "code", "generated_text", "prediction")
USUAL_KEYS = (*_USUAL, *(f"{key}s" for key in _USUAL), "messages")
"""A row that has none of our keys is read from the one of these that it has."""

_PLURALS = {key for key in (*CONTINUES, *USUAL_KEYS) if key.endswith(("s", "_list"))}
_ANNOTATIONS = {*replies.REASON_KEYS, "incomplete_details", "model_score", "model"}
_OF_THE_SAMPLE = {*CONTINUES, *_ANNOTATIONS} - {"solutions"}
_KNOWN_KEYS = {*fields.ID_KEYS, *CONTINUES, *USUAL_KEYS, "id", "name", "custom_id"}
_ModelScore = Annotated[float, Meta(ge=0, le=10)]


class Entry(Struct, gc=False):
    """What one row says: some replies to one task."""

    place: Place
    task_id: str
    """Empty where only the row's position says which task it is for."""
    replies: list[Reply]
    continues: bool = False
    task_row: Row | None = None
    """The fields that may describe the task."""
    id_kind: str = "task"
    """Or `request` for a `custom_id`, `key` for an object's key, `position` for a row's number."""


class SampleReader:
    """Reads rows as entries, and notes which keys it chose on the way."""

    def __init__(self, paths: Mapping[str, str] | Iterable[str]) -> None:
        """`paths` say where the `id` and the `text` are, as `--codeexec-field` gives them."""
        if isinstance(paths, Mapping):
            paths = [f"{name}={path}" for name, path in paths.items()]
        self._paths = dict(map(_name_and_path, paths))
        self._filters: set[str] = set()
        self.chosen_keys: dict[str, None] = {}
        """The keys that texts were read from, where the user may have meant others."""

    def entries(self, rows: Rows) -> Iterator[Entry]:
        """Yield the entries of all rows. A bad row is refused with its place."""
        for position, (place, value) in enumerate(rows):
            try:
                yield from self._entries_of(place, value, position)
            except InputError as error:
                raise place.error(error) from None

    def _entries_of(self, place: Place, value: Any, position: int) -> list[Entry]:
        if place.item and isinstance(value, list | str | None):
            return [Entry(place, "", [] if value is None else replies_in(value, "a sample"))]
        row = fields.as_row(value, "a sample")
        if "filtered_resps" in row and "text" not in self._paths:
            return [self._lm_eval(place, row)]
        if "test_case" in row and "output" in row and "text" not in self._paths:
            return [_saved_result(place, row, position)]
        if not row or "" in row or "id" in self._paths or not _KNOWN_KEYS.isdisjoint(row):
            return [self._plain(place, row)]
        if isinstance(row.get("eval"), dict):  # EvalPlus's results
            return self._keyed(place, row["eval"])
        with fields.blaming("the row has no `task_id`, so its keys were taken for ids"):
            return self._keyed(place, row)

    def _keyed(self, place: Place, by_id: Row) -> list[Entry]:
        """Read an object keyed by id. Each value is a text, a row, or a list of either."""
        found = []
        for key, value in by_id.items():
            items = value if isinstance(value, list) else [value]
            if items and all(isinstance(item, dict) and "role" not in item for item in items):
                found += [self._plain(place, item, str(key)) for item in items]
            else:
                found.append(Entry(place, str(key), replies_in(value, str(key)), id_kind="key"))
        return found

    def _plain(self, place: Place, row: Row, key_in_object: str = "") -> Entry:
        entry = Entry(place, self._task_id(row) or key_in_object, [], continues=True)
        if not entry.task_id:
            entry.task_id, entry.id_kind = fields.row_id(row, ["custom_id"]) or "", "request"
        if not entry.task_id:
            raise InputError(
                f"`task_id` is missing. The row has {fields.some_keys(row)}. "
                "If the id is in one of those, name it with --codeexec-field id=KEY"
            )
        from_batch = replies.batch_replies(row) if "custom_id" in row else None
        if from_batch and (from_batch[0].fault or "text" not in self._paths):
            entry.replies = from_batch
            return entry
        key = self._paths.get("text") or self._text_key(row)
        entry.replies = _replies_at(row, key)
        entry.continues = CONTINUES.get(key, True)
        entry.task_row = {
            name: row[name] for name in row if name != key and name not in _OF_THE_SAMPLE
        }
        return entry

    def _task_id(self, row: Row) -> str | None:
        path = self._paths.get("id")
        if path:
            task_id = fields.row_id({path: fields.at(row, path)}, [path])
            if task_id is None:
                raise InputError(f"the id is not at `{path}`. The row has {fields.some_keys(row)}")
            return task_id
        task_id = fields.row_id(row)
        # Without tests beside it, an `id` is as likely to be the number of the row.
        if task_id is None and fields.has(row, *readers.TEST_KEYS):
            return readers.own_id(row)
        return task_id

    def _text_key(self, row: Row) -> str:
        ours = [key for key in CONTINUES if key in row]
        # In APPS's own rows `solutions` holds the references, as JSON text.
        if "solutions" in ours and (len(ours) > 1 or not isinstance(row["solutions"], list)):
            ours.remove("solutions")
        if ours and row.keys().isdisjoint(USUAL_KEYS):
            return fields.first_key(row, ours) or ours[0]
        keys = ours or [key for key in USUAL_KEYS if key in row]
        if not keys:
            raise InputError(
                "the sample's text is missing: it goes in `completion`, `solution` or `generation`"
                f", or where --codeexec-field text=KEY says. The row has {fields.some_keys(row)}"
            )
        if len(keys) > 1 and not ours:
            raise InputError(
                f"the sample's text could be in {' or '.join(f'`{key}`' for key in keys)}. "
                f"Say which, as in --codeexec-field text={keys[0]}"
            )
        chosen = fields.first_key(row, keys) or keys[0]
        self.chosen_keys[chosen] = None
        return chosen

    def _lm_eval(self, place: Place, row: Row) -> Entry:
        self._filters.add(fields.text(row, "filter"))
        if len(self._filters) > 1:
            raise InputError(
                f"the log holds each reply once for each of the filters {sorted(self._filters)}. "
                "Keep the rows of one `filter`"
            )
        doc = fields.required(row, "doc", dict)
        task_id = fields.row_id(doc) or fields.row_id(row, ["doc_id"])
        if task_id is None:
            raise InputError("`doc` has no `task_id`, and `doc_id` is missing")
        return Entry(place, task_id, _replies_at(row, "filtered_resps"), task_row=doc)


def _name_and_path(field: str) -> tuple[str, str]:
    name, _, path = (part.strip() for part in field.partition("="))
    if name not in ("id", "text") or not path:
        raise InputError(
            f"the field {field!r} must be id=PATH or text=PATH, "
            "as in text=choices.0.message.content"
        )
    return name, path


def _saved_result(place: Place, row: Row, position: int) -> Entry:
    """Read a saved prompt evaluation. Its `score` is an average, and not the model's score."""
    task_row = fields.required(row, "test_case", dict)
    task_id = fields.row_id(row) or fields.row_id(task_row)
    id_kind = "task" if task_id else "position"
    found = _replies_at(row, "output")
    return Entry(place, task_id or str(position), found, task_row=task_row, id_kind=id_kind)


def _replies_at(row: Row, path: str) -> list[Reply]:
    """Return the replies at a key or a path, with what the objects on the way say of them."""
    value = fields.at(row, path, UNSET)
    if value is UNSET:
        raise InputError(f"the text is not at `{path}`. The row has {fields.some_keys(row)}")
    if path in _PLURALS or path == "filtered_resps":  # A CSV file holds a list as text.
        value = fields.decoded(value)
        if isinstance(value, str) and value.startswith(("['", '["')):
            raise InputError(f"`{path}` must be a list in JSON, not the text {value!r:.40}")
    found = replies_in(value, path)
    outer = path.rpartition(".")[0]
    while outer:
        holder = fields.decoded(fields.at(row, outer))
        if isinstance(holder, dict):
            replies.annotate(found, holder)
        outer = outer.rpartition(".")[0]
    if not _ANNOTATIONS.isdisjoint(row):
        replies.annotate(found, row)
        scores = replies.one_each(row.get("model_score"), "model_score", len(found))
        for reply, score in zip(found, scores, strict=True):
            if score is not None:
                reply.model_score = fields.checked(score, _ModelScore, "model_score")
    return found
