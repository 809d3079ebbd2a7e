"""What the system can do to any command, and what `doctor` then has to show."""

import os
import subprocess
import sys

import pytest

from tests.support.command import PARLEY, configure

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a shell")


def in_shell(line, folder, *wrapper, **streams):
    """In `line`, "$@" is parley."""
    argv = [*wrapper, "sh", "-c", line, "sh", *PARLEY]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | streams
    done = subprocess.run(argv, cwd=folder, stderr=subprocess.PIPE, check=False, **streams)
    return done.returncode, done.stderr.decode().strip()


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ('"$@" list >/dev/full', 1, "No space left on device. Free some space, and try again."),
        (
            'mkdir gone; cd gone; rmdir ../gone; "$@" ask Why?',
            1,
            "The current folder has been deleted. Change to one that exists.",
        ),
        ('"$@" ask Why? 0>/dev/null', 0, ""),
        ('"$@" ask 0>/dev/null', 2, "Cannot read the piped input: Bad file descriptor."),
    ],
)
def test_an_error_of_the_system_is_one_line(project, agents, line, status, said):
    agents.add("ann")
    assert in_shell(line, project) == (status, said and f"parley: {said}")


def test_a_reader_that_has_gone_is_no_news(project):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        assert in_shell('"$@" list', project, stdout=pipe) == (1, "")


def with_small_disk(disk, line, folder):
    mount, namespace = f"mount -t tmpfs -o size=1m tmpfs {disk}", ("unshare", "-rm")
    if in_shell(f"{' '.join(namespace)} {mount}", folder)[0]:
        pytest.skip("needs user namespaces")
    return in_shell(f"{mount}; {line}", folder, *namespace)


def test_an_answer_survives_a_disk_that_fills_while_it_is_written(project, home):
    configure(
        "agents.ann.command = ['/bin/sh', '-c', 'cat /dev/zero >$PARLEY_HOME/junk; seq 9999']"
    )
    (home / "parley/config.toml").rename(home / "config.toml")
    line = 'cp ~/config.toml "$PARLEY_HOME"; "$@" ask Why? >answer'
    status, said = with_small_disk("$PARLEY_HOME", line, project)
    assert (status, (project / "answer").read_text().split()[-1]) == (0, "9999")
    assert said.startswith("Saving this run failed.")
    assert "disk is full" in said


def test_a_patch_for_which_there_is_no_room_is_made_once_there_is(project, home, parley):
    configure("agents.ann.command = ['/bin/sh', '-c', 'yes a | head -c 2000000 >big; echo Done.']")
    line = 'export TMPDIR=~/bin; "$@" compare --write -t ann Do.; "$@" runs'
    assert "Free some space" in with_small_disk("~/bin", line, project)[1]
    assert parley("runs", "diff").stdout.count("\n+a") == 1_000_000


@pytest.mark.parametrize(
    ("config", "status"),
    [
        ("agents.ann.command = ['/no/https://me:hunter2pw@localhost/run']", 0),
        ("agents.ann.base_url = 'https://me:hunter2pw@localhost/v1'", 2),
        ("judge = 'https://me:hunter2pw@localhost/v1'", 2),
    ],
)
def test_doctor_holds_no_secret_and_describes_even_a_broken_setup(parley, home, config, status):
    configure(config)
    text = parley("doctor", status=status)
    for wanted in ("Parley 0.", "Python 3.", "git 2.", "Platform: Linux", "Extras: hub", str(home)):
        assert wanted in text.stdout
    for done in (text, parley("doctor", "--format", "json", status=status)):
        assert "hunter2pw" not in done.stdout + done.stderr
