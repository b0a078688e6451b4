import csv
import json
import os
import threading

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from evalkit import limits
from evalkit.bench.ratings.verdicts import Verdict, read_verdicts, write_verdicts
from evalkit.errors import EvalkitError

HEADER = "trait,question,model_a,model_b,winner\n"
BODY = "open_ended,1,café,007,A\nopen_ended,2,007,NA,B\nopen_ended,2,NA,café,tie\n"
CLEAN = HEADER + BODY
ROWS = [Verdict(*line.split(",")) for line in BODY.splitlines()]
JSONL = "".join(json.dumps(row._asdict(), ensure_ascii=False) + "\n" for row in ROWS)


def rows_of(table):
    columns = table.trait, table.question, table.model_a, table.model_b, table.points, table.judge
    names = table.traits, table.questions, table.models, table.models, ("B", "tie", "A"), table.judges
    return [
        Verdict(*(known[code] for known, code in zip(names, row, strict=True)))
        for row in zip(*columns, strict=True)
    ]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "verdicts.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return rows_of(read_verdicts(path))

    return read


SAVED = {
    "clean": CLEAN,
    "a code fence": f"```csv\n{CLEAN}```\n",
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "no final newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded cells": CLEAN.replace(",", " , "),
    "quoted cells": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "a title": 'Verdicts, "May\n,,,,\n' + CLEAN,
    "a title in brackets": "[draft] verdicts\n" + CLEAN,
    "headings as words": "Trait,Question,Model A,MODEL-B,Winner\n" + BODY,
    "other columns": "".join(f"{at},{line},note,\n" for at, line in enumerate(CLEAN.splitlines())),
    "columns reversed": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "trailing delimiters": HEADER + BODY.replace("\n", ",,\n"),
    "a repeated header": CLEAN.replace("A\n", "A\n" + HEADER, 1),
    "winners as words": CLEAN.replace(",A\n", ",model_a\n")
    .replace(",B\n", ",Model B\n")
    .replace("tie", "Tie"),
    "winners as names": CLEAN.replace(",A\n", ",café\n")
    .replace(",B\n", ",NA\n")
    .replace("tie", "tie (bothbad)"),
    "trait spellings": CLEAN.replace("open_ended,1", "Open-Ended,1"),
    "version 1": HEADER.replace("\n", ",evalkit_format\n") + BODY.replace("\n", ",1\n"),
    "JSONL": JSONL,
    "JSONL with BOM, CRLF and gaps": "\ufeff\r\n" + JSONL.replace("\n", "\r\n\r\n"),
    "JSONL with numbers and nulls": JSONL.replace('"1"', "1").replace('""', "null"),
    "JSONL with line separators": JSONL.replace("}", ', "reason": "a\u2028b\u0085c"}'),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    assert read(SAVED[form]) == ROWS


REFUSED = {
    "holds no verdicts": "",
    "holds no verdicts. Give at least one": HEADER,
    "has no header": BODY,
    'line 1: the header has no column winner. If "winer" is winner': CLEAN.replace("winner", "winer"),
    "two columns are named model_a": CLEAN.replace("winner", "winner,Model A"),
    'line 5: "x" is compared with itself': CLEAN + "t,q,x,x,A\n",
    'line 6: the winner "z" is neither': "title\n" + CLEAN + "t,q,x,y,z\n",
    "line 5: winner is empty. Fill it in, or remove the row. 2 rows": CLEAN + "t,q,x,y,\nt,q,x,y\n",
    "line 5 has 6 cells": CLEAN + "t,q,x,y,z,A\n",
    "line 2: a name runs over several lines": HEADER + 't,q,"x,y,A\nt,q,x",y,B\n',
    "line 2: unexpected end of data": HEADER.replace("\n", ",note\n") + 't,q,x,y,A,"so\n' + BODY,
    'line 2: the winner "A" may mean a side or a model': HEADER + "t,q,C,A,A\nt,q,C,A,C\n",
    "is not UTF-8": CLEAN.encode("cp1252"),
    "is not UTF-8 text .it holds NUL": HEADER.encode("utf-16-le"),
    "line 1: Invalid JSON: expected value": "# a comment\n" + JSONL,
    "is a JSON array": json.dumps([row._asdict() for row in ROWS], indent=1),
    'line 4: the key "question" is missing': JSONL + '{"trait": "t"}',
    "line 1: Invalid JSON": '{"trait":' + "[" * 100_000,
    "format version 2, from a newer evalkit": SAVED["version 1"].replace(",1\n", ",2\n"),
    "line 1 has format version 2": JSONL.replace("}", ', "evalkit_format": 2}'),
    "line 2: field larger than field limit": HEADER + "t," + "q" * (limits.LINE_CHARS // 2) + ",x,y,A\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_faulty_file_is_refused_with_its_place_and_cause(read, cause):
    with pytest.raises(EvalkitError, match=f"verdicts.txt.*{cause}"):
        read(REFUSED[cause])


@pytest.mark.parametrize(
    "word",
    ["both_bad", "Both Bad", "both-good", "tie (both bad)", "bothbad_vote", "tievote", "A=B", "neither"],
)
def test_another_arenas_word_for_a_tie_is_a_tie(read, word):
    assert read(CLEAN.replace("tie", word)) == ROWS
    assert read(JSONL.replace("tie", word)) == ROWS


@pytest.mark.parametrize(
    ("header", "remedy"),
    [
        ("trait,question,model_a,right,winner", 'If "right" is model_b, rename it.$'),
        ("question,model_a,model_b,winner,right", "no column trait. A verdict table is"),
        (
            "prompt,left,right,winner",
            '"left" is model_a and "right" is model_b, rename them. A verdict table',
        ),
        ("trait,question,Model 2,Model 1,winner", 'If "Model 1" is model_a and "Model 2" is model_b'),
        ("trait,question,model,model_b,winner", "no column model_a. A verdict table is"),
        ("trait,question,modle_b,winner", 'model_a or model_b. If "modle_b" is model_b, rename it. A'),
        ("triat,question_id,model_a,model_b,winner", 'If "triat" is trait and "question_id" is question'),
    ],
)
def test_a_hint_names_only_the_column_that_a_heading_stands_for(read, header, remedy):
    with pytest.raises(EvalkitError, match=remedy):
        read(f"{header}\n{BODY}")


def test_an_endless_line_is_refused(read):
    with pytest.raises(EvalkitError, match="over the limit of 16 MiB a line"):
        read(HEADER + "x" * (limits.LINE_CHARS + 1))


def test_a_and_b_are_sides_even_where_models_have_those_names(read):
    assert read(HEADER + "t,q,B,A,A\n") == [Verdict("t", "q", "B", "A", "A")]


def test_a_question_may_be_text_of_several_lines(read):
    assert read(HEADER + 't,"Why,\nthen?",x,y,A\n')[0].question == "Why,\nthen?"


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()])
    writer.start()
    assert rows_of(read_verdicts(pipe)) == ROWS
    writer.join()


@pytest.mark.parametrize(
    "name", ["007", "=1+1", "+1", "-x", "@SUM(A1)", "1e5", "3.10", "1/2", "TRUE", "mar-1"]
)
def test_a_name_that_a_spreadsheet_would_convert_is_written_as_text(tmp_path, name):
    write_verdicts(path := tmp_path / "verdicts.csv", [Verdict("t", "q", name, "7b", "A", "NA")])
    with path.open(newline="") as file:
        assert list(csv.reader(file))[1] == ["t", "q", f"'{name}", "7b", "A", "NA"]


NAMES = st.text("'=+-@\"0,;\t| aAé.\u2028", min_size=1, max_size=5).filter(lambda name: name == name.strip())


@given(NAMES, NAMES, NAMES)
@example("NA", "007", "=1+1")
@example("'=1+1", "'007", "'tis")
def test_any_name_comes_back_as_it_was_written(tmp_path, first, second, other):
    assume(first != second)
    rows = [Verdict("t", other, first, second, winner, other) for winner in ("A", "B", "tie")]
    write_verdicts(tmp_path / "verdicts.csv", rows)
    assert rows_of(read_verdicts(tmp_path / "verdicts.csv")) == rows


@given(st.sampled_from([CLEAN, JSONL]), st.integers(0, 200), st.text(',;"\n\r\t{}[ \0x', max_size=4))
def test_a_damaged_file_is_refused_or_loses_no_verdict_and_turns_none(read, clean, at, junk):
    try:
        found = read(clean[:at] + junk + clean[at:])
    except EvalkitError:
        return
    assert [row.winner for row in found] == ["A", "B", "tie"]
