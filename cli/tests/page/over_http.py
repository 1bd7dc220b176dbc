"""`aggrow serve --http`: its JSON, its guards, and its page in Chromium."""

import base64
import contextlib
import json
import shutil
import ssl
import subprocess
import urllib.error
import urllib.parse
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=\"document.title='run'\">"
AWKWARD = "a-b|c:d;e,f\\!"
FACTS = [
    {"year": 2020, "top": "H", "label": "Health", "sub": "Clinics", "region": "North", "amount": 400},
    {"year": 2021, "top": "H", "label": "Health", "sub": "Clinics", "region": "South", "amount": 200},
    {"year": 2021, "top": "H", "label": "Health", "sub": "Research", "region": "North", "amount": 100},
    {"year": 2022, "top": "E", "label": "Schools", "sub": "Primary", "amount": 250},
    {"year": 2022, "top": AWKWARD, "label": MARKUP, "sub": MARKUP, "region": MARKUP, "amount": 150},
]
MODEL = {
    "cubes": [
        {
            "name": "spending",
            "fact": "entries",
            "dimensions": ["year", "area", "region"],
            "measures": [{"name": "amount", "aggregates": ["sum", "avg"]}],
        }
    ],
    "dimensions": [
        {"name": "year", "role": "time"},
        {"name": "area", "levels": [{"name": "top", "attributes": ["top", "label"]}, "sub"]},
        {"name": "region"},
    ],
}


def aggrow(*arguments, stdin=None):
    subprocess.run(["aggrow", *map(str, arguments)], input=stdin, text=True, check=True)


@contextlib.contextmanager
def serving(*arguments):
    command = ["aggrow", "serve", "--port", "0", "--http", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
        assert process.wait() == 0


def get(url, headers=None, context=None, **parameters):
    request = urllib.request.Request(f"{url}?{urllib.parse.urlencode(parameters)}", headers=headers or {})
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    try:
        response = opener.open(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        is_json = response.headers["content-type"] == "application/json"
        return response.status, json.load(response) if is_json else response.read().decode()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cube")
    (folder / "model.json").write_text(json.dumps(MODEL))
    database = folder / "root" / "budget"
    aggrow("import", "-", "--db", database, "--collection", "entries", stdin="\n".join(map(json.dumps, FACTS)))
    aggrow("cube", "build", folder / "model.json", "--db", database)
    return folder / "root"


@pytest.fixture(scope="module")
def site(root):
    with serving(root) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser, site):
    expect.set_options(timeout=60_000)
    page, faults, asked = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: asked.append(request.url))
    page.goto(site)
    yield page
    page.close()
    assert faults == []
    assert all(url.startswith((site, "data:")) for url in asked)


def test_the_json_of_a_cube(site):
    assert get(f"{site}/cubes") == (200, [{"name": "spending", "label": "spending", "db": "budget"}])
    cube = f"{site}/cube/spending"
    assert [level["key"] for level in get(f"{cube}/model")[1]["dimensions"][1]["levels"]] == ["area.top", "area.sub"]
    asked = {"cut": "area:H", "drilldown": "area", "aggregates": "amount_sum", "order": "amount_sum", "pagesize": 1}
    assert get(f"{cube}/aggregate", **asked, page=1)[1] == {
        "summary": {"amount_sum": 700},
        "cells": [{"area.top": "H", "area.label": "Health", "area.sub": "Clinics", "amount_sum": 600}],
        "total_cell_count": 2,
        "aggregates": ["amount_sum"],
        "cell": [{"dimension": "area", "hierarchy": "default", "invert": False, "type": "point", "path": ["H"]}],
        "levels": {"area": ["top", "sub"]},
    }
    assert get(f"{cube}/aggregate", cut="year:1999")[1]["summary"] == {"amount_sum": 0, "amount_avg": None}
    assert get(f"{cube}/members/year", cut="region:North")[1]["data"] == [{"year": 2020}, {"year": 2021}]
    assert get(f"{cube}/facts", cut="year:2021-|area:H")[1] == FACTS[1:3]


@pytest.mark.parametrize(
    ("path", "parameters", "status", "message"),
    [
        ("other/model", {}, 404, "no cube 'other'"),
        ("spending/aggregate", {"cut": "place:1"}, 400, "no dimension 'place'"),
        ("spending/aggregate", {"cuts": "year:2020"}, 400, "unknown parameter 'cuts'"),
        ("spending/facts", {"pagesize": 10**6}, 400, "at most"),
        ("spending/facts", {"page": -1}, 400, "whole number"),
        ("spending/model", {"db": "../budget"}, 400, "name of a database"),
    ],
)
def test_a_bad_request_says_what_is_wrong(site, path, parameters, status, message):
    answer = get(f"{site}/cube/{path}", **parameters)
    assert answer[0] == status and message in answer[1]["message"]


def test_only_a_name_of_this_machine_is_answered(site):
    for host, status in [("localhost:1", 200), ("[::1]", 200), ("example.com", 403), ("localhost.example.com", 403)]:
        assert [get(site + path, {"Host": host})[0] for path in ["/", "/cubes"]] == [status, status]


def test_users_and_tls_apply_to_http_too(root, tmp_path):
    users, certificate, key = (tmp_path / name for name in ["users.json", "certificate.pem", "key.pem"])
    aggrow("user", "add", "ann", "--role", "read", "--users", users, stdin="right: horse")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.create_default_context(cafile=certificate)
    with serving("--users", users, "--tls-cert", certificate, "--tls-key", key, root) as site:
        assert site.startswith("https:") and get(f"{site}/cubes", context=context)[0] == 401
        for credentials, status in [(b"ann:wrong", 401), (b"bob:right: horse", 401), (b"ann:right: horse", 200)]:
            headers = {"Authorization": "Basic " + base64.b64encode(credentials).decode()}
            assert get(f"{site}/cubes", headers, context)[0] == status


def test_a_click_drills_down_and_the_address_keeps_the_view(page):
    tiles, crumbs = page.locator(".tile b"), page.locator("#trail button")
    expect(tiles).to_have_text(["Health", "Schools", MARKUP])
    areas = page.locator(".tile").evaluate_all("tiles => tiles.map(tile => tile.offsetWidth * tile.offsetHeight)")
    assert [area / sum(areas) for area in areas] == pytest.approx([700 / 1100, 250 / 1100, 150 / 1100], abs=0.01)

    tiles.first.click()
    expect(tiles).to_have_text(["Clinics", "Research"])
    tiles.first.click()
    expect(tiles).to_have_text(["North", "South"])
    page.reload()
    expect(crumbs).to_have_text(["All", "Health", "Clinics"])
    expect(page.locator("#totals strong")).to_have_text(["600", "300"])
    page.go_back()
    expect(tiles).to_have_text(["Clinics", "Research"])
    crumbs.first.click()
    expect(tiles).to_have_text(["Health", "Schools", MARKUP])


def test_filters_measures_and_views(page):
    total = page.locator("#totals strong").first
    page.get_by_label("year: First").select_option("2021")
    expect(total).to_have_text("700")
    page.get_by_label("North").check()
    expect(total).to_have_text("100")
    page.get_by_label("(none)").check()
    expect(total).to_have_text("350")
    page.reload()
    expect(page.locator("#chips button")).to_have_text(["year: 2021 – …", "region: (none), North"])
    expect(page.get_by_label("North")).to_be_checked()

    page.locator("#chips button").last.click()
    expect(total).to_have_text("700")
    page.get_by_role("button", name="amount (avg)").click()
    expect(page.locator(".bar span")).to_have_text(["250", "150", "150"])
    page.get_by_role("button", name="Facts").click()
    expect(page.locator(".facts tbody tr")).to_have_count(4)


def test_labels_stay_text_and_any_key_can_be_cut(page):
    page.locator(".tile", has_text="onerror").click()
    expect(page.locator("#trail button")).to_have_text(["All", MARKUP])
    page.reload()
    expect(page.locator("#trail button")).to_have_text(["All", MARKUP])
    expect(page.locator("#totals strong").first).to_have_text("150")
    page.get_by_role("button", name="Facts").click()
    expect(page.locator(".facts td", has_text=AWKWARD)).to_have_count(1)
    assert page.locator("img").count() == 0 and page.title() != "run"


def test_a_bad_address_gets_a_message_and_a_way_back(page, site):
    page.goto(f"{site}/?{urllib.parse.urlencode({'filter': '<b>place:1'})}")
    expect(page.get_by_role("alert")).to_contain_text("no dimension '<b>place'")
    page.get_by_role("link", name="Start again").click()
    expect(page.locator(".tile")).to_have_count(3)
