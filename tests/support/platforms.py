"""What tests must do differently on Windows, or cannot do there."""

import sys

import pytest

WINDOWS = sys.platform == "win32"


def needs_posix(what):
    """Skip the running test on Windows."""
    if WINDOWS:
        pytest.skip(f"Windows has no {what}")


def posix_only(what):
    """The same, as a mark."""
    return pytest.mark.skipif(WINDOWS, reason=f"Windows has no {what}")


def install_script(file, code):
    """Make Python code a program. On Windows it is started by a shim beside it, as npm's are."""
    file.write_text(f"#!{sys.executable} -IS\n{code}", "utf-8")
    file.chmod(0o700)
    if WINDOWS:
        shim = f'@"{sys.executable}" -I -S -X utf8 "%~dp0{file.name}" %*\n'
        file.with_name(f"{file.name}.cmd").write_text(shim, "oem")
