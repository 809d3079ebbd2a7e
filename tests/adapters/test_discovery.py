import os
from pathlib import Path

from parley.adapters.discovery import find_command, find_program, search_path
from tests.support.platforms import posix_only


def install(folder, name="agent", mode=0o755):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).touch(mode)
    return folder / name


def test_the_setting_replaces_every_other_folder(home):
    assert search_path([Path("~/mine"), Path("relative")]) == [home / "mine"]
    assert search_path([]) == []


def test_install_folders_follow_path(home, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", "node_modules/.bin", str(home / "bin")]))
    usual = [home / ".local/bin", home / ".nvm/versions/node/v22.1.0/bin"]
    for folder in usual:
        folder.mkdir(parents=True)
    assert search_path(None)[:3] == [home / "bin", *usual]


def test_the_current_folder_is_never_searched(tmp_path, monkeypatch):
    install(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ".")
    assert find_program("agent", [Path()]) is None
    assert find_command("agent", []) is None


@posix_only("execute permission")
def test_only_an_executable_file_counts(tmp_path):
    install(tmp_path / "a", mode=0o644)
    (tmp_path / "b/agent").mkdir(parents=True)
    real = install(tmp_path / "c")
    assert find_program("agent", [tmp_path / name for name in "abc"]) == real


def test_a_users_command_is_also_found_on_path_or_in_full(home, monkeypatch):
    program = install(home / "tools")
    monkeypatch.setenv("PATH", str(home / "tools"))
    assert find_program("agent", []) is None
    assert {find_command(word, []) for word in ("agent", "~/tools/agent", str(program))} == {
        program
    }
