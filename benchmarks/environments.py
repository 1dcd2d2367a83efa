"""Peers that cannot share our virtualenv. Each gets its own on first use, and is timed in its own process."""

import os
import re
import subprocess
import tempfile
from hashlib import sha256
from pathlib import Path

import numpy as np

from benchmarks.bench import log
from benchmarks.rows import require

HERE = Path(__file__).parent
CACHE = HERE / ".cache"
PYTHON = "python3.11"
"""Most of these peers need NumPy 1, which has no build for our own Python."""
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
Arrays = dict[str, np.ndarray]


def call(peer: str, job: str, **given: object) -> Arrays:
    """Run a function of isolated/with_<peer>.py on arrays, on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "given.npz"), **given)  # type: ignore[arg-type]
        script = HERE / "isolated" / f"with_{peer}.py"
        _run([_python(peer), script, job], f"{peer}'s {job}", cwd=folder, env=os.environ | ONE_THREAD)
        return dict(np.load(Path(folder, "answer.npz")))


def call_once(peer: str, job: str, **given: object) -> Arrays:
    """For a long job whose time is not measured: its answer is kept, by its input and the peer's pins."""
    hashed = sha256(_pins(peer).read_bytes())
    for name, value in sorted(given.items()):
        hashed.update(name.encode() + np.asarray(value).tobytes())
    kept = CACHE / f"{peer}-{job}-{hashed.hexdigest()[:16]}.npz"
    if not kept.exists():
        log.info("Running %s's %s, whose answer is then kept in %s.", peer, job, CACHE)
        answer = call(peer, job, **given)
        CACHE.mkdir(exist_ok=True)
        np.savez(kept, **answer)  # type: ignore[arg-type]
    return dict(np.load(kept))


def _pins(peer: str) -> Path:
    return HERE / "isolated" / f"{peer}.txt"


def _python(peer: str) -> Path:
    home = HERE.parent / f".venv-{peer}"
    python = home / "bin" / "python"
    installed = home / "installed.txt"
    pins = _pins(peer)
    if not installed.exists() or installed.read_text() != pins.read_text():
        log.info("Installing %s into %s.", peer, home)
        _run([PYTHON, "-m", "venv", home], f"Making {home}")
        install: list[str | Path] = [python, "-m", "pip", "install", "--quiet"]
        if torch := re.search(r"^torch==.*", pins.read_text(), re.MULTILINE):
            # Asked for plainly, torch brings several GB of CUDA.
            index = os.environ.get("TORCH_INDEX")
            source = ["--index-url", index] if index else ["--no-index"]
            subprocess.run([*install, "--no-deps", *source, torch[0]], capture_output=True)
        _run([*install, "--requirement", pins], f"Installing {peer}")
        installed.write_text(pins.read_text())
    return python


def _run(command: list[str | Path], what: str, cwd: str | None = None, env: dict | None = None) -> None:
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env)
    require(not done.returncode, f"{what} failed:\n{done.stderr[-2000:]}")
