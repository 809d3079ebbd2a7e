"""The package's entry point: open a pack, check it, and plan its conversion."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from posixpath import basename, dirname

from parley.convert.layouts import Layout
from parley.convert.pack import Item, Pack, Problem
from parley.convert.privacy import PrivacyChecks, exposed_sources
from parley.convert.reading.reader import read
from parley.convert.references import ReferenceIndex
from parley.convert.spec import OVERFLOW_FOLDER
from parley.convert.storing.containers import parse_setting_part
from parley.convert.storing.lock_file import UNCHOSEN, LockEntries, LockFile
from parley.convert.storing.plan import WritePlan
from parley.convert.targets import DEFAULT_SOURCE, SOURCES, antigravity, layouts
from parley.convert.tree import FileTree
from parley.convert.writing import hooks, instructions, permissions, servers, skills, subagents
from parley.convert.writing.job import ConversionJob, ItemReport
from parley.core.errors import UsageError
from parley.core.text import with_lf


class Conversion:
    """One source agent's pack, read from `root`, with its lock file."""

    def __init__(
        self,
        root: Path,
        source: str | None,
        *,
        user: bool = False,
        external: Collection[str] = (),
        buffers: Mapping[str, str] | None = None,
        privacy: PrivacyChecks | None = None,
    ) -> None:
        """Read the pack.

        `external` are globs of names that something else provides. `buffers` are an editor's texts,
        by path from the root. With them no subfolder is searched, as that is too slow while typing.
        """
        self.layouts = layouts(root, user=user)
        layout = self.layouts[_require_one_of(source or DEFAULT_SOURCE, SOURCES, "source")]
        outside_folders = [
            other.home for other in self.layouts.values() if Path(other.home).is_absolute()
        ]
        tree = FileTree(root, buffers, outside_folders)
        self.tree = tree
        self._privacy = privacy
        if privacy:
            tree.is_restricted = privacy.is_restricted
        self.lock = LockFile.load(tree, user=user)
        names = {basename(path) for path in layout.instructions if "/" not in path}
        if buffers is not None:
            nested = [path for path in buffers if "/" in path and basename(path) in names]
        else:
            personal = layout.instructions[0].replace(".md", ".local.md")
            names |= {layout.home, dirname(layout.skills[0]), personal, *layout.loose_files}
            places = {place for other in self.layouts.values() for place in other.places}
            nested = [] if user else list(tree.find_in_subfolders(names, places))
        self._read = partial(read, tree, layout, self._generated(layout), nested, user=user)
        self.pack: Pack = self._read()
        self.index = ReferenceIndex(self.pack, external)

    def require_pack(self) -> None:
        """Raise if the source has no files, as converting would remove all earlier output."""
        source = self.pack.source
        emptied = any(origin == source.name for origin, _ in self.lock.targets)
        found = self.pack.problems or any(item.kind != "other" for item in self.pack.items)
        if found or (emptied and self.tree.is_folder(source.home)):
            return
        others = [name for name in SOURCES if name != source.name and self._has_pack(name)]
        start = f"Write {source.instructions[0]}, or run this in the folder that has it."
        raise UsageError(
            f"There is no {source.spec.title} configuration of your own in {self.tree.root}.",
            f"Try --from {others[0]}." if others else start,
        )

    def problems(self, items: Sequence[Item] | None = None) -> list[Problem]:
        """The unreadable files of the pack, and the dead references of `items` or of all."""
        items = self.pack.items if items is None else items
        dead = [problem for item in items if item.text for problem in self.index.problems(item)]
        return sorted([*self.pack.problems, *dead], key=lambda p: (p.path, p.line, p.column))

    def plan(
        self, targets: list[Layout], *, with_hooks: bool, with_permissions: bool
    ) -> tuple[WritePlan, list[ItemReport]]:
        """Work out the file changes for `targets`, and what becomes of each item. Write nothing."""
        job = self._job(targets, with_hooks, with_permissions)
        if self._privacy and (exposed := exposed_sources(self.pack, job.reports, self._privacy)):
            self.tree.exposed = exposed  # only a first pass shows where each source goes
            self.pack = self._read()
            job = self._job(targets, with_hooks, with_permissions)
        owners = {target.name for target in targets}
        if with_hooks:
            owners |= {f"{target.name}+hooks" for target in targets}
        if with_permissions:
            owners |= {f"{target.name}+permissions" for target in targets}
        plan = WritePlan(
            self.pack, self.lock, owners | self._former_owners(), self._is_output_place
        )
        plan.make(job.wanted)
        return plan, [report for report in job.reports if report.target.name in owners]

    def _former_owners(self) -> set[str]:
        """The owners of lock entries that are no longer targets, so that their parts are removed.

        A teammate may have removed them, which leaves their entries in this machine's lock.
        """
        source = self.pack.source.name
        listed = {
            owner.partition("+")[0] for origin, owner in self.lock.targets if origin == source
        }
        former = self.layouts.keys() - listed - self.lock.targets_of(source)
        return {name + extra for name in former for extra in ("", "+hooks", "+permissions")}

    def _job(
        self, targets: list[Layout], with_hooks: bool, with_permissions: bool
    ) -> ConversionJob:
        """Convert every item for every target, in memory."""
        earlier = self.lock.targets_of(self.pack.source.name)
        all_targets = [t for t in self.layouts.values() if t in targets or t.name in earlier]
        job = ConversionJob(
            self.pack, targets, all_targets, self._servers(), UNCHOSEN in earlier, self.lock.entries
        )
        for writer in (instructions, skills, subagents, servers):
            writer.write(job)
        hooks.write(job, requested=with_hooks)
        permissions.write(job, requested=with_permissions)
        for target in targets:
            for item in self.pack.items_of("other"):
                job.new_report(target, item).leave_out(
                    item.notes[0].text, warning=item.notes[0].warning
                )
        return job

    def earlier_targets(self) -> list[str]:
        """The names of the targets that the lock file lists for this source."""
        source = self.pack.source
        chosen = self.lock.targets_of(source.name)
        if chosen and source.name not in self.lock.chosen:
            # The first version lists only those that got a file, so not all that read the source.
            rest = [target for target in self.targets([]) if target.name not in chosen]
            if all(set(target.places) & set(source.places) for target in rest):
                chosen.update(target.name for target in rest)
        return [name for name in self.layouts if name in chosen]

    def unsaved(self, buffers: Mapping[str, str]) -> list[str]:
        """The files of the pack whose text in an editor differs from the saved text."""
        paths = []
        for path in filter(self.pack.is_source, buffers):
            with suppress(UsageError):  # it has never been saved
                if self.tree.read_text(path) == with_lf(buffers[path]).removeprefix("\ufeff"):
                    continue
            paths.append(path)
        return paths

    def targets(self, names: Sequence[str]) -> list[Layout]:
        """The layouts of the named targets. No names, or "all", means every other agent."""
        source = self.pack.source.name
        if not names or "all" in names:
            return [layout for name, layout in self.layouts.items() if name != source]
        if source in names:
            raise UsageError(f"{source} is the source.", "Name another source with --from.")
        chosen = {_require_one_of(name, tuple(self.layouts), "target") for name in names}
        return [layout for name, layout in self.layouts.items() if name in chosen]

    def choose_targets(self, names: Sequence[str]) -> list[Layout]:
        """Return this run's targets, and note them in the lock.

        They are those named, or else the earlier ones. A first run with no names is for all.
        """
        source = self.pack.source.name
        earlier = self.earlier_targets()
        if not (names or earlier) and source in self.lock.chosen:
            return []  # the user removed them all
        targets = self.targets(names or earlier)
        all_targets = self.targets([*earlier, *(target.name for target in targets)])
        was_unchosen = UNCHOSEN in self.lock.chosen.get(source, {UNCHOSEN})
        everyone = self.targets([])
        names_everyone = bool(names) and targets == everyone
        self.lock.chosen[source] = {target.name for target in all_targets}
        if was_unchosen and all_targets == everyone and not names_everyone:
            self.lock.chosen[source].add(UNCHOSEN)
        if any(
            t.spec.instructions.reads_all_agents_files and t.name not in earlier for t in targets
        ):
            return all_targets  # the others' instructions move to files that it does not read
        return targets

    def remove_targets(self, names: Sequence[str], added: Sequence[str]) -> list[Layout]:
        """Take the named targets out of the lock, and return all the others, with those `added`.

        The others are converted again, as they may have shared files with those that go.
        """
        if not self.pack.is_complete:
            raise UsageError(
                "Parley removes nothing while a source file is unreadable.",
                "Repair the file that `parley check` names, and try again.",
            )
        source = self.pack.source.name
        removed = {target.name for target in self.targets(names)}
        wanted = [*self.earlier_targets(), *added]
        targets = [t for t in self.targets(wanted) if wanted and t.name not in removed]
        self.lock.chosen[source] = {target.name for target in targets}
        self.lock.targets = {
            (origin, owner)
            for origin, owner in self.lock.targets
            if origin != source or owner.partition("+")[0] not in removed
        }
        return targets

    def _servers(self) -> list[str]:
        """The names of the targets' servers. While a file is unreadable, the earlier ones stay."""
        names = {server.name for server in self.pack.items_of("server")}
        if not self.pack.is_complete:
            for layout in self.layouts.values():
                start = f'key ["{layout.spec.servers.key}"'
                parts = self.lock.entries.get(layout.servers[0], ())
                names |= {
                    parse_setting_part(part)[1][-1] for part in parts if part.startswith(start)
                }
        return sorted(names)

    def _generated(self, source: Layout) -> LockEntries:
        """The lock entries of generated copies, which must not be read as part of the pack.

        Once the pack that they were made from has gone, they count as originals.
        """
        origins = {origin for origin, _ in self.lock.targets if origin != source.name}
        here = set(filter(self._has_pack, origins & self.layouts.keys())) | {source.name}
        return {
            path: copies
            for path, parts in self.lock.entries.items()
            if (copies := {part: entry for part, entry in parts.items() if entry.source in here})
        }

    def _has_pack(self, name: str) -> bool:
        """Whether the agent `name` has files here that Parley did not generate."""
        layout = self.layouts[name]
        files = chain(layout.instructions[:1], layout.servers[:1], self.tree.files(layout.home))
        return any(
            self.tree.exists(path)
            and not {path, self.tree.real_path(path)} & self.lock.entries.keys()
            for path in files
        )

    def _is_output_place(self, path: str) -> bool:
        """Whether convert could have written `path`, and so may remove it.

        The lock file comes with the repository, so it is not trusted to name just any file.
        """
        if all(part.startswith("block") for part in self.lock.entries[path]):
            return True  # a block is clearly Parley's, wherever a link has put it
        places = [place for layout in self.layouts.values() for place in layout.places]
        places += [OVERFLOW_FOLDER, antigravity.plugin_folder(self.layouts[antigravity.SPEC.name])]
        inside = any(path == place or path.startswith(f"{place}/") for place in places)
        inside |= any(f"/{layout.skills[0]}/" in path for layout in self.layouts.values())
        leads_up = os.pardir in re.split(r"[/\\]", path)
        return not leads_up and (inside or basename(path) in places)


def _require_one_of(name: str, names: tuple[str, ...], role: str) -> str:
    if name not in names:
        raise UsageError(f"{name!r} is not a {role}.", f"Choose from {', '.join(names)}.")
    return name
