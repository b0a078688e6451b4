from tests.support.runs import YES, Run


def test_a_verdict_from_a_judge_that_then_exits_non_zero_is_retried_then_unscored(tmp_path):
    run, log = (
        Run(tmp_path / "run", {7: ["easy 0", "easy 1", "hard 2", "hard 3", "hard 4"]}),
        tmp_path / "log",
    )
    run.review("grep -o -m1 'code_[0-9_]*'")
    summary = run.judge(f'{YES}; case $(cat) in "TASK: match"*hard*) echo >> {log}; exit 3;; esac')
    assert (summary.matched, summary.substantive, summary.unscored) == (2, 5, 3)
    assert (summary.recall, summary.recall_upper) == (0.4, 1.0)
    assert log.read_text().count("\n") == 3 * 3
