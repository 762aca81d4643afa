"""The demo, from a built wheel and outside the checkout."""

import signal
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import httpx

from tests.support.service import clean_environment

CHECKOUT = Path(__file__).resolve().parents[2]


def test_the_demo_runs_from_a_wheel_and_serves_until_interrupted(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=CHECKOUT, check=True
    )
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    (tmp_path / "scratch").mkdir()
    # -S leaves out the editable install, so only the wheel and the dependencies can be imported.
    path = f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"
    with subprocess.Popen(
        [sys.executable, "-S", "-m", "api.cli", "demo", "--port", "0"],
        cwd=tmp_path,
        env=clean_environment(PYTHONPATH=path, TMPDIR=tmp_path / "scratch"),
        stdout=subprocess.PIPE,
        text=True,
    ) as demo:
        try:
            shown = []
            for line in demo.stdout:
                shown.append(line)
                if "Commands" in line:
                    break
            text = "".join(shown)
            for expected in (
                "KernelBench (MIT licence)",
                "6.55 ms",
                "reported → verified",
                "retracted",
                "Audit passed",
            ):
                assert expected in text
            link = next(line.split()[-1] for line in shown if "That run" in line)
            assert "6.55" in httpx.get(link, follow_redirects=True, timeout=60, trust_env=False).text
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert not list((tmp_path / "scratch").iterdir())
