"""The doctor's findings."""

from evalkit.doctor import Checkup
from evalkit.report.render.sentences import say
from evalkit.report.render.tables import print_table
from evalkit.terminal import console


def print_checkup(checkup: Checkup) -> None:
    out = console()
    rows = [
        ("ok" if found.ok else "no", found.name, " ".join(found.detail.split())) for found in checkup.findings
    ]
    print_table(out, ("", "", ""), rows, left=range(3))
    for finding in checkup.findings:
        if finding.remedy:
            say(out, f"\n{finding.name}", "bold")
            say(out, finding.remedy)
    verdict = f"--sandbox auto takes {checkup.sandbox}." if checkup.sandbox else "No sandbox works here yet."
    say(out, f"\n{verdict}", "bold")
