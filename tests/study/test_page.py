"""A scripted listener takes each task in headless Chromium, and the server is killed midway."""

import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

from earmask.study import score_answers
from earmask.tables import read_table

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
# Waits are shortened, and the channel into which each sound is played is noted.
INSTRUMENTS = """
const later = setTimeout, connect = AudioNode.prototype.connect;
window.setTimeout = (action, ms) => later(action, ms / 10);
AudioNode.prototype.connect = function (...to) {
  if (to.length === 3) window.channel = to[2];
  return connect.apply(this, to);
};
"""


class Booth:
    """A server in its own process, and a listener who knows each stimulus by its bytes."""

    def __init__(self, page):
        self.page, self.server, self.port, self.requests = page, None, "0", []
        page.add_init_script(INSTRUMENTS)
        page.on("response", lambda response: self.requests.append(response))

    def start(self, folder, *options):
        manifest = read_table(folder / "manifest.csv")
        self.stimuli = {(folder / row["file"]).read_bytes(): row for row in manifest}
        command = [sys.executable, "-m", "earmask", "study", "run", folder, "--port", self.port]
        self.server = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True)
        line = next(line for line in self.server.stdout if "http" in line)
        self.address, self.port = re.search(r"http://127\.0\.0\.1:(\d+)/", line).group(0, 1)

    def kill(self):
        self.server.kill()
        self.server.communicate()

    def wait_for(self, screen):
        self.page.wait_for_selector(f"body[data-screen={screen}]")

    def press(self, screen, label):
        self.wait_for(screen)
        self.page.locator(f"button[value='{label}']").tap()

    def begin(self):
        self.page.goto(self.address)
        self.press("calibration", "Continue")
        self.press("sides", "Skip")

    def hear(self):
        self.wait_for("question")
        audio = next(reply for reply in reversed(self.requests) if "/audio/" in reply.url)
        return self.stimuli[audio.body()]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def booth(browser):
    with browser.new_context(viewport={"width": 768, "height": 1024}, has_touch=True) as context:
        booth = Booth(context.new_page())
        yield booth
        booth.kill()
    assert all(reply.url.startswith(booth.address) for reply in booth.requests)


def test_consonants_by_touch_and_keyboard(booth, make_stimuli):
    folder, page = make_stimuli(["aba", "asa", "asha"]), booth.page
    booth.start(folder, "--practice-trials", "1", "--break-every", "4")
    page.goto(booth.address)
    booth.press("calibration", "Play the tone")
    booth.press("tone", "Stop the tone")
    booth.press("calibration", "Continue")
    for sides in ("Right", "Left"), ("Left", "Right"):  # the headphones are reversed at first
        booth.press("sides", "Start the check")
        for _ in range(2):
            channel = page.wait_for_function("() => window.channel + 1").json_value() - 1
            page.evaluate("delete window.channel")
            booth.press("side", sides[channel])
    booth.press("practice", "Continue")
    sound = booth.hear()["item"][1:-1]
    assert (
        min(page.locator("button:visible").first.bounding_box()[k] for k in ("width", "height"))
        > 80
    )
    booth.press("question", sound)
    booth.wait_for("feedback")
    assert page.inner_text("h1") == "That is right"
    booth.press("feedback", "Continue")
    booth.press("test", "Continue")
    for trial in range(6):
        if trial == 4:
            booth.press("break", "Continue")
        sound = booth.hear()["item"][1:-1]
        assert page.inner_text("#position") == f"Trial {trial + 1} of 6"
        if trial == 2:
            booth.kill()
        page.keyboard.type(sound)
        page.keyboard.press("Enter")
        if trial == 2:  # the page keeps the answer until the server is back
            page.wait_for_selector("#problem")
            booth.start(folder)
    booth.wait_for("done")
    answers = read_table(folder / "answers/simulated.csv")
    order = read_table(folder / "orders/simulated.csv")
    assert [row["file"] for row in answers] == [row["file"] for row in order]
    assert all(
        row["heard"] == row["spoken"] and row.number("response_time_s") > 0 for row in answers
    )


def test_typed_sentences_survive_a_reload_and_are_scored_later(booth, make_stimuli, tmp_path):
    folder, page = make_stimuli("abcde", each_once=True, practice_items=1), booth.page
    booth.start(folder, "--listener", "simulated-2")
    booth.begin()
    booth.press("practice", "Continue")
    booth.hear()
    page.keyboard.type("<b>x</b>\n")
    booth.wait_for("feedback")
    assert page.inner_text("#text") == "Your answer: <b>x</b>"
    page.keyboard.press("Enter")
    booth.press("test", "Continue")
    for trial in range(4):
        if trial == 2:
            booth.hear()
            booth.kill()
            booth.start(folder, "--listener", "simulated-2")
            page.reload()
            booth.press("resume", "Continue")
        stimulus = booth.hear()
        page.keyboard.type(
            f"Say {stimulus['item']}.\n" if stimulus["condition"] == "quiet" else "\n"
        )
    booth.wait_for("done")
    answers = folder / "answers/simulated-2.csv"
    assert len({row["item"] for row in read_table(answers)}) == len(read_table(answers)) == 4
    texts = tmp_path / "texts.csv"
    texts.write_text("file,sentence\n" + "".join(f"{i}.wav,say {i} now\n" for i in "abcde"))
    scores = score_answers([answers], transcripts=texts).scores
    assert [(row["correct"], row["total"]) for row in scores] == [(0, 6), (4, 6)]


def test_an_adaptive_track_goes_on_where_it_was(booth, make_stimuli):
    folder = make_stimuli(["bat", "cat"], range(-10, 1, 2))
    booth.start(folder, "--task=closed", "--adaptive", "--track-trials=10", "--practice-trials=0")
    booth.begin()
    booth.press("test", "Continue")
    for trial in range(10):
        stimulus = booth.hear()
        if trial == 4:
            booth.kill()
            booth.start(folder)
        wrong = "bat" if stimulus["item"] == "cat" else "cat"
        booth.press("question", stimulus["item"] if stimulus.number("snr_db") > -7 else wrong)
    booth.wait_for("done")
    snrs_db = [row.number("snr_db") for row in read_table(folder / "answers/simulated.csv")]
    assert snrs_db == [0, -4, -8, -6, -8, -6, -8, -6, -8, -6]
