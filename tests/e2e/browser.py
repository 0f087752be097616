import html
import json
import re
import shutil
import subprocess

import pytest


def probe(page, script):
    """Runs `script` after the page's own, and returns its value."""
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    answer = f"document.body.dataset.answer = JSON.stringify((() => {{ {script} }})());"
    probed = page.with_name("probed.html")
    probed.write_text(page.read_text().replace("</body>", f"<script>{answer}</script></body>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={page.parent / 'profile'}", probed.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r'data-answer="([^"]*)"', dom)[1]))
