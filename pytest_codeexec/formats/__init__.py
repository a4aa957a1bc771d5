"""Reads the files that users already have as tasks and samples.

containers, rows, jsontext   a path, an address or a table -> rows
samples, replies             a row -> the replies in it
readers, rules               a row -> its task, with the rules of its format
tasks, large, where          a source -> its tasks, chosen, found by id and built on demand
dataset                      joins the replies to the tasks
"""

from pytest_codeexec.formats.containers import Given, is_address
from pytest_codeexec.formats.dataset import Dataset, read
from pytest_codeexec.formats.readers import pytest_codeexec_task
from pytest_codeexec.formats.tasks import NoTests, read_tasks, task_from_ground_truth, task_from_row

__all__ = [
    "Dataset",
    "Given",
    "NoTests",
    "is_address",
    "pytest_codeexec_task",
    "read",
    "read_tasks",
    "task_from_ground_truth",
    "task_from_row",
]
