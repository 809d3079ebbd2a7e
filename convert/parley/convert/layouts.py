"""Where an agent keeps its configuration, in one project or in the user's home folder."""

from dataclasses import dataclass
from pathlib import Path

from parley.adapters.homes import home_of
from parley.convert.spec import ConfigSpec, Places, SourceFormat
from parley.convert.tree import FileTree


@dataclass(frozen=True, kw_only=True, eq=False)
class Layout(Places[str]):
    """An agent, with its places named from the root of the pack."""

    spec: ConfigSpec

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def source_format(self) -> SourceFormat:
        assert self.spec.source
        return self.spec.source

    @property
    def loose_files(self) -> list[str]:
        """The names of the source's files, other than instructions, that are outside its folder."""
        source = self.source_format
        return [*source.settings_beside_home, *source.legacy_instructions, f".{self.name}ignore"]

    @property
    def places(self) -> list[str]:
        """Every file and folder that the agent reads."""
        groups = (group for group in vars(self).values() if isinstance(group, tuple))
        return [place for group in groups for place in group]


def in_project(spec: ConfigSpec, root: Path) -> Layout:
    """The agent's layout in the project at `root`."""
    return Layout(spec=spec, **vars(spec.in_project(FileTree(root))))


def in_home(spec: ConfigSpec, root: Path) -> Layout:
    """The agent's layout for the user's own configuration. `root` is the home folder."""
    home = home_of(spec.name)
    usual = home_of(spec.name, {})

    def named(path: Path) -> str:
        """Name a path from `root` if it is inside. Links are followed only in a moved folder."""
        if home.folder == usual.folder or not path.is_relative_to(home.folder):
            return path.relative_to(Path.home()).as_posix()
        path = home.folder.resolve() / path.relative_to(home.folder)
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    # Skills that a variable has moved are shared with no other agent.
    moved = {home.shared_skills} - {usual.shared_skills}
    places = {
        kind: tuple(named(path) for path in paths if path not in moved)
        for kind, paths in vars(spec.in_home(home)).items()
        if kind != "home"
    }
    return Layout(spec=spec, home=named(home.folder), **places)
