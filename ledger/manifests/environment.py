"""ExecutionEnvironment: the hardware and software that a run was measured on."""

from typing import Literal, NotRequired

from ledger.manifests.fields import (
    Count,
    Digest,
    KernelIndexManifest,
    Strict,
    Text100,
    Text200,
    Text500,
    Token,
)
from ledger.manifests.protocol import DevicePolicy


class Hardware(Strict):
    vendor: Token
    product: Text200
    architecture: Token
    formFactor: NotRequired[Text100]
    memoryBytes: NotRequired[Count]
    count: NotRequired[Count]
    interconnect: NotRequired[Text200]


class Framework(Strict):
    name: Token
    version: Text100


class Software(Strict, total=False):
    operatingSystem: Text200
    kernel: Text200
    driver: Text100
    cudaToolkit: Text100
    compiler: Text200
    framework: Framework
    libraries: dict[Token, Text100]


class DeviceSettings(DevicePolicy, total=False):
    eccEnabled: bool
    environmentVariables: dict[Text200, Text500]


class EnvironmentSpec(Strict):
    hardware: Hardware
    software: Software
    settings: NotRequired[DeviceSettings]
    imageDigest: NotRequired[Digest]


class ExecutionEnvironment(KernelIndexManifest):
    kind: Literal["ExecutionEnvironment"]
    spec: EnvironmentSpec
