import json
import shlex
import shutil

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.xdist_group("exports"), pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")]


def test_the_page_works_by_keyboard_on_a_phone_and_shows_text_as_text(serving, exported):
    from playwright.sync_api import expect, sync_playwright

    text, asked = "🙏 <img src=x onerror=alert(1)> it's " + "x" * 80 + " fly to oslo", []
    with serving(exported("lstm-crf"), "--token", "secret") as server, sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page = browser.new_page(viewport={"width": 340, "height": 700})
        page.on("request", lambda request: asked.append(request.url))
        page.goto(server.url)
        expect(page.get_by_label("Token")).to_be_focused(timeout=30_000)
        page.keyboard.type("secret")
        page.keyboard.press("Tab")
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")

        expect(page.locator("mark").last).to_have_text("osloto", timeout=30_000)
        expect(page.locator("#ranking tr")).to_have_count(2)
        page.evaluate("() => { document.querySelectorAll('small').forEach(one => one.remove()); }")
        assert page.locator("#marked").text_content() == text and not page.locator("img").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340

        for key in ("Tab", "Tab", "End"):  # past the button, to the threshold
            page.keyboard.press(key)
        expect(page.locator("#intent")).to_contain_text("below the threshold", timeout=30_000)
        _, url, _, header, _, body = shlex.split(page.locator("#curl").text_content())
        assert (url, header) == (f"{server.url}/tag", "Authorization: Bearer $HF_SLU_TOKEN")
        assert json.loads(body) == {"inputs": text, "parameters": {"top_k": 5, "threshold": 1}}
    assert asked and all(url.startswith(server.url) for url in asked)
