import pytest

from evalkit.models.output import is_blank, is_error_message


@pytest.mark.parametrize(
    "text", ["\0\0", "\x1b[?25l\x1b[2K\r\x1b[?25h", "\x1b]0;title\x07", "⠙ ⠹\n", "\ufeff\u200b"]
)
def test_what_a_terminal_would_not_show_is_empty(text):
    assert is_blank(text)
    assert not is_blank(f"{text}a")


@pytest.mark.parametrize(
    "text",
    [
        'API Error: 429 {"type":"error"}',
        "\x1b[31mError: 503 Service Unavailable\x1b[0m",
        "Error code: 401 - {'error': 'bad key'}",
        '{"error": {"message": "Overloaded"}, "type": "error"}',
        '{"type": "result", "is_error": true, "result": "no"}',
        "Credit balance is too low",
        "Invalid API key · Please run /login",
        'Traceback (most recent call last):\n  File "m.py"\nKeyError: 1',
    ],
)
def test_a_client_s_error_is_known(text):
    assert is_error_message(text)


@pytest.mark.parametrize(
    "text",
    [
        "Error: the handle is never closed.",
        "Error: 429 is not retried here.",
        "API errors are swallowed here.",
        "Error code 404 would suit this better.",
        "429 Too Many Requests should be retried.",
        "This hides API Error: 429.",
        '{"error": "unclosed file", "line": 3}',
    ],
)
def test_a_review_may_speak_of_errors(text):
    assert not is_error_message(text)
