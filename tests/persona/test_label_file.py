import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.labels.label_file import read_labels


def answers(tmp_path, text):
    (path := tmp_path / "labels.jsonl").write_text(text, encoding="utf-8")
    return {id_: label.answer for id_, label in read_labels(path).items()}


def test_labels_are_read_as_people_type_them(tmp_path):
    text = (
        '\ufeff{"ID": " Match-1 ", "Match": "Yes", "grade": "", "comment": "Any other key."}\r\n\r\n'
        '{"id": "match-1", "match": true}\n{"id": "match-2", "match": null}\n{"id": "match-3", "match": 0}\n'
        '{"id": "grade-1", "grade": "Nit "}'
    )
    expected = {"match-1": {"match": True}, "match-3": {"match": False}, "grade-1": {"grade": "nit"}}
    assert answers(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no label"),
        (
            '{"id": "match-1", "match": true}\n{"id": "match-1", "match": false}',
            "lines 1 and 2 give different",
        ),
        ('{"id": "match-1", "match": "perhaps"}', 'line 1: "match"'),
        ('{"id": "grade-1", "grade": "ungraded"}', 'line 1: "grade"'),
        ('{"id": "grade-1", "match": true}', 'does not answer a grade item. Give "grade"'),
        ('{"id": "grade-1", "repeats": "grade-2"}', 'needs its "grade"'),
        ('{"id": "match-1", "match": true, "substantive": false}', "cannot be matched"),
        ('{"real_comment": "A", "candidate": "B", "match": true}', "evalkit calibrate"),
        ('{"version": 2, "id": "match-1", "match": true}', "newer evalkit"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(EvalkitError, match=message):
        answers(tmp_path, text)
