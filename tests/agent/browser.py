"""Uses the console in Chromium as an admin would: browser.py URL CHROMIUM [FOLDER FOR SCREENSHOTS]"""

import sys
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

URL = sys.argv[1]
MARKUP = "<img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server"]
PAGES = [
    "/",
    "/sessions/1",
    "/sessions/1/rejects",
    "/scenarios",
    "/start?name=nightly",
    "/trend?name=nightly",
    "/schedules",
    "/objects",
    "/object?name=people",
    "/object?name=nightly",
    "/simulation?name=people",
    "/lineage",
    "/lineage?subject=dw.people.name",
    "/data?schema=files&table=people",
    "/topology",
    "/plugins",
    "/users",
    "/nowhere",
]


def sign_in(page: Page) -> None:
    page.goto(f"{URL}/scenarios")
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill("wrong-password")
    page.keyboard.press("Enter")
    print(page.get_by_role("alert").inner_text())
    page.get_by_label("Password").fill("admin-password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Scenarios")).to_be_visible()


def fail_and_restart(page: Page) -> None:
    status = page.locator("h1 .status")
    page.get_by_role("link", name="Start nightly").click()
    page.get_by_label("LIMIT").fill(MARKUP)
    page.keyboard.press("Enter")
    print(page.get_by_role("alert").inner_text())
    page.go_back()
    page.get_by_label("LIMIT").fill("")
    page.get_by_label("LIMIT").press_sequentially("99")
    page.keyboard.press("Enter")
    # The session waits for this file, and the page is never loaded again.
    expect(status).to_have_text("running")
    Path("data/go").touch()
    expect(status).to_have_text("error")
    print(page.locator("#cause").inner_text())
    expect(page.locator("details[open] details[open] pre")).to_contain_text("99")
    page.get_by_text("Values for the restart").click()
    page.get_by_label("LIMIT").fill("5")
    page.get_by_role("button", name="Restart").click()
    expect(status).to_have_text("warning")
    page.get_by_role("link", name="Rejected rows").click()
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()


def look_around(page: Page) -> None:
    page.get_by_role("link", name="Lineage").click()
    page.locator("a.node", has_text="dw.people").first.press("Enter")
    page.get_by_role("link", name="Its rows").click()
    print(page.locator("tbody").inner_text().replace("\t", "|"))
    page.get_by_role("link", name="Topology").click()
    page.get_by_role("button", name="Test dw").click()
    print(page.get_by_role("status").inner_text())
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="Theme").click()


def visit_all(page: Page) -> None:
    for width in [1360, 390]:
        page.set_viewport_size({"width": width, "height": 800})
        for number, path in enumerate(PAGES):
            assert (response := page.goto(URL + path)) and response.ok == (path != "/nowhere"), path
            assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{path} is too wide"
            expect(page.locator("main img")).to_have_count(0)
            for folder in sys.argv[3:]:
                page.screenshot(path=f"{folder}/{width}-{number}.png", full_page=True)


def main() -> None:
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=sys.argv[2], args=QUIET).new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: print("script failed:", error))
        page.on("console", lambda line: print(line.text) if "Content Security" in line.text else None)
        page.on("request", lambda request: None if request.url.startswith(URL) else print("fetched", request.url))
        for step in [sign_in, fail_and_restart, look_around, visit_all]:
            step(page)
        page.get_by_role("button", name="Sign out").click()
        page.goto(URL)
        expect(page.get_by_label("Password")).to_be_visible()


if __name__ == "__main__":
    main()
