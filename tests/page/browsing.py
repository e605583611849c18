"""Chromium, and a tab on a real server that notes whatever the browser complains of."""

import json
import os
import re
import shlex
import shutil

import pytest

DESK, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
PATIENCE_MS = 30_000
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

try:
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
except ImportError:
    expect = sync_playwright = None

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def need_browser():
    """Skip where there is none, except in CI, which must have it."""
    if not (CHROMIUM and sync_playwright):
        missing = "playwright is not installed" if CHROMIUM else "chromium is not on PATH"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


class Tab:
    def __init__(self, browser, served, size=DESK, **options):
        self.served, self.complaints, self._expected = served, [], []
        self.context = browser.new_context(viewport=size, has_touch=size == PHONE, is_mobile=size == PHONE, **options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        # A breach of the content security policy is a console error too.
        self.page.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("dialog", lambda dialog: dialog.accept())

    def sign_in(self, *screen, name="tab"):
        self.open("pair", self.served.sample.json("pair", "--name", name)["code"], *screen)
        expect(self.page.get_by_role("navigation", name="Screens")).to_be_visible()
        return self.page

    def open(self, *screen):
        self.page.goto(f"{self.served.url}/#/{'/'.join(screen)}")
        return self.page

    def expects_failures(self, *causes):
        """Chromium logs each refused request. Name the statuses or network errors that the test brings about."""
        self._expected += [f"Failed to load resource: .*{cause}" for cause in causes]

    def close(self):
        self.context.close()
        assert not [text for text in self.complaints if not any(re.match(each, text) for each in self._expected)]


def says(**outcome):
    """Shell for an agent that ends its round with a request."""
    return f"printf '%s\\n' {shlex.quote(json.dumps(outcome))}"


def card(page, title):
    return page.get_by_role("article", name=title, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)
