"""A build backend that compiles gensim, unchanged, for a Python that it publishes no wheel for.

gensim's source archive holds C files from an old Cython, which do not compile on Python 3.12 or later. Its
wheels hold the same files from a recent Cython. So the archive is built with a wheel's files laid over it.
"""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

VERSION = "4.4.0"
NEWEST_PYTHON_WITH_A_WHEEL = "3.13"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """The hook of PEP 517. Returns the name of the wheel that it wrote."""
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        source = _source_with_recent_c(scratch)
        in_parallel = f"--build-option=build_ext --parallel {os.process_cpu_count()}"
        _pip("wheel", "--config-settings", in_parallel, "--wheel-dir", scratch / "built", source)
        [wheel] = (scratch / "built").iterdir()
        shutil.copy(wheel, wheel_directory)
    return wheel.name


def _source_with_recent_c(scratch: Path) -> Path:
    download = ("download", f"gensim=={VERSION}", "--dest", scratch)
    _pip(*download, "--no-binary", "gensim")
    _pip(*download, "--only-binary", ":all:", "--python-version", NEWEST_PYTHON_WITH_A_WHEEL)

    source = scratch / f"gensim-{VERSION}"
    shutil.unpack_archive(scratch / f"gensim-{VERSION}.tar.gz", scratch)
    [published_wheel] = scratch.glob("*.whl")
    with zipfile.ZipFile(published_wheel) as wheel:
        generated = [name for name in wheel.namelist() if name.endswith((".c", ".cpp"))]
        wheel.extractall(source, generated)
    return source


def _pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation"], check=True)
