"""plan.html in a real Chromium. With SCREENSHOTS set to a folder, pictures of each page go there."""

import json
import os
import shutil
from contextlib import contextmanager

import jsonschema
import pytest
from playwright.sync_api import expect, sync_playwright
from support import pages
from support.cluster import ROOT

from plugins.module_utils._model.packing import packed_text, unpacked_text
from plugins.plugin_utils.reports import write_reports

HOSTILE = [
    "</td></script><script>window.hit=1</script><img src=//example.invalid/x onerror='window.hit=1'>",
    "\"'><svg onload=window.hit=1> &amp; {{ 7*7 }} {% raw %} <!-- </style>",
    "\N{RIGHT-TO-LEFT OVERRIDE}evil" + "w" * 300,
]
# For each element with text of its own: the ratio of the luminances of that text and of what lies behind it.
CONTRASTS = """() => [...document.querySelectorAll("main *, header *")]
  .filter((one) => [...one.childNodes].some((node) => node.nodeType == 3 && node.data.trim()))
  .map((one) => {
    let back = one;
    while (getComputedStyle(back).backgroundColor.endsWith(", 0)") && back != document.body) back = back.parentElement;
    const lights = [getComputedStyle(one).color, getComputedStyle(back).backgroundColor].map((color) =>
      color.match(/\\d+/g).slice(0, 3).reduce((sum, part, n) =>
        sum + [0.2126, 0.7152, 0.0722][n] * ((part / 255 + 0.055) / 1.055) ** 2.4, 0.05));
    return Math.max(...lights) / Math.min(...lights);
  })"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "Install Chromium, as `make chromium` does."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Each page must load nothing, log nothing, and need no scrolling to the side."""

    @contextmanager
    def page_of(result, name, width=1100, **options):
        write_reports(str(tmp_path), result, {}, preview=True)
        page, events = browser.new_page(viewport={"width": width, "height": 900}, **options), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error.message))
        page.goto((tmp_path / "plan.html").as_uri())
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}.png", full_page=True)
        assert page.locator("html").bounding_box()["width"] == page.evaluate("document.body.parentNode.scrollWidth")
        yield page
        assert events == [page.url]
        page.close()

    return page_of


def shown(page, selector):
    """Playwright's own `:visible` takes a minute for the largest page."""
    visible = "[...document.querySelectorAll(all)].filter((one) => one.checkVisibility())"
    return page.evaluate(f"(all) => {visible}.map((one) => one.innerText)", selector)


def search(page, word):
    page.fill("#search input", word)
    page.wait_for_selector("output:not(:empty)")
    return shown(page, "[data-row]")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_plan_with_everything_reads_in_both_schemes_without_javascript(opened, tmp_path, scheme):
    with opened(pages.small(), scheme, color_scheme=scheme, java_script_enabled=False) as page:
        assert page.locator("h2").all_inner_texts() == [
            *("Risks", "Changes", "Fairshare", "Past jobs under this policy", "What people used of each changed limit"),
            *("Allocations", "The next two weeks"),
        ]
        assert "would have been refused" in page.locator("#risks").inner_text()
        assert "This is no scheduler" in page.locator("#replay").inner_text()
        assert "shares 1 → 10" in page.locator("#fairshare").inner_text()
        assert "over: " in page.locator("#limits").inner_text()
        assert not page.locator("#search").is_visible()
        assert min(page.evaluate(CONTRASTS)) >= 4.5
        assert (page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)") == (
            scheme == "light"
        )
    schema = json.loads((ROOT / "docs/schemas/plan.schema.json").read_text())
    jsonschema.validate(json.loads((tmp_path / "plan.json").read_text()), schema)


def test_search_print_and_a_telephone(opened):
    with opened(pages.small(), "narrow", width=400, color_scheme="dark") as page:
        everything = page.locator("[data-row]:visible").count()
        rows = search(page, "Carol")
        assert len(rows) >= 4
        assert [row for row in rows if "carol" not in row or "alice" in row] == []
        page.get_by_label("Find a person").fill("")
        expect(page.locator("[data-row]:visible")).to_have_count(everything)
        page.emulate_media(media="print")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        assert not page.locator("#search").is_visible()
        folder = os.environ.get("SCREENSHOTS")
        assert page.pdf(path=folder and f"{folder}/print.pdf").count(b"/Type /Page\n") <= 3


def test_an_empty_plan_and_an_invalid_one(opened):
    with opened(pages.EMPTY, "empty") as page:
        assert page.locator("h2").all_inner_texts() == ["Risks"]
        assert "no changes. No risk is seen." in page.locator(".verdict").inner_text()
    with opened({"failed": True, "errors": ["all.yml:3: slurm_policy_qos.long: unknown field"]}, "invalid") as page:
        assert "The policy has errors" in page.locator(".verdict").inner_text()
        assert "all.yml:3" in page.locator("#risks").inner_text()


def test_names_and_reasons_stay_text(opened):
    def hostile(text):
        for number, name in enumerate(
            ("alice", "physics", "bob", "normal", "a deadline", "phoebe", "chem27", "RT-100")
        ):
            text = text.replace(name, json.dumps(f"{HOSTILE[number % 3]}{number}")[1:-1])
        return text

    result = pages.small()
    packed = {
        name: packed_text(hostile(unpacked_text(result.pop(name)))) for name in ("packed_forecast", "packed_replay")
    }
    result = {**json.loads(hostile(json.dumps(result))), **packed, "notices": HOSTILE, "files": HOSTILE}
    with opened(result, "hostile") as page:
        assert page.evaluate("[window.hit, document.images.length, document.scripts.length]") == [None, 0, 1]
        assert "\\u202eevil" in page.title()
        assert HOSTILE[2][0] not in page.content()
        for section in ("risks", "changes", "fairshare", "replay", "limits", "allocations"):
            assert HOSTILE[0] in page.locator(f"#{section}").inner_text()
        assert HOSTILE[1] in page.locator("#upcoming").inner_text()
        assert search(page, "onerror")


def test_20000_associations(opened, tmp_path):
    with opened(pages.large(), "large") as page:
        assert page.locator("body").bounding_box()["height"] < 10_000
        rows = search(page, "u19998")
        assert [row for row in rows if "u19998" not in row] == []
        assert len(shown(page, "#changes [data-row]")) == 2
        assert shown(page, ".account > summary b") == ["a19980"]
    assert (tmp_path / "plan.html").stat().st_size < 15 * 2**20
