"""A token that shows a hub's whole directory over HTTP until it expires, and allows no more.

It is derived from the join secret, so no hub stores it, and changing the secret revokes it.
"""

import hmac
import re
import time

from parley.hub import crypto


def directory_token(secret: str, expires: int) -> str:
    return f"{expires}-{crypto.derive(secret, 'directory', str(expires))[:16].hex()}"


def is_valid_token(token: str, secret: str) -> bool:
    match = re.fullmatch("([0-9]{1,12})-[0-9a-f]{32}", token)
    if not match or (expires := int(match[1])) < time.time():
        return False
    return hmac.compare_digest(token, directory_token(secret, expires))
