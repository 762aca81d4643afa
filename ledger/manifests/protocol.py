"""BenchmarkProtocol: how a run was timed and checked."""

from typing import Literal, NotRequired

from ledger.manifests.fields import (
    Commit,
    Count,
    KernelIndexManifest,
    Natural,
    Positive,
    Strict,
    Text100,
    Text200,
    Text500,
    Text1000,
    Token,
    Url,
)


class Harness(Strict):
    name: Text200
    version: NotRequired[Text100]
    repository: NotRequired[Url]
    commit: NotRequired[Commit]


class MeasurementMethod(Strict):
    timer: Token
    synchronization: NotRequired[Token]
    compileIncluded: NotRequired[bool]
    setupIncluded: NotRequired[bool]
    warmupIterations: NotRequired[Natural]
    warmupDuration: NotRequired[Natural]
    measuredIterations: NotRequired[Count]
    samples: NotRequired[Count]
    inputRegeneration: NotRequired[Token]
    outlierPolicy: NotRequired[Text500]
    primaryStatistic: Token


class CorrectnessMethod(Strict):
    reference: Text500
    comparator: Token


class DevicePolicy(Strict, total=False):
    clocksLocked: bool
    powerLimitWatts: Positive
    persistenceMode: bool


class Comparability(Strict):
    family: Token
    notes: NotRequired[Text1000]


class ProtocolSpec(Strict):
    harness: Harness
    measurement: MeasurementMethod
    correctness: NotRequired[CorrectnessMethod]
    devicePolicy: NotRequired[DevicePolicy]
    comparability: NotRequired[Comparability]


class BenchmarkProtocol(KernelIndexManifest):
    kind: Literal["BenchmarkProtocol"]
    spec: ProtocolSpec
