"""Real Chromium, drawing in software. Any error in a page's console, or any request that leaves it, fails the test."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

FLAGS = ["--enable-unsafe-swiftshader", "--use-angle=swiftshader", "--disable-quic", "--no-first-run"]
FLAGS += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]
OWN = ("http://127.0.0.1:", "http://localhost:", "file:", "data:", "blob:")


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("HALOCLINE_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.fail("These tests need chromium on PATH, or HALOCLINE_CHROMIUM.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens an address in a new window. Keywords are those of Playwright's `new_context`."""
    contexts, errors = [], []

    def visit(url, size=(960, 600), **options):
        contexts.append(browser.new_context(viewport={"width": size[0], "height": size[1]}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(90_000)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack or str(error)))
        page.on("request", lambda request: request.url.startswith(OWN) or errors.append(f"asked for {request.url}"))
        page.goto(url)
        return page

    visit.errors = errors
    yield visit
    for context in contexts:
        context.close()
    assert not errors
