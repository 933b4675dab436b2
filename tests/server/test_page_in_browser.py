"""The page, in headless Chromium."""

import json
import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from gencner.store.manifest import Rules, Task
from gencner.store.store import Store
from gencner.system.disk import write_atomically
from support.serving import eventually

pytestmark = pytest.mark.browser

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    executable = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not executable:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a server's page. Afterwards, checks that no script failed and nothing came from elsewhere."""
    contexts, faults = [], []

    def open_page(server, **options):
        contexts.append(browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto(server.url)
        expect(page.locator("#summary")).to_contain_text("found")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def extract(page, text):
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Extract").click()
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")


def test_entities_are_highlighted_and_listed_with_their_source(server, visit):
    page = visit(server)
    extract(page, "Ravi flew to Oslo.")
    expect(page.locator("mark")).to_have_text(["Ravi", "Oslo"])
    expect(page.locator("#entities tbody tr").first.locator("td")).to_have_text(
        ["Ravi", "person", "0–4", "1.00", "filter"]
    )
    expect(page.locator("#entities .source")).to_have_text(["filter", "generator"])
    expect(page.locator("#tasks .name")).to_have_text(["people", "places"])

    page.get_by_label("fast").check()
    expect(page.locator("#entities .source")).to_have_text(["filter", "filter"])
    page.get_by_label("person").uncheck()
    expect(page.locator("mark")).to_have_text(["Oslo"])
    page.get_by_label("Threshold").fill("1")
    expect(page.locator("mark")).to_have_count(0)


def test_markup_stays_text_and_emoji_do_not_shift_highlights(server, visit):
    page = visit(server)
    text = "👩‍🔬🇳🇴 <img src=x onerror=alert(1)> <b>Ada</b> &amp; 𝔘\n\n😀 Noor Haddad</mark>"
    extract(page, text)
    assert page.locator("mark").all_text_contents() == ["Ada", "Noor Haddad"]
    assert page.locator("#highlighted").text_content() == text
    expect(page.locator("main img, main b")).to_have_count(0)


def test_nested_and_crossing_entities_are_all_drawn(server, visit):
    page = visit(server)
    page.get_by_label("Keep nested").check()
    extract(page, "Ines joined Calder Labs.")
    expect(page.locator("mark[data-label=organization] > mark[data-label=location]")).to_have_text("Calder")

    crossing = page.evaluate("""async () => {
        const { highlight } = await import("./static/highlight.js");
        const entity = (start, end, label) => ({ start, end, label, score: 1 });
        const nodes = highlight("abcdefg", [entity(0, 4, "x"), entity(2, 6, "y")]);
        const marks = [...nodes.querySelectorAll("mark")];
        return [nodes.textContent, ...marks.map((mark) => mark.dataset.label + mark.textContent)];
    }""")
    assert crossing == ["abcdefg", "xabcd", "ycd", "yef"]


def test_the_copied_command_runs_with_a_key(serve, visit):
    page = visit(serve(api_key="sesame"), http_credentials={"username": "", "password": "sesame"})
    text = 'It\'s $(echo x) `echo y` \\n "$HOME" !\nJSON\n\x1b\u202e\x9b Ada left.' + " " * 200_000
    extract(page, text)
    page.get_by_role("button", name="Copy as curl").click()
    command = eventually(lambda: page.evaluate("navigator.clipboard.readText()"))
    assert "sesame" not in command and command.replace("\n", "").isprintable()
    environment = os.environ | {"GENCNER_API_KEY": "sesame", "no_proxy": "*"}
    printed = subprocess.check_output(["sh"], input=command.encode(), env=environment)
    (entity,) = json.loads(printed)["results"][0]["entities"]
    assert entity["start"] == text.index("Ada")


def test_the_page_follows_the_store_and_shows_errors(server, visit, store_copy, engine):
    page = visit(server)
    engine.down = True
    extract(page, "Ravi flew to Oslo.")
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    engine.down = False
    Store.open(store_copy).forget("places")
    expect(page.locator(".chip")).to_have_text(["person"])
    expect(page.locator("mark")).to_have_text(["Ravi"])
    expect(page.get_by_role("alert")).to_be_hidden()


def boxes(page, selector):
    """Left, top, right and bottom of each, on the page as a whole."""
    return page.locator(selector).evaluate_all("""nodes => nodes.map((node) => {
        const { left, top, right, bottom } = node.getBoundingClientRect();
        return [left, top + scrollY, right, bottom + scrollY].map(Math.round);
    })""")


CONTROLS = "textarea, button, label, input"


@pytest.mark.parametrize("width", [1280, 320])
def test_a_result_moves_no_control(server, visit, width):
    page = visit(server, viewport={"width": width, "height": 700})
    extract(page, "Nothing.")
    before = boxes(page, CONTROLS)
    extract(page, "Ravi flew to Oslo.\n" * 40)
    assert boxes(page, CONTROLS) == before


def test_a_small_phone_cuts_nothing_off(serve, visit):
    page = visit(serve(mode="fast"), viewport={"width": 320, "height": 700})
    extract(page, f"Mira Olsen joined Harbour Bank. {'x' * 300}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    for card in ("#request", "#result", "#store"):
        ((left, _, right, _),) = boxes(page, card)
        inside = boxes(page, f"{card} :is({CONTROLS}, table)")
        assert all(left + 10 <= box[0] and box[2] <= right - 10 for box in inside)
    expect(page.get_by_label("cascade")).to_be_disabled()


def test_each_line_has_its_own_direction(server, visit):
    page = visit(server)
    extract(page, "שלום עולם\nRavi שלום Oslo.\nשלום Ada עולם Cork")
    ravi, oslo, ada, cork = (box[0] for box in boxes(page, "mark"))
    assert ravi < oslo and cork < ada


def test_an_edit_marks_the_result_as_old_and_survives_a_reload(server, visit):
    page = visit(server)
    extract(page, "Ravi flew to Oslo.")
    page.get_by_label("Text").fill("Ada left.")
    expect(page.locator("#summary")).to_contain_text("earlier text")
    expect(page.locator("#highlighted")).not_to_have_css("opacity", "1")
    page.reload()
    expect(page.get_by_label("Text")).to_have_value("Ada left.")
    expect(page.locator("mark")).to_have_text(["Ada"])
    expect(page.locator("#summary")).to_contain_text("1 found")


@pytest.fixture
def impatient(server, visit):
    """A page that polls ten times as often, and gives up on a silent server as much sooner."""
    script = """for (const [owner, name] of [[window, "setTimeout"], [AbortSignal, "timeout"]]) {
        const slow = owner[name].bind(owner);
        owner[name] = (...values) => slow(...values.map((value) => (value >= 3000 ? value / 10 : value)));
    }"""
    page = visit(server)
    page.add_init_script(script)
    page.reload()
    expect(page.locator("#summary")).to_contain_text("found")
    return page


@pytest.mark.parametrize(
    ("fault", "shown"), [(lambda route: route.abort(), "offline"), (lambda route: None, "not answering")]
)
def test_an_outage_is_shown_for_as_long_as_it_lasts(impatient, fault, shown):
    page = impatient
    page.route("**", fault)
    page.get_by_label("Text").fill("Ada left.")
    page.get_by_role("button", name="Extract").click()
    expect(page.locator("#health")).to_have_text(shown)
    expect(page.get_by_role("alert")).to_contain_text("answer")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("mark")).to_have_text(["Ada"])
    expect(page.locator("#health")).to_have_text("version 2")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_refused_key_is_named(server, impatient, monkeypatch):
    monkeypatch.setattr("gencner.server.gate.has_key", lambda *_: False)
    expect(impatient.locator("#health")).to_have_text("wrong key")
    expect(impatient.get_by_role("alert")).to_contain_text("API key")
    challenge = server.http.get("/v1/tasks", headers={"X-Requested-With": "fetch"}).headers[
        "WWW-Authenticate"
    ]
    assert challenge.startswith("Bearer")


def test_another_store_at_the_same_version_brings_its_own_labels(server, impatient, store_copy):
    manifest = Store.open(store_copy).manifest
    other = manifest.model_copy(update={"tasks": manifest.tasks[:1]})
    write_atomically(store_copy / "manifest.json", other.to_bytes())
    expect(impatient.locator(".chip")).to_have_text(["person"])


def test_names_are_found_beside_the_ticked_labels(with_foundation, server, visit):
    page = visit(server)
    page.get_by_label("Find by name").fill(" drug ,")
    extract(page, "Ada took aspirin.")
    expect(page.locator("mark")).to_have_text(["Ada", "aspirin"])
    for label in ("person", "location", "organization"):
        page.get_by_label(label).uncheck()
    expect(page.locator("mark")).to_have_text(["aspirin"])
    page.get_by_label("Find by name").fill("")
    extract(page, "Ada took aspirin.")
    expect(page.get_by_role("alert")).to_contain_text("at least one label")


def test_a_task_with_no_f1_says_so(serve, visit, store_copy):
    store = Store.open(store_copy)
    tickets = Task(name="tickets", labels=("ticket",), rules=Rules(patterns={"ticket": (r"INC-\d+",)}))
    store.commit(store.manifest.model_copy(update={"tasks": (*store.manifest.tasks, tickets)}))
    page = visit(serve())
    expect(page.locator("#tasks tbody tr").last.locator("td")).to_have_text(
        ["tickets", "ticket", "not measured"]
    )
    extract(page, "See INC-42.")
    expect(page.locator("#entities .source")).to_have_text(["pattern"])
