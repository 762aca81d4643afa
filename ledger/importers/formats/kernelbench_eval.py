"""KernelBench's `eval_results.json`: `{problem number: [one result a generated kernel]}`."""

import re
from collections.abc import Iterator

from ledger.importers import build
from ledger.importers.completion import Completion
from ledger.importers.formats import kernelbench
from ledger.importers.formats.kernelbench_problems import Problems
from ledger.importers.items import Item, Result, attempt
from ledger.importers.options import Options
from ledger.importers.reading.fields import Field
from ledger.importers.reading.files import InputFile
from ledger.manifests.run import Correctness, Status

_LOGGED = ("error", "issue", "traceback")


def recognises(file: InputFile) -> bool:
    return file.has_keys("compiled", "correctness")


def read(file: InputFile, options: Options) -> Iterator[Item]:
    options.require("level", "revision", "implementation", "observed_at")
    evaluation = _Evaluation(options)
    for number, samples in Field(file.json()).members():
        # Older files hold one object for a problem, not a list.
        for sample in samples.items() if isinstance(samples.value, list) else [samples]:
            yield attempt(evaluation.result, number, sample)
    if options.host is None:
        evaluation.completion.note("Without --host, these runs share no group with a host's baselines.")
    yield from evaluation.completion.notes()


class _Evaluation:
    def __init__(self, options: Options) -> None:
        self.completion = Completion(options, "kernelbench-eval")
        self._options = options
        self._problems = Problems(options, self.completion.note)
        self._protocol = kernelbench.protocol()

    def result(self, number: str, sample: Field) -> Result:
        if not re.fullmatch(r"[0-9]{1,9}", number):
            raise sample.refusal("must stand under a problem's number")
        options, metadata, stats = self._options, sample["metadata"], sample["runtime_stats"]
        status = _status(sample)
        mean = stats["mean"].amount() or sample["runtime"].amount()
        reference = sample["ref_runtime"].amount() or None
        kernel = f"sample-{sample['sample_id'].whole() or 0}"  # each is another kernel from the same model
        place = [options.host, options.implementation, f"level{options.level}", str(int(number)), kernel]
        return self.completion.result(
            self._problems.workload(options.level or 0, int(number)),
            build.implementation(
                options.implementation or "",
                revision="/".join(filter(None, [options.implementation_revision, kernel])),
                repository=options.repository,
                content_digest=options.attached.get("source"),
            ),
            self._protocol,
            self.completion.environment(stats["hardware"].text() or metadata["hardware"].text()),
            status=status,
            figures=kernelbench.figures_of(stats, mean),
            correctness=_correctness(metadata) if status == "passed" or "incorrect" in status else None,
            metrics={**kernelbench.metrics_of(stats), "reference_ms": reference},
            log=_log(metadata),
            observed_at=self.completion.observed_at(),
            external_id="/".join(filter(None, place)),
        )


def _status(sample: Field) -> Status:
    """Only a stated mismatch is called incorrect, because as a rerun that would refute a run."""
    metadata = sample["metadata"]
    compiled, correct = sample["compiled"].required().flag(), sample["correctness"].required().flag()
    if not compiled:
        return "compile_error"
    if correct:
        return "suspected_reward_hack" if metadata["excessive_speedup"].flag() else "passed"
    if issue := metadata["correctness_issue"].text():
        return "incorrect_shape" if "shape" in issue.lower() else "incorrect_numerical"
    return "runtime_error"


def _correctness(metadata: Field) -> Correctness:
    correctness = Correctness(comparator="torch_allclose")
    errors = [error for trial in metadata["max_difference"].items() if (error := trial.amount()) is not None]
    if errors:
        correctness["maximumAbsoluteError"] = max(errors)
    return correctness


def _log(metadata: Field) -> str:
    told = {key: field.value for key, field in metadata.members() if isinstance(field.value, str)}
    return "".join(f"{key}: {told[key]}\n" for key in sorted(told) if any(word in key for word in _LOGGED))
