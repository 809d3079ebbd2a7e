"""The crew's console, in a real browser, on a real daemon."""

import re
import shutil
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from parley.crew import display, personas
from parley.crew.settings import crew_settings
from parley.crew.state import lifecycle, rows
from parley.crew.store import CrewStore
from tests.support.command import wait_until
from tests.support.crew import gate, read, run, say, set_config, todos, tool, write

pytestmark = pytest.mark.sealed

HTML = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"
HOSTILE = f"{HTML} [a](javascript:alert(1)) ![b](/icon.svg) [web](https://a.example) **bold**"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed: run .ci/install-tools")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, daemon):
    """The console. It must raise no error, and never need its content policy."""
    with browser.new_context(viewport={"width": 800, "height": 600}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        page.goto(daemon.console)
        yield page
        assert faults == []


def go(page, address):
    page.evaluate("address => location.hash = address", f"#/{address}")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def agree(page, verb):
    press(page, verb)
    press(page.get_by_role("dialog"), verb)
    expect(page.get_by_role("dialog")).to_have_count(0)


def box(place, label):
    return place.get_by_label(label, exact=True)


def titles(page):
    return page.locator(".rows .title")


def seed(folder, titled, entries):
    """Sessions put straight into the store. Returns the last, which gets the entries."""
    with closing(CrewStore(crew_settings().database_location)) as store, store.writing() as db:
        for title in titled:
            session = lifecycle.create(
                db, persona="lead", title=title, folder=str(folder), access="read"
            )
        for number in range(entries):
            rows.log(db, session, "reply" if number % 2 else "tool", f"Entry {number}")
        rows.log(db, session, "brief", "## Goal", why="replaces entries 1 to 9")
    return session


def test_a_task_is_started_followed_stopped_and_deleted(page, daemon, cast, project):
    delegate = tool("delegate", expert="perf", task="Measure")
    cast.on("lead", "Tidy", todos("Sweep.", "Dust"), delegate, say("**Planned**"))
    cast.on("perf", "Measure", ("read", "ledger.py"), say("Measuring"), gate("never"))
    assert page.url == f"{daemon.url}/#/sessions/"
    box(page, "Task").fill("Tidy up")
    expect(box(page, "Persona")).to_have_value("lead")
    box(page, "Folder").fill("nowhere")
    press(page, "Start")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("not an absolute path")
    box(page, "Folder").fill(str(project))
    page.keyboard.press("Control+Enter")

    expect(page.locator(".reply strong")).to_have_text("Planned")
    expect(page.locator(".todos")).to_contain_text("1 of 2 done")
    expect(page.locator(".rows .state")).to_have_text(["Awaiting a peer", "Running"])
    expect(page.locator(".spending")).to_contain_text("turns 2 / 100")
    page.locator(".rows a").first.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".draft")).to_have_text("Measuring")
    expect(page.locator(".message .about")).to_contain_text("leaddelegate")
    expect(page.locator(".tool")).to_contain_text("ledger.py")

    page.reload()
    page.get_by_role("link", name="Parent").click()
    expect(page.get_by_role("heading")).to_have_text("Tidy up")
    agree(page, "Stop")
    expect(page.locator(".rows .state")).to_have_text(["Stopped", "Stopped"])
    agree(page, "Delete")
    expect(titles(page)).to_have_count(0)
    assert daemon.ListSessions().sessions == []


def test_what_a_model_says_stays_text(page, daemon, cast):
    steps = [
        todos(HTML),
        ("read", HTML),
        tool("remember", fact=HTML),
        tool("wiki_write", name="page", text=f"# {HTML}\n\n{HOSTILE}\n\n|a|\n|-:|\n|1|"),
        tool("send_message", to="user", text=HOSTILE, why=HTML),
        tool("ask_human", question=HTML),
        run(HTML),
        say("w" * 3000),
    ]
    cast.on("lead", "", *steps)
    session = daemon.task(HTML)
    daemon.reaches(session, "AwaitingApproval")
    places = {
        f"sessions/{session}": ".todos",
        "inbox": ".exact",
        "memories": ".records",
        "wiki/page": ".prose",
    }
    for address, place in places.items():
        go(page, address)
        expect(page.locator(place)).to_contain_text(HTML)
        expect(page).to_have_title("(2) Parley crew")
        expect(page.locator("main :is(img, script), a[href^=javascript]")).to_have_count(0)
        sideways = "all => all.some(it => it.scrollWidth > it.clientWidth)"
        assert not page.locator("html, .page, .transcript").evaluate_all(sideways)
    expect(page.get_by_role("link", name="web")).to_have_attribute("rel", "noopener noreferrer")


def test_only_a_deliberate_click_approves_the_action_that_is_shown(page, daemon, cast, project):
    sly = "echo b >> ran #\u202e\x1b[2K\r\u200b\U000e0041\xa0."
    cast.on("lead", "Approved", run("echo c >> ran"))
    cast.on("lead", "Ship", run("echo a >> ran"), run(sly), run("echo c >> ran"), gate("asked"))
    session = daemon.task("Ship")
    cast.reaches("asked")
    go(page, "inbox")
    shown = "echo b >> ran #U+202EU+001B[2KU+000DU+200BU+E0041U+00A0."
    expect(page.locator(".exact")).to_have_text(["echo a >> ran", shown, "echo c >> ran"])

    page.get_by_role("button", name="Approve…").last.press("Enter")
    dialog = page.get_by_role("dialog")
    for key in ("Enter", "Space", "Control+Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    dialog.get_by_role("button", name="Approve once").dispatch_event("click", {"detail": 2})
    daemon.Decide(ask=daemon.asked().id, allow=False)  # the list moves up behind the dialog
    expect(page).to_have_title("(2) Parley crew")
    expect(dialog.locator(".exact")).to_have_text("echo c >> ran")
    press(dialog, "Approve once")
    expect(page.locator(".exact")).to_have_text([shown])
    press(page, "Deny…")
    dialog.get_by_role("textbox").fill("Too sly.")
    press(dialog, "Deny")
    expect(page).to_have_title("Parley crew")

    cast.open("asked")
    assert "Too sly." in daemon.messages(session)[-1][2]
    daemon.reaches(session, "Dormant")
    assert (project / "ran").read_text().split() == ["c"]


def test_the_console_spells_out_the_same_characters_as_every_surface(page):
    marked = page.evaluate("""async () => {
        const { HIDDEN_CHARACTER } = await import("./hidden.js");
        const letters = Array.from(Array(0x110000).keys(), code => String.fromCodePoint(code));
        return letters.map(letter => +HIDDEN_CHARACTER.test(letter)).join("");
    }""")
    codes = [*range(0x20000), *range(0xE0000, 0xE0200), 0x10FFFF]
    spelled = [code for code in codes if display.reveal_hidden(chr(code)) != chr(code)]
    assert 0x3164 in spelled
    assert [code for code in codes if marked[code] == "1"] == spelled


def test_any_number_of_texts_is_rendered(page):
    script = """async () => {
        const { renderMarkdown } = await import("./markdown.js");
        return (await renderMarkdown(Array(1001).fill("a"))).length;
    }"""
    assert page.evaluate(script) == 1001


def test_an_answer_is_kept_even_if_its_question_is_settled_elsewhere(page, daemon, cast):
    cast.on("lead", "Begin", *(tool("ask_human", question=q) for q in ("Which?", "When?")))
    session = daemon.task("Begin")
    go(page, "inbox")
    which, when = (page.locator(".ask", has_text=q) for q in ("Which?", "When?"))
    box(which, "Answer").fill("The blue")
    box(when, "Answer").fill("Today")
    daemon.Answer(ask=daemon.asked().id, text="Red")
    expect(which.get_by_text("settled elsewhere")).to_be_visible()
    expect(box(which, "Answer")).to_have_value("The blue")
    expect(box(when, "Answer")).to_be_focused()
    page.keyboard.press("Control+Enter")
    press(which, "Discard")
    expect(page.locator(".ask:visible")).to_have_count(0)
    assert daemon.messages(session)[-1][2].endswith("Answer: Today")


def test_a_big_crew_is_paged_and_updates_disturb_nothing(page, daemon, project):
    session = seed(project, [f"Job {number}." for number in range(1000)], entries=4999)
    go(page, f"sessions/{session}")
    entries, scroller = page.locator(".entry"), page.locator(".transcript")
    expect(entries.last.get_by_role("heading")).to_have_text("Goal")
    expect(entries.last).to_contain_text("brief that replaces entries 1 to 9")
    expect(entries.last).to_be_in_viewport()
    expect(titles(page)).to_have_count(100)
    press(page, "Show older")
    expect(titles(page)).to_have_count(200)
    page.keyboard.press("/")
    page.keyboard.type("job 123.")
    expect(titles(page)).to_have_text(["Job 123."])

    press(page, "Show earlier (4,800)")
    expect(entries).to_have_count(1200)
    expect(page.get_by_text("Entry 4801")).to_be_in_viewport()
    box(page, "Message").fill("Half a thou")
    page.get_by_text("Entry 4801").select_text()
    top = scroller.evaluate("it => it.scrollTop")
    daemon.Send(session=session, text="Meanwhile")
    expect(page.locator(".message")).to_contain_text("Meanwhile")
    assert page.evaluate("String(getSelection()).trim()") == "Entry 4801"
    assert scroller.evaluate("it => it.scrollTop") == top

    titles(page).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Job 123.")
    page.go_back()
    expect(box(page, "Message")).to_have_value("Half a thou")
    expect(scroller).to_have_js_property("scrollTop", top)
    press(page, "Send")
    expect(page.locator(".message").last).to_contain_text("Half a thou")
    expect(box(page, "Message")).to_have_value("")
    expect(entries.last).to_be_in_viewport()


def test_it_says_when_the_daemon_is_away_and_comes_back_with_a_new_token(page, daemon):
    banner = page.locator(".banner")
    box(page, "Task").fill("Not sent yet")
    daemon.kill()
    expect(banner).to_contain_text("not answering")
    set_config(crew={"channels": {"pigeon": {"folder": str(daemon.project), "allow": [1]}}})
    daemon.start(urlsplit(daemon.url).port)
    expect(banner).to_contain_text("parley crew console")

    page.context.new_page().goto(daemon.console)
    expect(banner).to_have_text(re.compile("^Channel pigeon: .*pigeon"))
    set_config(crew={"daily": {"turns": 1}})
    daemon.task("Afterwards")
    expect(titles(page)).to_have_text(["Afterwards"])
    expect(banner).to_contain_text("daily cap on turns")
    expect(box(page, "Task")).to_have_value("Not sent yet")


@contextmanager
def another_server(port):
    """A program that answers everything with `{}`. Yields the requests that it has been sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            received.append(f"{self.path}\n{self.headers}{body}")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield received
        finally:
            server.shutdown()


def test_a_program_that_takes_the_port_gets_neither_the_token_nor_a_task(page, daemon, project):
    port, old_token = urlsplit(daemon.url).port, daemon.token
    expect(box(page, "Persona")).to_have_value("lead")
    box(page, "Task").fill("Private words")
    box(page, "Folder").fill(str(project))
    daemon.kill()
    expect(page.locator(".banner")).to_contain_text("not answering")
    with another_server(port) as received:
        expect(page.locator(".banner")).to_contain_text("parley crew console")
        press(page, "Start")
        expect(page.locator("form").get_by_role("alert")).to_contain_text("Start it again")
    assert {request.partition("\n")[0] for request in received} == {"/proof"}
    assert old_token not in str(received)
    assert "Private words" not in str(received)

    daemon.start(port)
    page.goto(daemon.console)
    press(page, "Start")
    expect(page.get_by_role("heading")).to_have_text("Private words")


def test_a_persona_is_drafted_saved_changed_and_removed(page, cast):
    texts = "<description>Docs</description><soul>Calm</soul><instructions>Cut</instructions>"
    go(page, "personas")
    box(page, "Name").fill("lead")
    box(page, "Soul").fill("Mine")
    press(page, "Save")
    expect(page.get_by_text("already a persona called lead")).to_be_visible()
    box(page, "Name").fill("editor")
    cast.on(".*", "Revise the persona", say(texts))
    page.get_by_label("Tell the assistant").fill("Edits docs")
    press(page, "Draft")
    expect(box(page, "Soul")).to_have_value("Calm")
    press(page, "Undo draft")
    expect(box(page, "Soul")).to_have_value("Mine")
    press(page, "Save")

    expect(page.get_by_role("heading")).to_have_text("editor")
    expect(box(page, "Soul")).to_have_value("Mine")
    box(page, "Access").select_option("edit")
    box(page, "Denied skills").fill("wiki, sp*")
    box(page, "Soul").fill("Mine too")
    personas.save(personas.Persona(name="editor", soul="From an editor", instructions="Theirs"))
    press(page, "Save")
    expect(page.get_by_text("changed since you began")).to_be_visible()
    assert personas.load("editor").soul == "From an editor"
    press(page, "Save")
    expect(page.locator(".rows [aria-current]")).to_contain_text("editoredit")
    saved = personas.load("editor")
    assert (saved.soul, saved.access, saved.deny) == ("Mine too", "edit", ["wiki", "sp*"])
    assert saved.instructions == "Theirs"
    agree(page, "Remove")
    expect(titles(page).filter(has_text="editor")).to_have_count(0)
    go(page, "personas/lead")
    expect(page.locator(".heading")).to_have_text("leadBuilt in")


def test_a_mission_is_added_edited_paused_run_and_removed(page, daemon, project):
    go(page, "missions")
    expect(box(page, "Persona")).to_have_value("lead")
    typed = {"Name": "an audit", "Prompt": "Look", "Schedule": "often", "Folder": str(project)}
    for label, text in typed.items():
        box(page, label).fill(text)
    press(page, "Save")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("use up to 64 letters")
    box(page, "Name").fill("audit")
    press(page, "Save")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("often")
    box(page, "Schedule").fill("0 0 29 2 *")
    press(page, "Save")
    expect(page.locator(".rows")).to_contain_text("Next: Feb 29")

    expect(page.get_by_role("heading")).to_have_text("audit")
    box(page, "Prompt").fill("Look again")
    press(page, "Pause")
    expect(page.locator(".rows")).to_contain_text("Paused")
    press(page, "Resume")
    expect(page.locator(".rows")).to_contain_text("Next")
    press(page, "Save")
    wait_until(lambda: daemon.ListMissions().missions[0].prompt == "Look again")
    press(page, "Run now")
    page.get_by_role("link", name="Last:").click()
    expect(page.locator(".message")).to_contain_text("Look again")
    page.go_back()
    agree(page, "Remove")
    expect(titles(page)).to_have_count(0)


def test_a_missions_next_run_names_the_browsers_zone(browser, daemon, project):
    fields = {"name": "audit", "prompt": "Look", "cron": "0 9 29 2 *", "folder": str(project)}
    daemon.SaveMission(**fields, timezone="Europe/Paris")
    with browser.new_context(locale="en-US", timezone_id="America/New_York") as context:
        page = context.new_page()
        page.goto(daemon.console)
        go(page, "missions/audit")
        next_run = re.compile(r"Next: Feb 29, \d{4}, 3:00\sAM EST")
        expect(page.locator(".rows .state")).to_have_text(next_run)
        expect(page.locator(".detail .state")).to_have_text(next_run)
        expect(box(page, "Time zone")).to_have_value("Europe/Paris")


def test_the_wiki_is_searched_and_edited_and_a_conflict_loses_no_text(page, daemon):
    first = daemon.WritePage(name="ops/d\u00e9p 100%", text="# Deploys\n\nNever on Fridays.\n")
    go(page, "wiki")
    box(page, "Name").fill("home")
    box(page, "Text").fill("# Home\n\nSee [shipping](<ops/d\u00e9p 100%25.md>).")
    press(page, "Save")
    page.get_by_role("link", name="shipping", exact=True).click()
    expect(page.locator(".prose p")).to_have_text("Never on Fridays.")
    box(page, "Search").fill("fridays")
    expect(titles(page)).to_have_text(["Deploys"])

    press(page, "Edit")
    box(page, "Text").fill(mine := "# Deploys\n\nNever on Mondays.\n")
    daemon.WritePage(name=first.name, text="# Deploys\n\nAny day.\n", base=first.revision)
    press(page, "Save")
    expect(page.locator("form pre")).to_contain_text("Any day.")
    expect(box(page, "Text")).to_have_value(mine)
    assert "Any day." in daemon.ReadPage(name=first.name).text
    press(page, "Replace it with my text")
    expect(page.locator(".prose p")).to_have_text("Never on Mondays.")
    press(page, "History")
    expect(box(page, "History").get_by_role("listitem")).to_have_count(3)
    press(page, first.revision[:7])
    press(page.get_by_role("dialog"), "Edit from this text")
    press(page, "Save")
    expect(page.locator(".prose p")).to_have_text("Never on Fridays.")
    agree(page, "Remove")
    assert [each.name for each in daemon.ListPages().pages] == ["home"]


def test_a_memory_is_forgotten(page, daemon, cast):
    cast.on("lead", "Learn", *(tool("remember", fact=fact) for fact in ("Tabs.", "Spaces.")))
    daemon.task("Learn")
    go(page, "memories")
    expect(page.locator(".records .text")).to_have_count(2)
    box(page, "Filter").fill("tabs")
    agree(page, "Forget")
    assert [memory.text for memory in daemon.ListMemories().memories] == ["Spaces."]


def test_a_turns_diff_is_shown_as_text_and_undone(page, daemon, cast, project):
    before = (project / "ledger.py").read_text()
    steps = read("ledger.py"), write("ledger.py", f"{HTML}\n{before}"), write("new.py", "a = 1\n")
    cast.on("builder", "Go", *steps, say("Done."))
    go(page, f"sessions/{daemon.reaches(daemon.task('Go', 'builder'), 'Dormant').session.id}")
    page.get_by_text("Turn 1 changed 2 files").click()
    expect(page.locator(".diff .added")).to_have_text([f"+{HTML}", "+a = 1"])
    press(page, "Undo…")
    press(page.get_by_role("dialog"), "Undo")
    expect(page.get_by_text("Turn 1 changed 2 files (undone)")).to_be_visible()
    assert ((project / "ledger.py").read_text(), (project / "new.py").exists()) == (before, False)


def test_the_users_words_are_shown_as_typed(page, daemon, cast):
    typed = "Fix pkg/__init__.py, then rm *.tmp and *.log\n\n# 1. a\\_b &amp; `c`"
    cast.on("lead", "Fix", run("rm *.tmp"), say("**Asked**"))
    session = daemon.task(typed)
    daemon.reaches(session, "AwaitingApproval")
    daemon.Decide(ask=daemon.asked().id, allow=False, reason="Not __all__")
    go(page, f"sessions/{session}")
    expect(page.locator(".reply strong").first).to_have_text("Asked")
    assert page.locator(".message .text").first.inner_text() == typed
    expect(page.locator(".message").last).to_contain_text("Not __all__")
    assert f"```\n{typed}\n```" in display.transcript_report(daemon.Show(session=session))


def test_saving_a_mission_undoes_nothing_that_was_done_elsewhere(page, daemon, project):
    fields = {"name": "audit", "prompt": "Look", "cron": "0 0 29 2 *", "folder": str(project)}
    base = daemon.SaveMission(**fields).model_dump()
    go(page, "missions/audit")
    expect(box(page, "Prompt")).to_have_value("Look")
    box(page, "Prompt").fill("Mine")
    daemon.SaveMission(**fields | {"prompt": "Theirs", "persona": "perf"}, base=base)
    press(page, "Save")
    expect(page.get_by_text("changed since you began")).to_be_visible()
    expect(box(page, "Persona")).to_have_value("perf")
    daemon.SaveMission(**fields | {"cron": "0 0 1 1 *"}, base=base)
    press(page, "Save")
    expect(box(page, "Schedule")).to_have_value("0 0 1 1 *")
    (saved,) = daemon.ListMissions().missions
    assert (saved.prompt, saved.persona) == ("Mine", "perf")

    box(page, "Prompt").fill("Late")
    daemon.RemoveMission(name="audit")
    press(page, "Save")
    expect(page.get_by_text("has been removed")).to_be_visible()
    expect(box(page, "Prompt")).to_have_value("Late")
    assert daemon.ListMissions().missions == []


def test_a_persona_is_checked_and_then_offered_in_forms_that_are_open(page):
    for section, label in (("sessions", "Task"), ("missions", "Prompt")):
        go(page, section)
        box(page, label).fill("Half")
        box(page, "Persona").select_option("perf")
    go(page, "personas")
    box(page, "Name").fill("dba")
    box(page, "Denied skills").fill("wiki memory")
    press(page, "Save")
    expect(problem := page.get_by_text("No skill matches 'wiki memory'")).to_be_visible()
    box(page, "Denied skills").fill("wiki, memory")
    expect(problem).to_have_count(0)
    press(page, "Save")
    expect(page.get_by_role("heading")).to_have_text("dba")
    for section, label in (("sessions", "Task"), ("missions", "Prompt")):
        go(page, section)
        expect(box(page, label)).to_have_value("Half")
        expect(box(page, "Persona")).to_contain_text("dba")
        expect(box(page, "Persona")).to_have_value("perf")


def test_an_approval_fits_a_phone_and_its_link_opens_in_a_new_tab(page, daemon, cast):
    cast.on("lead", "Ship", run("make release"), say("The tests pass, so I will release it."))
    daemon.reaches(daemon.task("Ship the new ledger to production"), "AwaitingApproval")
    link = page.locator(".rows a").evaluate("it => it.href")
    tab = page.context.new_page()
    tab.set_viewport_size({"width": 390, "height": 844})
    tab.goto(link)
    expect(tab.get_by_role("button", name="Deny…")).to_be_in_viewport(ratio=1)
    assert tab.locator(".transcript").bounding_box()["width"] == 390
    press(tab, "Deny…")
    expect(tab.get_by_role("button", name="Deny", exact=True)).to_be_in_viewport(ratio=1)
    press(tab, "Cancel")
    for section in ("missions", "personas", "wiki"):
        go(tab, section)
        expect(tab.get_by_role("button", name="Save")).to_be_in_viewport(ratio=1)
        assert tab.locator(".page").evaluate("it => it.scrollWidth") == 390


def test_a_parent_that_is_done_can_stop_its_working_child(page, daemon, cast):
    cast.on("lead", "Share", todos("Share."), tool("delegate", expert="perf", task="Measure"))
    cast.on("perf", "Again", gate("again"))
    parent = daemon.task("Share")
    daemon.reaches(parent, "Done")
    daemon.Send(session=daemon.ListSessions().sessions[1].id, text="Again")
    cast.reaches("again")
    go(page, f"sessions/{parent}")
    expect(page.locator(".rows .state")).to_have_text(["Done", "Running"])
    agree(page, "Stop")
    expect(page.locator(".rows .state")).to_have_text(["Done", "Stopped"])
    agree(page, "Delete")


def lose(route):
    route.fetch()
    route.abort()


def test_a_message_whose_reply_was_lost_counts_once(page, daemon):
    session = daemon.task("Begin")
    go(page, f"sessions/{session}")
    for typed in (["Pay"], ["Yes", "Yes"]):
        page.route("**/api/Send", lose, times=1)
        box(page, "Message").fill(typed[0])
        press(page, "Send")
        expect(page.get_by_text("it may have arrived")).to_be_visible()
        for again in typed[1:]:
            box(page, "Message").clear()
            box(page, "Message").fill(again)
        press(page, "Send")
        expect(box(page, "Message")).to_have_value("")
    assert [text for *_, text in daemon.messages(session)] == ["Begin", "Pay", "Yes", "Yes"]


def test_no_save_revives_a_removed_persona(page):
    personas.save(personas.Persona(name="dba", soul="Calm"))
    page.reload()
    go(page, "personas/dba")
    expect(box(page, "Soul")).to_have_value("Calm")
    box(page, "Soul").fill("Late")
    personas.remove("dba")
    for _ in range(2):
        with page.expect_response("**/api/SavePersona") as reply:
            press(page, "Save")
        assert reply.value.status == 409
        expect(page.get_by_text("has been removed")).not_to_contain_text("Save again")
    expect(box(page, "Soul")).to_have_value("Late")
    assert personas.origin("dba") is None


def test_the_token_goes_with_the_last_tab(page, daemon):
    expect(box(page, "Persona")).to_have_value("lead")
    assert daemon.token not in str(page.context.storage_state())
    page.close()
    tab = page.context.new_page()
    tab.goto(daemon.url)
    expect(tab.locator(".banner")).to_contain_text("no valid token")


def test_a_task_whose_reply_was_lost_starts_once(page, daemon, project):
    expect(box(page, "Persona")).to_have_value("lead")
    box(page, "Task").fill("Pay")
    box(page, "Folder").fill(str(project))
    page.route("**/api/Start", lose, times=1)
    press(page, "Start")
    expect(page.get_by_text("it may have started")).to_be_visible()
    press(page, "Start")
    expect(page.get_by_role("heading")).to_have_text("Pay")
    (session,) = daemon.ListSessions().sessions
    assert daemon.messages(session.id) == [("user", "task", "Pay")]


def test_the_wikis_hint_links_from_a_nested_page_and_an_error_goes_with_its_cause(page, daemon):
    daemon.WritePage(name="ops/deploys", text="Never on Fridays.")
    go(page, "wiki")
    hint = page.get_by_text("links to the page").inner_text()
    box(page, "Name").fill("team/notes")
    box(page, "Text").fill(hint)
    page.route("**/api/WritePage", lambda route: route.abort(), times=1)
    press(page, "Save")
    expect(problem := page.locator("form").get_by_text("not answering")).to_be_visible()
    daemon.WritePage(name="other", text="The crew answers again.")
    expect(problem).to_have_count(0)
    press(page, "Save")
    page.locator(".prose").get_by_role("link", name="Deploys").click()
    expect(page.locator(".prose")).to_have_text("Never on Fridays.")
