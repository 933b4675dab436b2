"""The page, in headless Chromium."""

import json
import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from gencner.store.store import Store
from support.serving import eventually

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
    text = 'It\'s $(echo x) `echo y` \\n "$HOME" !\nAda left.'
    extract(page, text)
    page.get_by_role("button", name="Copy as curl").click()
    command = eventually(lambda: page.evaluate("navigator.clipboard.readText()"))
    assert "sesame" not in command
    environment = os.environ | {"GENCNER_API_KEY": "sesame", "no_proxy": "*"}
    printed = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, check=True).stdout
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


def test_a_phone_does_not_scroll_sideways(serve, visit):
    page = visit(serve(mode="fast"), viewport={"width": 340, "height": 700})
    extract(page, f"Mira Olsen joined Harbour Bank. {'x' * 300}")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    expect(page.get_by_label("cascade")).to_be_disabled()
