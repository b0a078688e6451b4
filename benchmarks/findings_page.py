"""How the page of a graded run grows with its findings: writing it, loading it and searching it.

python benchmarks/findings_page.py

The runs are made up, with 10 findings on each PR.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from evalkit.report.pages import load_persona_page, write_report
from tests.support.browser import chromium
from tests.support.graded_records import NOISY, graded_run

SIZES = (500, 5_000)
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
SEARCH = """async () => {
    const start = performance.now(), box = document.querySelector("#findings [name=words]");
    box.value = "because-149";
    box.dispatchEvent(new Event("input", {bubbles: true}));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def main() -> None:
    load_persona_page()
    times = []
    with TemporaryDirectory() as folder, chromium() as browser:
        page = browser.new_page(offline=True)
        for size in SIZES:
            run = graded_run((NOISY * 2)[:10], commented=size // 10, quiet=0, matched=False)
            start = time.process_time()
            path = write_report(Path(folder), run)
            writing = time.process_time() - start
            page.goto(path.as_uri())
            times.append((writing, page.evaluate(PAINTED) / 1000, page.evaluate(SEARCH) / 1000))
            seconds = "write {:.2f} s, load {:.2f} s, search {:.2f} s".format(*times[-1])
            print(f"{size:,} findings: {seconds}, {path.stat().st_size / 1e6:.1f} MB")
    ratios = (large / small for small, large in zip(*times, strict=True))
    print("Ten times the findings: write {:.1f}x, load {:.1f}x, search {:.1f}x".format(*ratios))


if __name__ == "__main__":
    main()
