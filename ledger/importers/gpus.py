"""The spellings of GPUs. A name that is not understood in full is unknown: it is never guessed."""

import re
from functools import lru_cache

from ledger.manifests.environment import Hardware

UNKNOWN = "unknown"

_PRODUCTS = {
    ("nvidia", "NVIDIA"): {
        "sm_37": "K80",
        "sm_60": "P100, Quadro GP100",
        "sm_61": "P4, P40, GeForce GTX 1070, GeForce GTX 1080, GeForce GTX 1080 Ti",
        "sm_70": "V100, V100S, Quadro GV100, TITAN V",
        "sm_75": "T4, TITAN RTX, Quadro RTX 6000, Quadro RTX 8000, GeForce GTX 1650, GeForce RTX 2060, "
        "GeForce RTX 2070, GeForce RTX 2080, GeForce RTX 2080 Ti",
        "sm_80": "A30, A100, A800",
        "sm_86": "A10, A10G, A40, RTX A4000, RTX A5000, RTX A6000, GeForce RTX 3060, GeForce RTX 3070, "
        "GeForce RTX 3080, GeForce RTX 3080 Ti, GeForce RTX 3090, GeForce RTX 3090 Ti",
        "sm_89": "L4, L20, L40, L40S, RTX 4000 Ada, RTX 5000 Ada, RTX 6000 Ada, GeForce RTX 4060, "
        "GeForce RTX 4070, GeForce RTX 4070 Ti, GeForce RTX 4080, GeForce RTX 4090",
        "sm_90": "H20, H100, H200, H800, GH200",
        "sm_100": "B200, GB200",
        "sm_103": "B300, GB300",
        "sm_120": "GeForce RTX 5070, GeForce RTX 5080, GeForce RTX 5090",
    },
    ("amd", "AMD"): {
        "gfx908": "Instinct MI100",
        "gfx90a": "Instinct MI210, Instinct MI250, Instinct MI250X",
        "gfx942": "Instinct MI300A, Instinct MI300X, Instinct MI325X",
        "gfx950": "Instinct MI350X, Instinct MI355X",
        "gfx1100": "Radeon RX 7900 XT, Radeon RX 7900 XTX",
    },
}

_BRANDS = {"nvidia", "amd", "tesla", "geforce", "instinct", "radeon", "generation"}
_WORD = re.compile(r"[^\s_-]+")
_BOARD = re.compile(r"SXM\d?|PCIE|NVL|OAM")
_MEMORY = re.compile(r"\d+GB|HBM\dE?")

# The driver's name for the H100 SXM5 does not mention the board.
_SAME_FORM = {("NVIDIA H100", form): "80GB HBM3" for form in ("SXM", "SXM5", "SXM 80GB", "SXM5 80GB")}


def _words(name: str) -> list[str]:
    return _WORD.findall(re.sub(r"(?<=\d) gb\b", "gb", name.casefold()))


def _model(words: list[str]) -> str:
    return "".join(word for word in words if word not in _BRANDS)


_MODELS = {
    _model(_words(product)): Hardware(vendor=vendor, product=f"{maker} {product}", architecture=architecture)
    for (vendor, maker), architectures in _PRODUCTS.items()
    for architecture, products in architectures.items()
    for product in products.split(", ")
}


def hardware_of(name: str | None) -> Hardware:
    """An unknown GPU keeps its name as its product, so that two unknown GPUs never share a group."""
    return _hardware_of(name or UNKNOWN).copy()


def describe(hardware: Hardware) -> str:
    return f"{hardware['product']} {hardware.get('formFactor', '')}".strip()


@lru_cache(maxsize=256)
def _hardware_of(name: str) -> Hardware:
    words = _words(name)
    boards = [word.upper() for word in words if _BOARD.fullmatch(word.upper())]
    memory = [word.upper() for word in words if _MEMORY.fullmatch(word.upper())]
    known = _MODELS.get(_model([word for word in words if word.upper() not in boards + memory]))
    if known is None or {"nvidia", "amd"} & set(words) - {known["vendor"]}:
        product = " ".join(name.replace("_", " ").split()) or UNKNOWN
        return Hardware(vendor=UNKNOWN, product=product, architecture=UNKNOWN)
    form = " ".join(boards + sorted(memory)).replace("PCIE", "PCIe")
    return {**known, "formFactor": _SAME_FORM.get((known["product"], form), form)} if form else known
