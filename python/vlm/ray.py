"""Answers a question about each picture in a folder, on a Ray cluster. It needs `vlm[ray]`."""

from __future__ import annotations

import dataclasses
import functools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import ray
import ray.data

from vlm import _bridge, _c
from vlm._answer import Answer, Schema, Timings
from vlm._engine import LoadOptions
from vlm._errors import BadImageError, Error, FileError, InvalidArgumentError
from vlm._images import Picture, from_pdf
from vlm._model import DEFAULT_MODEL, Model
from vlm._request import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["answer_folder"]

_FILES = pa.schema({"path": pa.binary(), "name": pa.string(), "error": pa.string()})
_RECORDS = pa.schema(
    {
        "image": pa.string(),
        "page": pa.int32(),
        "digest": pa.string(),
        "error": pa.string(),
        "text": pa.string(),
        "reasoning": pa.string(),
        "finish_reason": pa.string(),
        "prompt_ids": pa.list_(pa.int32()),
        "token_ids": pa.list_(pa.int32()),
        "logprobs": pa.list_(pa.list_(pa.struct({"id": pa.int32(), "logprob": pa.float64()}))),
        "timings": pa.struct({timing.name: pa.float64() for timing in dataclasses.fields(Timings)}),
        "isa": pa.string(),
    }
)


def answer_folder(
    folder: str | os.PathLike[str],
    prompt: str,
    *,
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    load: LoadOptions | None = None,
    workers: int | None = None,
    cpus_per_worker: int | None = None,
    files_per_task: int = 64,
    schema: Schema[Any] = None,
    **options: Unpack[Options],
) -> ray.data.Dataset:
    """A lazy dataset with the records of `vlm-run --images`, in no particular order.

    Every machine must see `folder`, and `model` if it is a path, at the same place. By default each
    machine has one worker, whose engine uses all its cores.
    """
    counts = {
        "workers": workers,
        "cpus_per_worker": cpus_per_worker,
        "files_per_task": files_per_task,
    }
    for name, count in counts.items():
        if count is not None and count < 1:
            raise InvalidArgumentError(f"{name} must be at least 1, not {count}")
    files = _bridge.list_files(os.path.abspath(folder))
    if not files:
        raise FileError(f"{folder} holds no images or PDFs")
    tasks = [
        pa.Table.from_pylist([file._asdict() for file in files[at : at + files_per_task]], _FILES)
        for at in range(0, len(files), files_per_task)
    ]
    if os.path.exists(model):
        model = os.path.abspath(model)
    load = {"threads": cpus_per_worker, **(load or {}), "require_vision": True}

    dataset = ray.data.from_arrow(tasks)
    machines = _cpus_of_machines()
    fitting = (
        sum(cpus // cpus_per_worker for cpus in machines) if cpus_per_worker else len(machines)
    )
    return dataset.map_batches(
        _Worker,
        fn_constructor_args=(model, load, prompt, schema, options),
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=min(workers or max(fitting, 1), len(tasks))),
        # Ray's own tasks, such as those that write the records, need a CPU that no worker holds.
        num_cpus=cpus_per_worker or min(machines, default=1) - 1,
        scheduling_strategy="SPREAD",
    )


def _cpus_of_machines() -> list[int]:
    cpus = (int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"])
    return [count for count in cpus if count > 0]


class _Worker:
    """If it dies, Ray starts it again and repeats its tasks, whose records come all or none."""

    def __init__(
        self, model: str, load: LoadOptions, prompt: str, schema: Schema[Any], options: Options
    ) -> None:
        self._model = Model(model, **load)
        self._ask = functools.partial(self._model.ask, prompt, schema=schema, **options)

    def __call__(self, files: pa.Table) -> pa.Table:
        found = [_bridge.FoundFile(**file) for file in files.to_pylist()]
        # While one batch is answered, the other threads decode the images of the next.
        with ThreadPoolExecutor(2 * self._model.info.max_batch) as threads:
            records = [
                threads.submit(self._make_record, file, page)
                for file in found
                for page in _pages_of(file)
            ]
        return pa.Table.from_pylist([record.result() for record in records], _RECORDS)

    def _make_record(self, file: _bridge.FoundFile, page: _bridge.Page) -> dict[str, Any]:
        record = {"image": file.name, "page": page.number or None, "digest": page.digest or None}
        if page.error:
            return record | {"error": page.error}
        try:
            return record | self._describe(self._ask(*_read_page(file.path, page)))
        except InvalidArgumentError:
            raise  # A setting that the model refuses would fail for every file alike.
        except (Error, OSError) as error:
            is_unnamed = isinstance(error, BadImageError) and not page.is_pdf
            prefix = f"{_c.to_text(file.path)}: " if is_unnamed else ""
            return record | {"error": f"{prefix}{error}"}

    def _describe(self, answer: Answer[Any]) -> dict[str, Any]:
        if answer.schema is not None and answer.finish_reason == "length":
            advice = "raise max_tokens or context"
            return {
                "error": f"the answer was cut short after {len(answer.token_ids)} tokens: {advice}"
            }
        return {
            "text": answer.text,
            "reasoning": answer.reasoning,
            "finish_reason": answer.finish_reason,
            "prompt_ids": answer.prompt_ids,
            "token_ids": answer.token_ids,
            "logprobs": [[entry._asdict() for entry in step] for step in answer.logprobs],
            "timings": dataclasses.asdict(answer.timings),
            "isa": self._model.info.isa,
        }


def _pages_of(file: _bridge.FoundFile) -> list[_bridge.Page]:
    error = file.error
    if not error:
        try:
            return _bridge.list_pages(file.path)
        except Error as failure:
            error = str(failure)
    return [_bridge.Page(0, "", error, is_pdf=False)]


def _read_page(path: bytes, page: _bridge.Page) -> list[Picture]:
    if page.is_pdf:
        return from_pdf(path, page.number)
    return [Picture(Path(os.fsdecode(path)).read_bytes(), max(page.number - 1, 0))]
