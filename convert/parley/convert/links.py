"""Adjusting relative Markdown links, so that they still work once the text has moved."""

import re
from posixpath import dirname, isabs, relpath
from urllib.parse import quote, unquote

from parley.convert.markup import without_code
from parley.convert.tree import FileTree

# It follows `](`, or `]:` in a definition. Between angle brackets it can have spaces, and
# anywhere it can have brackets that pair up, as in `app/(shop)/page.tsx`.
_TARGET = re.compile(
    r"(?m)(?:\]\(|^ {0,3}\[[^\[\]\n^]+\]: *)<?(?![a-z]+:|[#/~<$])"
    r"((?<=<)[^<>\n#?]+|(?:[^\s()#?]|\([^\s()#?]*\))+)"
)
_MAY_LINK = re.compile(r"\](?::|\((?![a-z]+:|[#/~$]))")  # far quicker to look for
_NEEDS_ESCAPE = re.compile(r"[\s%#?<>]")


def rebase_links(tree: FileTree, text: str, path: str, folder: str, *, moves_too: str = "") -> str:
    """Adjust the links in `text`, which is from the file `path`, for a file in `folder`.

    Links into the folder `moves_too` stay as they are, and so do those that lead nowhere.
    """
    if not _MAY_LINK.search(text) or dirname(path) == folder or isabs(path) != isabs(folder):
        return text
    for link in reversed(list(_TARGET.finditer(without_code(text)))):
        target = tree.path_beside(path, unquote(link[1]))
        stays = moves_too and f"{target}/".startswith(f"{moves_too}/")
        if not stays and tree.real_path(target) is not None and tree.exists(target):
            moved = relpath(f"/{target}", f"/{folder}")
            moved = _NEEDS_ESCAPE.sub(lambda match: quote(match[0]), moved)
            text = text[: link.start(1)] + moved + text[link.end(1) :]
    return text
