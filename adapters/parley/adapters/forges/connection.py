"""Finding the repository that is meant, the address of its API, and the token that may go there."""

import os
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import anyio

from parley.adapters.discovery import find_program, search_path
from parley.adapters.environment import FORGE_TOKENS
from parley.adapters.forges.base import Forge, RemoteRepository
from parley.adapters.forges.github import GitHub
from parley.adapters.forges.gitlab import GitLab
from parley.adapters.forges.http import ApiAccess, open_api
from parley.core import process
from parley.core.errors import UsageError

TOKEN_COMMAND_SECONDS = 20

_NUMBER = r"([1-9]\d{0,8})"
_PATH = r"(?!\.+/)[\w.-]+(?:/(?!\.+(?:/|$))[\w.-]+)+"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class _ForgeKind:
    """The host name, variables and program of GitHub or of GitLab."""

    forge: type[Forge]
    public_host: str
    api_variable: str
    site_variable: str  # in CI, the site that `api_variable` belongs to
    host_variable: str  # how the host's own program is told of a private site
    tokens: tuple[str, ...]
    private_tokens: tuple[str, ...]  # for the site in `host_variable`
    program: tuple[str, ...]  # prints the token for the host that follows
    page: str


_GITHUB = _ForgeKind(
    forge=GitHub,
    public_host="github.com",
    api_variable="GITHUB_API_URL",
    site_variable="GITHUB_SERVER_URL",
    host_variable="GH_HOST",
    tokens=("GH_TOKEN", "GITHUB_TOKEN"),
    private_tokens=("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    program=("gh", "auth", "token", "--hostname"),
    page=rf"/([\w.-]+/[\w.-]+)/pull/{_NUMBER}(?:/.*)?",
)
_GITLAB = _ForgeKind(
    forge=GitLab,
    public_host="gitlab.com",
    api_variable="CI_API_V4_URL",
    site_variable="CI_SERVER_URL",
    host_variable="GITLAB_HOST",
    tokens=("GITLAB_TOKEN",),
    private_tokens=("GITLAB_TOKEN",),
    program=("glab", "config", "get", "token", "--host"),
    page=rf"/(.+?)(?:/-)?/merge_requests/{_NUMBER}(?:/.*)?",
)
_KINDS = (_GITHUB, _GITLAB)


@dataclass(frozen=True)
class PullAddress:
    """A repository, with a pull request's number if one was named."""

    repository: RemoteRepository
    number: int = 0
    remote: str | None = None  # the clone's own name for it
    kind: _ForgeKind | None = None

    @property
    def source(self) -> str:
        """What git fetches from."""
        return self.remote or "{}/{}.git".format(*self.repository)


def locate(reference: str | None, remotes: Mapping[str, Sequence[str]]) -> PullAddress:
    """Resolve a pull request's number or URL. `remotes` has each remote's URLs, the best first."""
    known = {name: [*filter(None, map(_parse_remote, urls))] for name, urls in remotes.items()}
    number = re.fullmatch(rf"[#!]?{_NUMBER}", (reference or "").strip())
    if reference is not None and not number:
        repository, kind, found = _read_url(reference.strip())
        same = (n for n, each in known.items() if any(_is_same(r, repository) for r in each))
        return PullAddress(repository, found, next(same, None), kind)
    for name in ("upstream", "origin", *(known if len(known) == 1 else ())):
        if spellings := known.get(name):
            best = next((each for each in spellings if "." in each.site), spellings[0])
            return PullAddress(best, int(number[1]) if number else 0, name)
    raise UsageError(
        "This clone has no upstream or origin remote that names a repository.",
        "Give the pull request's URL.",
    )


@asynccontextmanager
async def connect(
    address: PullAddress, is_by_parley: Callable[[str], bool]
) -> AsyncIterator[Forge]:
    """Open a client for the repository at `address`, with the user's token for its site."""
    repository = address.repository
    kind = address.kind or await _kind_of(repository)
    if kind is _GITHUB or not repository.site:
        repository = repository._replace(path="/".join(repository.path.split("/")[-2:]))
    access = await _access(kind, repository.site)
    if kind is _GITLAB:  # it may be served from a folder of its site
        folder = urlsplit(access.url).path.removesuffix("/api/v4")
        if folder and f"/{repository.path}".startswith(f"{folder}/"):
            repository = RemoteRepository(repository.site + folder, repository.path[len(folder) :])
    if not re.fullmatch(r"[!-~]*", access.token):
        raise UsageError(f"The token for {kind.forge.name} has a space or a strange character.")
    headers = {"Authorization": f"Bearer {access.token}"} if access.token else {}
    if kind is _GITLAB and access.token and not re.fullmatch("[0-9a-f]{64}", access.token):
        headers = {"PRIVATE-TOKEN": access.token}  # all but the OAuth token of a browser's login
    async with open_api(access, headers) as api:
        yield kind.forge(api, repository, is_by_parley)


def serves_git(forge: Forge) -> bool:
    """Whether the repository's site is the one that the token is for."""
    api = urlsplit(forge.api.access.url)
    hosts = (api.netloc, api.netloc.removeprefix("api."))
    return forge.repository.site in (f"{api.scheme}://{host}" for host in hosts)


def _read_url(text: str) -> tuple[RemoteRepository, _ForgeKind, int]:
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        for kind in _KINDS:
            found = re.fullmatch(kind.page, url.path)
            if found and url.scheme in ("http", "https") and re.fullmatch(_PATH, found[1]):
                site = f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}"
                return RemoteRepository(site.replace("//www.", "//"), found[1]), kind, int(found[2])
    raise UsageError(
        "That is neither the number nor the URL of a pull request.",
        "Write it as 12, or as https://github.com/OWNER/REPO/pull/12.",
    )


def _parse_remote(remote: str) -> RemoteRepository | None:
    if scp := re.fullmatch(r"(?:[^/@]+@)?([\w.-]{2,}):(?!//)(.+)", remote):
        remote = f"ssh://{scp[1]}/{scp[2]}"
    with suppress(ValueError):
        url = urlsplit(remote.replace("\\", "/"))
        path = url.path.strip("/").removesuffix(".git")
        if url.scheme in ("http", "https"):
            site = f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}"
        elif url.hostname:  # the port of SSH is not that of the site
            site = f"https://{url.hostname.removeprefix('ssh.').removeprefix('altssh.')}"
        else:
            site = ""
            path = "/".join(path.split("/")[-2:])
        return RemoteRepository(site, path) if re.fullmatch(_PATH, path) else None
    return None


def _is_same(remote: RemoteRepository, named: RemoteRepository) -> bool:
    is_there = not remote.site or _host(remote.site) == _host(named.site)
    return is_there and remote.path.lower() == named.path.lower()


def _host(address: str) -> str:
    """The host and port in a URL, or in what a variable has in place of one."""
    return address.split("://")[-1].partition("/")[0].lower()


async def _kind_of(repository: RemoteRepository) -> _ForgeKind:
    """Tell whether a repository is on GitHub or GitLab, from its host name and the variables."""
    host = _host(repository.site)

    def is_named_by(variable: str) -> bool:
        return bool(host) and _host(os.environ.get(variable, "")) == host

    clues: tuple[Callable[[_ForgeKind], object], ...] = (
        lambda kind: host == kind.public_host,
        lambda kind: any(map(is_named_by, (kind.api_variable, kind.host_variable))),
        lambda kind: kind.forge.name.lower() in host,
        lambda kind: kind is _GITHUB and host.endswith(".ghe.com"),
        lambda kind: os.environ.get(kind.api_variable),
    )
    for clue in clues:
        if len(kinds := [*filter(clue, _KINDS)]) == 1:
            return kinds[0]
    for kind in _KINDS if host else ():
        if await _stored_token(kind, host):
            return kind
    raise UsageError(
        f"There is no telling whether {host or 'the remote'} is GitHub or GitLab.",
        "Give the pull request's URL, or set GH_HOST or GITLAB_HOST.",
    )


async def _access(kind: _ForgeKind, site: str) -> ApiAccess:
    """Choose the API's address and token.

    A token in a variable is only for the site that the variables name, or else the public one.
    """
    host = _host(site)
    env = os.environ
    chosen = _host(env.get(kind.host_variable) or kind.public_host)
    url = env.get(kind.api_variable, "").rstrip("/")
    own = kind.tokens if _is_cloud(kind, host) else kind.private_tokens
    variables: tuple[str, ...] = ()
    if url and host in ("", _host(env.get(kind.site_variable) or site)):
        variables = kind.tokens + (() if _is_cloud(kind, _host(url)) else kind.private_tokens)
        # A login that is stored for one site goes to no other.
        hosts = [_host(url).removeprefix("api.")]
        hosts += [host] if host and urlsplit(url).hostname in _LOOPBACK else []
    else:
        url = _usual_api(kind, site)
        hosts = [host]
        # With an API of another site named, the variables' tokens are that site's.
        is_free = not env.get(kind.api_variable)
        if is_free and host == kind.public_host and (kind is _GITHUB or chosen == host):
            variables = kind.tokens
        elif is_free and host == chosen:
            variables = own
    token = next(filter(None, (env.get(name, "").strip() for name in variables)), "")
    for each in dict.fromkeys(hosts):
        token = token or await _stored_token(kind, each)
    setting = variables[0] if variables else f"{kind.host_variable}={host} and {own[0]}"
    return ApiAccess(url, token, f"Set {setting}, or run `{kind.program[0]} auth login`.")


def _usual_api(kind: _ForgeKind, site: str) -> str:
    host = _host(site)
    if not host:
        raise UsageError("The remote is a folder.", "Give the pull request's URL.")
    if urlsplit(site).hostname not in _LOOPBACK:
        site = f"https://{host}"  # a token never travels in the clear
    if kind is _GITLAB:
        return f"{site}/api/v4"
    return f"https://api.{host}" if _is_cloud(kind, host) else f"{site}/api/v3"


def _is_cloud(kind: _ForgeKind, host: str) -> bool:
    """Whether the vendor runs this site, or this API."""
    return host.removeprefix("api.") == kind.public_host or host.endswith(".ghe.com")


async def _stored_token(kind: _ForgeKind, host: str) -> str:
    """Ask `gh` or `glab` for its saved token for `host`.

    Token variables are withheld, because it would return one of those for any host.
    """
    name, *words = kind.program
    if not (program := find_program(name, search_path(None))):
        return ""
    env = {key: value for key, value in os.environ.items() if key not in FORGE_TOKENS}
    env |= {"GLAB_CHECK_UPDATE": "false", "GH_NO_UPDATE_NOTIFIER": "1"}
    env.pop("OAUTH_TOKEN", None)
    with suppress(OSError), anyio.move_on_after(TOKEN_COMMAND_SECONDS):
        done = await process.run([program, *words, host], cwd=Path.home(), env=env)
        return "" if done.returncode else done.stdout.decode(errors="replace").strip()
    return ""
