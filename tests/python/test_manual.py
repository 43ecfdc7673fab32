"""Runs the tutorials as they are written, and opens their reports in a browser."""

import functools
import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TUTORIALS = ROOT / "docs/tutorials"
DATA = Path(os.environ.get("CREDENCE_DATA", ROOT / "../shared/data")).resolve()
REPORTS = {"simulation": "report.html", "calibration": "result/report.html"}
PICTURE_HEIGHTS = {"simulation": 710, "calibration": 815}

# Measures a page in a frame, since Chromium's own window cannot be as narrow as a phone.
FRAME = """<iframe width="{width}" srcdoc="{page}" style="border: 0; height: 20000px" onload="
const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
const outside = (text) => {{
  const box = text.getBoundingClientRect(), chart = text.closest('.card').getBoundingClientRect();
  return box.left < chart.left - 1 || box.right > chart.right + 1;
}};
const font = (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
document.title = JSON.stringify({{
  charts: all('.card svg').length,
  too_wide: all('html, .card').filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.innerText),
  cut_off: all('svg text').filter(outside).map((text) => text.textContent),
  least_font: Math.min(...all('svg text').map(font)),
}})"></iframe>"""


def chromium(page, *flags):
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--hide-scrollbars",
        *offline,
        f"--user-data-dir={page.parent}/profile",
    ]
    return subprocess.run(
        [*command, *flags, page.as_uri()], capture_output=True, text=True, check=True, timeout=120
    ).stdout


@pytest.fixture(scope="module")
def follow(tmp_path_factory):
    """Runs a tutorial's blocks in order, as one Python program, once. Gives its folder and its output."""

    @functools.cache
    def run(name):
        text = (TUTORIALS / f"{name}.md").read_text()
        if "$CREDENCE_DATA" in text and not DATA.exists() and "CI" not in os.environ:
            pytest.skip("needs the public data")
        folder = tmp_path_factory.mktemp(name)
        (folder / "examples").symlink_to(ROOT / "examples")
        program = "import subprocess\n"
        for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S):
            program += (
                code if language == "python" else f"subprocess.run(['sh', '-ec', {code!r}], check=True)\n"
            )
        variables = {
            "CREDENCE_DATA": str(DATA),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        output = subprocess.check_output(
            [sys.executable, "-c", program], cwd=folder, env=os.environ | variables, text=True
        )
        if "CREDENCE_PICTURES" in os.environ and name in REPORTS:
            size = f"--window-size=1100,{PICTURE_HEIGHTS[name]}"
            chromium(folder / REPORTS[name], size, f"--screenshot={TUTORIALS / name}.png")
        elif "CREDENCE_PICTURES" in os.environ:
            shutil.copy(folder / f"{name}.png", TUTORIALS)
        return folder, output

    return run


def number(pattern, text):
    return float(re.search(pattern, text)[1])


def test_the_simulation_tutorial(follow):
    _, output = follow("simulation")
    assert number(r"RMSE (\S+), against", output) < number(r"against (\S+) for a linear", output) / 2
    assert number(r"between (\S+) and", output) < number(r"(\S+) V, and with", output)


def test_the_calibration_tutorial(follow):
    folder, output = follow("calibration")
    assert json.loads((folder / "result/result.json").read_text())["warnings"] == []
    mass = json.loads((folder / "result/result.json").read_text())["parameters"]["body.upper.mass"]
    assert number(r"calibrated mass: (\S+)", output) == pytest.approx(1.4, abs=4 * mass["sd"])
    assert mass["sd"] < 0.1


def test_the_controller_tutorial(follow):
    _, output = follow("controller")
    assert number(r"it holds (\S+) m", output) == pytest.approx(0.5, abs=0.005)
    assert 0.67 < number(r"highest level is (\S+) m", output) < 0.71
    assert "out_of_reach" in output
    assert number(r"settles at (\S+) m", output) == pytest.approx(0.6, abs=0.001)


def test_the_learning_tutorial(follow):
    _, output = follow("learning")
    assert float(re.search(r"\[\s*(\S+)", output)[1]) < -800
    assert float(re.search(r"without exploring: (\S+)", output)[1]) > -250
    assert number(r"it ends (\S+) rad", output) < 0.41  # the most torque holds no more than that


def test_the_readmes_python(command_line, tmp_path):
    command_line("demo")
    (code,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    inside, outside = (float(sds.split()[1]) for sds in re.findall(r"± \[\[(.*)\]\]", output))
    assert outside > 5 * inside
    assert (tmp_path / "pendulum.h").exists()


@pytest.mark.parametrize("width", [1280, 375])
@pytest.mark.parametrize("kind", [*REPORTS, "fit", "controller", "learning"])
def test_a_report_is_readable_on_a_laptop_and_a_phone(kind, width, follow, model, pendulum, tmp_path):
    if kind == "fit":
        model.report(report := tmp_path / "fit.html", *pendulum, draws=16)
    else:
        report = follow(kind)[0] / (REPORTS | {"controller": "loop.html", "learning": "agent.html"})[kind]
    (tmp_path / "frame.html").write_text(
        "<meta charset=utf-8>" + FRAME.format(width=width, page=html.escape(report.read_text()))
    )
    seen = json.loads(
        html.unescape(re.search("<title>(.*?)</title>", chromium(tmp_path / "frame.html", "--dump-dom"))[1])
    )
    assert seen["charts"] >= {"controller": 4, "learning": 3}.get(kind, 5)
    assert (seen["too_wide"], seen["cut_off"]) == ([], [])
    assert seen["least_font"] >= 9.5
