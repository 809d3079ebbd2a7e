"""Which file each target gets its instructions in.

Most agents share AGENTS.md. Copilot reads that, CLAUDE.md and GEMINI.md all at once, and skips a
file only if it is an exact copy of another. So beside it the others get files of their own.
"""

from collections import defaultdict
from contextlib import suppress
from posixpath import basename, join

from parley.convert.layouts import Layout
from parley.convert.pack import Pack
from parley.convert.storing.containers import PAR_HEADER, block_pattern
from parley.convert.writing.job import ConversionJob
from parley.core.errors import UsageError


def reads_all_files(target: Layout) -> bool:
    return target.spec.instructions.reads_all_agents_files


def users_text(pack: Pack, path: str) -> str:
    """What the user wrote in a file, outside Parley's block."""
    with suppress(UsageError):  # the file is absent, or the plan will say what is wrong
        text = pack.tree.read_text(path)
        if not PAR_HEADER.match(text):
            return block_pattern(pack.source.name).sub("", text)
    return ""


class InstructionPlaces:
    """Chooses the instruction files to write in one folder of the project."""

    def __init__(self, job: ConversionJob, folder: str) -> None:
        self.folder = folder
        self._job = job
        self._pack = job.pack
        self._readers_of_all = [target for target in job.all_targets if reads_all_files(target)]
        self._others = [target for target in job.all_targets if not reads_all_files(target)]
        self._shared = {path for target in self._readers_of_all for path in self.files_of(target)}
        avoids_shared = (
            not job.keeps_usual_files
            and (self._is_source_read_in_place() or self._would_copies_differ())
            and all(map(self._has_another_file, self._others))
        )
        self._avoided = self._shared if avoids_shared else set()

    def files_of(self, target: Layout) -> list[str]:
        """The instruction files that a target can read in this folder, the usual one first."""
        names = target.instructions
        if self.folder and reads_all_files(target):
            names = tuple(name for name in names if "/" not in name)
        return [join(self.folder, name) for name in names]

    def assign(self) -> list[tuple[str | None, list[Layout]]]:
        """Each file to write, with its readers. A target with no free file is alone, under None."""
        readers: dict[str, list[Layout]] = defaultdict(list)
        without_file: list[tuple[str | None, list[Layout]]] = []
        for target in (*self._others, *self._readers_of_all):
            paths = self._free_files(target)
            if reads_all_files(target):  # it shares a file, as one more would repeat the text
                paths.sort(key=lambda path: path not in readers)
            if paths:
                readers[paths[0]].append(target)
            else:
                without_file.append((None, [target]))
        return [*readers.items(), *without_file]

    def fallback_of(self, target: Layout) -> str | None:
        """The source's file that a target reads where it is, as its usual file is not written."""
        name = target.spec.instructions.fallback
        if not name or (usual := self.files_of(target)[0]) not in self._avoided:
            return None
        path = join(self.folder, name)
        text = users_text(self._pack, path).strip()
        is_repeat = f"\n{text}\n" in f"\n{users_text(self._pack, usual)}\n"  # as a link or a copy
        return path if self._pack.is_source(path) and not is_repeat else None

    def fallback_entry(self, target: Layout, path: str) -> str | None:
        """What to list in a target's settings so that it reads `path`, if that is its fallback.

        Unlisted, the fallback is hidden by a usual file in any folder down to where it starts.
        """
        if path != self.fallback_of(target):
            return None
        if users_text(self._pack, self.files_of(target)[0]):
            return path
        return basename(path) if self._can_list_fallback(target) else None

    def _can_list_fallback(self, target: Layout) -> bool:
        """Whether the fallback's bare name, which matches in every folder, repeats nothing."""
        if not self._pack.tree.exists(target.spec.instructions.fallback or ""):
            return True
        return InstructionPlaces(self._job, "").fallback_of(target) is not None

    def gets_two_copies(self, target: Layout) -> bool:
        return reads_all_files(target) and not self._avoided and self._would_copies_differ()

    def _free_files(self, target: Layout) -> list[str]:
        pack = self._pack
        paths = [path for path in self.files_of(target) if not pack.is_source(path)]
        if not reads_all_files(target):
            paths = [path for path in paths if path not in self._avoided]
        # Links between the usual names make one file of them.
        return [
            path if pack.unsafe_link_destination(path) else pack.tree.real_path(path) or path
            for path in paths
        ]

    def _is_source_read_in_place(self) -> bool:
        """Whether a target that reads all files already gets text from the source's own."""
        pack = self._pack
        if any(pack.tree.is_file(path) and pack.is_source(path) for path in self._shared):
            return True
        if self.folder:
            return False
        folders = tuple(f"{place}/" for target in self._readers_of_all for place in target.rules)
        unscoped = [rule for rule in pack.items_of("rule") if "paths" not in rule.fields]
        return any(rule.path.startswith(folders) for rule in unscoped)

    def _would_copies_differ(self) -> bool:
        """Whether two shared files would be written, and the user's text would tell them apart."""
        usual = {path for target in self._others for path in self.files_of(target)[:1]}
        copies = usual & self._shared
        return len(copies) > 1 and any(users_text(self._pack, path) for path in copies)

    def _has_another_file(self, target: Layout) -> bool:
        """Whether a target can get all its instructions without a write to a shared file."""
        pack = self._pack
        paths = self.files_of(target)
        instruction_format = target.spec.instructions
        if not paths or pack.is_source(paths[0]):
            return True
        others = [path for path in paths if path not in self._shared]
        others += [f"{folder}/" for folder in target.rules]
        if not others:
            return False
        if pack.tree.is_ignored(others[0]) and not pack.tree.is_ignored(paths[0]):
            return False  # a teammate's clone would no longer have the instructions
        if instruction_format.override and pack.tree.exists(paths[0]):
            # The override hides the usual file, so it must be safe to copy that into it.
            return not pack.tree.why_private(
                paths[0], join(self.folder, instruction_format.override)
            )
        fallback = instruction_format.fallback
        if self.folder and fallback and pack.is_source(join(self.folder, fallback)):
            # With the usual file at the root, it looks for its fallback only if that is listed.
            return self._can_list_fallback(target) or not users_text(pack, target.instructions[0])
        return True
