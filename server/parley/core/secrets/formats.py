"""Secrets that have a known format, or stand where only a secret would.

Every search takes linear time: a pattern either consumes what it has read, or has a bound.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from parley.core.secrets.values import (
    EXAMINED_CHARACTERS,
    KEY,
    PASSWORD,
    TOKEN,
    Secret,
    has_digits_and_letters,
    is_literal,
    is_random,
)


class _Rule(NamedTuple):
    kind: str
    words: tuple[str, ...]  # it is tried only on text that holds one of these, in lower case
    pattern: str  # the last group that matches is the secret
    accepts: Callable[[str], bool]


def _is_no_word(value: str) -> bool:
    """Whether a value has more to it than a short word in lower case."""
    return bool(re.search(r"[\dA-Z*]|[a-z]{20}", value))


def _is_issued(value: str) -> bool:
    """Whether it looks like a real token, for a prefix that names in code start with too."""
    return bool(re.search(r"\d{4}|\*{4}|[A-Za-z\d]{20}|-(?:ant|proj)-", value)) or is_random(value)


def _is_login(value: str) -> bool:
    user, colon, password = value.partition(":")
    return is_literal(password) and not password.isdigit() if colon else is_random(user)


def _has_password(value: str) -> bool:
    return is_literal(value.partition(":")[2])


def _prefixed(prefixes: str, rest: str, accepts: Callable[[str], bool]) -> _Rule:
    """A rule for a token that starts a word, or follows an escaped line end in a string."""
    starts = [
        rf"{p}(?:(?<![\w-]{p})|(?<=\\[nt]{p})|(?<=^-{p}))" for p in map(re.escape, prefixes.split())
    ]
    pattern = f"(?m)((?:{'|'.join(starts)}){rest})"
    return _Rule(TOKEN, tuple(prefixes.lower().split()), pattern, accepts)


_WORD = r"""(?:\\?"([^"\\\n]{1,200})|'([^'\n]{1,200})|([^\s"'`\\-][^\s"'`\\]*))"""


def _option(programs: str, option: str, accepts: Callable[[str], bool] = is_literal) -> _Rule:
    """A rule for an option that takes a password in these programs only."""
    pattern = rf"(?:{programs})\w{{0,9}}(?= )(?:[^\n|;&]|(?<=\\)\n){{0,300}}? {option}{_WORD}"
    return _Rule(PASSWORD, tuple(programs.split("|")), pattern, accepts)


_RULES = (
    _prefixed(
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glptt- pypi-AgE AIza ya29. GOCSPX-"
        " xoxb- xoxp- xoxa- xoxs- xoxr- xoxe- xapp- sk_live_ sk_test_ rk_live_ rk_test_ whsec_"
        " shpat_ shpss_ shpca_ dop_v1_ doo_v1_ dckr_pat_ lin_api_ sq0atp- sq0csp- sntrys_ sntryu_"
        " glsa_ PMAK- ATATT3 AGE-SECRET-KEY-1 tskey- sb_secret_ dp.pt. dp.st. pscale_pw_",
        r"[\w.*-]{7,}[\w*-]",
        lambda token: _is_no_word(re.split("[_-]", token, maxsplit=1)[-1]),
    ),
    _prefixed("sk-", r"(?!ssh-|ecdsa-)[\w*-]{8,}", _is_issued),
    _prefixed(
        "hf_ npm_ gsk_ xai- pplx- r8_ sbp_ ntn_ hvs. nvapi-", r"[A-Za-z\d][\w-]{29,}", is_random
    ),
    _prefixed("AKIA ASIA", r"[A-Z\d]{16}\b", bool),
    _prefixed("SG.", r"[\w-]{20,}\.[\w-]{20,}", bool),
    _prefixed("eyJ", r"[\w-]++\.eyJ[\w-]++\.[\w-]+", bool),
    _Rule(
        TOKEN, ("parley",), r"(?i)(parley\d{1,9}_[a-z2-7]{20,})", bool
    ),  # the key to a hub's room
    _Rule(TOKEN, (":aa",), r"(?<!\d)(\d{8,10}:AA[\w-]{33})", bool),
    _Rule(
        TOKEN,
        ("hooks.slack.com/", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
        is_random,
    ),
    _Rule(
        PASSWORD,
        ("://",),
        r"://([^\s/@:\"'\[]{0,200}:[^\s/\"']{1,200}|[\w-]{20,200})(?=@)",
        _is_login,
    ),
    _Rule(PASSWORD, ("@tcp(",), r":([^\s:\"']{1,200})@tcp\(", is_literal),
    _Rule(
        TOKEN,
        ("bearer ",),
        r"(?:Bearer|bearer|BEARER) ([\w+/=.~-]{8,})",
        lambda token: is_literal(token) and (has_digits_and_letters(token) or _is_issued(token)),
    ),
    _Rule(
        TOKEN,
        ("authorization",),
        r"""(?i)authorization[\\"'\]]{0,3} ?[:=,] ?[\\"']{0,2}"""
        r"(?:basic|bearer|token|bot|apikey) ([\w+/=.~-]{8,})",
        lambda token: is_literal(token) and not re.fullmatch("[A-Z_]+|[a-z]+", token),
    ),
    _Rule(TOKEN, ("cookie: ",), r"(?:Cookie|cookie): (\w{1,50}=[^\n\"'\\]+)", is_random),
    _Rule(
        TOKEN,
        ("sig=", "signature="),
        r"[?&](?:[\w-]{1,20}-)?(?i:sig|signature)=([\w%+/=.~-]{8,})",
        is_random,
    ),
    _option("mysql|mariadb", "-p"),
    _option("sshpass|mongo|docker login|podman login|az login|oc login", "-p ?"),
    _option("sqlcmd|mosquitto_", "-P ?"),
    _option("redis-cli", "-a "),
    _option("ldap", "-w "),
    _option("zip", "-P "),
    _option("openssl", "-pass(?:in|out|word)? pass:"),
    _option("keytool|jarsigner", "-(?:src|dest)?(?:store|key)pass "),
    _option("lftp", r"-u [\w.@-]{1,50},"),
    _option("smbclient", r"-U ?[\w.@/\\-]{1,50}%"),
    _option("htpasswd", r"-[a-zA-Z]{0,4}b[a-zA-Z]{0,4} (?:\S{1,200} ){1,2}(?=\S{1,200}(?:\n|\Z))"),
    _option("aws configure", r"[\w.]{0,50}(?:secret_access_key|session_token) "),
    _Rule(PASSWORD, ("sqlplus ",), r"sqlplus (?:-\w )?\w{1,50}/([^\s@]{1,200})", is_literal),
    _Rule(PASSWORD, ("requirepass ",), r'(?m)(?:^[+-]?|--)requirepass "?([^\s"]+)', is_literal),
    _Rule(KEY, ("client-key-data: ",), r"client-key-data: ([A-Za-z\d+/=]{20,})", bool),
    _Rule(
        PASSWORD,
        ("auth=(", "basicauth("),
        r"""(?:auth=|BasicAuth)\([^\n,()]{1,60}, ?["']([^\s"']{1,200})["']\)""",
        lambda password: is_literal(password) and has_digits_and_letters(password),
    ),
    _option("http|xh", "(?:-a |--auth[ =])", _has_password)._replace(words=(" -a ", " --auth")),
    _option("curl", "(?:-[a-zA-Z]{0,5}[uU] ?|--(?:proxy-)?user[ =])", _has_password),
    _Rule(
        PASSWORD,
        ("identified ", "password '"),
        r"(?i)\b(?:user|role|grant) [^\n]{1,200}? (?:identified (?:with \w+ )?by|password) "
        r"'([^'\n]{1,200})'",
        is_literal,
    ),
    _Rule(PASSWORD, ("machine ",), r"machine \S+\s+login \S+\s+password (\S+)", is_literal),
    _Rule(PASSWORD, ("password>",), r"(?i)<\w{0,20}password>([^\s<]{1,200})</", is_literal),
)
_WORDS = {word for rule in _RULES for word in rule.words}


def formatted_secrets(text: str, lowered: str) -> Iterator[Secret]:
    """Every match of every rule. They are in no order, and may overlap."""
    if "private key" in lowered:
        yield from _private_keys(text)
    present = {word for word in _WORDS if word in lowered}
    for rule in _RULES:
        if not present.isdisjoint(rule.words):
            for match in re.finditer(rule.pattern, text, re.ASCII):
                group = match.lastindex or 0
                if rule.accepts(match[group][:EXAMINED_CHARACTERS]):
                    yield Secret(*match.span(group), rule.kind)


def _private_keys(text: str) -> Iterator[Secret]:
    """Find PEM private keys, even if the text holds only the start or the end of one."""
    armour = r"-----(BEGIN|END) [A-Z\d ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    between = r"(?:\\[nr]|[\s\"'`,+#*>|.-]){0,80}"  # the lines of a key, in a string or a diff
    line = r"(?:[A-Za-z\d/][A-Za-z\d+/]{15,}+=*|[A-Z][\w-]{1,20}: [^\n\\]{0,80})"
    body = re.compile(rf"(?:{between}{line})++(?:{between}[\w+/=]{{1,15}}(?={between}-----END))?")
    reached = 0
    for match in re.finditer(armour, text):
        if match[1] == "BEGIN":
            if match.start() >= reached and (found := body.match(text, match.end())):
                end = re.compile(between + "?" + armour).match(text, found.end())
                reached = (end or found).end()
                yield Secret(match.start(), reached, KEY)
        elif match.start() >= reached:
            before = text[reached : match.start()][::-1]
            tail = re.match(r"[\s+-]{0,80}[\w+/=]{0,80}(?:[\s+-]{1,80}[\w+/]{60,80})+", before)
            if tail:
                yield Secret(match.start() - tail.end(), match.end(), KEY)
            reached = match.end()
