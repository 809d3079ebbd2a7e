"""Fixing the findings of a pull request."""

import pytest

from parley.api import FixRequest, ReviewRequest, UsageError
from tests.support.fixes import add_fixer, add_reviewer, prompts, put
from tests.support.forges import NUMBER
from tests.support.pull_samples import EXPORT, INJECTION, on_github


@on_github
def test_it_must_be_checked_out_and_takes_no_check(forge, clone, client):
    forge.push({"export.py": EXPORT})
    add_reviewer("ann", INJECTION)
    add_fixer("fay", put("export.py", EXPORT.replace("eval", "list")))
    review = ReviewRequest(pr=str(NUMBER), panel=["ann"])
    with pytest.raises(ValueError, match="outside the sandbox"):
        FixRequest(review=review, check="true")
    with pytest.raises(UsageError, match="is not checked out"):
        client.run(FixRequest(review=review, agent="fay"))
    assert prompts("ann") == []

    clone.git("checkout", forge.head)
    result = client.run(FixRequest(review=review, agent="fay"))
    assert (result.ending, len(result.with_outcome("fixed"))) == ("clean", 1)
    assert forge.writes == []
