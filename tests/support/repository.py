"""Real git repositories."""

import subprocess


class Repository:
    def __init__(self, folder, *, init=True):
        self.folder = folder
        if init:
            folder.mkdir(parents=True, exist_ok=True)
            self.git("init", "--initial-branch=main")

    def git(self, *args, stdin="", check=True):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        done = subprocess.run(
            ["git", *identity, *map(str, args)],
            cwd=self.folder,
            input=stdin.encode(),
            capture_output=True,
            check=False,
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout.decode()

    def write(self, files):
        """Text, bytes, or None to delete."""
        for name, content in files.items():
            file = self.folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_bytes(content.encode() if isinstance(content, str) else content)

    def stage(self, files):
        self.write(files)
        self.git("add", "--all")

    def commit(self, files, message="Change it"):
        self.stage(files)
        self.git("commit", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD").strip()

    def snapshot(self):
        """Every file, git's own too."""
        return {file: file.read_bytes() for file in self.folder.rglob("*") if file.is_file()}
