import pytest
from pygls.exceptions import JsonRpcException

from tests.support.command import configure
from tests.support.editor import editor_on, span, until
from tests.support.samples import AGREE, VERDICT, plan


@pytest.mark.parametrize("from_another_window", [False, True])
async def test_steering_cancels_an_agreement_in_the_making(
    editor, uri, agents, project, from_another_window
):
    agents.add("ann", turns=[plan("Close it."), ["", AGREE], AGREE])
    agents.add("bob", AGREE)
    run = (await editor.command("debate", uri=uri, range=span(3, 0, 6, 0), wait=False))["run"]
    await until(lambda: len(agents.prompts("ann")) == 2)
    if from_another_window:
        async with editor_on(project) as other:
            await other.command("steer", run=run, prompt="Mind the encoding.")
    else:
        await editor.command("steer", run=run, prompt="Mind the encoding.")
    agents.release("ann")
    result = await editor.command("result", run=run, wait=True)

    assert [turn["side"] for turn in result["turns"]] == ["a", "b", "a", "human", "b", "a"]
    assert all("Mind the encoding." in agents.prompts(name)[-1] for name in ("ann", "bob"))
    assert "Close it." in await editor.hover(uri, 4)
    with pytest.raises(JsonRpcException, match="not a running debate"):
        await editor.command("steer", run=run, prompt="Too late.")

    again = await editor.command("followUp", run=run, prompt="And errors?")
    assert (again["agreed"], len(again["attempts"])) == (True, 2)


async def test_a_late_reply_is_kept_after_the_answer_was_given(editor, agents):
    agents.add("slow", "Late.", gate=True)
    agents.add("ann", judge=VERDICT)
    agents.add("bob")
    configure('grace = "10ms"')
    result = await editor.command("fuse", prompt="Why?")
    assert (result["left_out"], result["answer"]) == (["slow"], "Use a with block.")

    agents.release("slow")
    await until(lambda: "slow has answered since" in editor.client.messages[-1].message)
    assert (await editor.command("result", run=result["run"]))["attempts"][0]["text"] == "Late."
    again = await editor.command("retry", run=result["run"])
    assert again["heard"] == ["slow", "ann", "bob"]
    assert all(a["reused"] for a in again["attempts"] if a["role"] == "panelist")


async def test_a_plan_that_is_cut_from_a_secret_is_not_sent(editor, agents, project):
    agents.add("ann", AGREE)
    agents.add("bob", AGREE)
    secret = "q7Zr2mXw9Lp4Tk8v"
    uri = editor.open(project / "plan.md", f'password = "{secret}"\nRotate it.\n')
    with pytest.raises(JsonRpcException, match="part of a secret"):
        await editor.command("debate", uri=uri, range=span(0, 11, 1, 10), fromPlan=True)
    assert (await editor.command("debate", uri=uri, range=span(0, 0, 1, 6), fromPlan=True))[
        "agreed"
    ]
    assert "Rotate" in agents.prompts("bob")[0]
    assert secret not in str([agents.prompts(name) for name in ("ann", "bob")])
