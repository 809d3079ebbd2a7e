import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.core.secrets import mask, secret_values

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))

SECRETS = [
    ("use {}.", f"sk-ant-api03-{RANDOM}"),
    ("use {}", "sk-" + "abcdefghijklmnopqrstuvwxyz"),
    ("({})", f"ghp_{RANDOM}"),
    ("line\\n{}\\nline", f"github_pat_{RANDOM}"),
    ("id {} here", "AKIA" + "ABCDEFGH12345678"),
    ("{}", f"xoxb-12-{RANDOM}"),
    ("鍵は{}です", f"hf_{RANDOM}"),
    ("鍵は{}です", f"sk-{RANDOM}"),
    ("cookie {} end", f"eyJhbGci.eyJzdWIi.{RANDOM}"),
    ("before\n{}\nafter", f"{BEGIN}\nProc-Type: 4\n{RANDOM}\n{END}"),
    ("cut short: {}", f"{BEGIN}\n{RANDOM}\n{RANDOM}"),
    ("postgres://{}@db/app", "app:p@ss"),
    ("redis://{}@cache", ":hunter2"),
    ("-H 'Authorization: Bearer {}'", RANDOM),
    ("Authorization: Basic {}", "dXNlcjpwYXNz"),
    ("https://host/x?a=1&access_token={}&b=2", "abcdefghijkl"),
    ("aws_secret_access_key = {}", f"wJa/{RANDOM}"),
    ('{{"apiKey": "{}"}}', RANDOM),
    ('{{\\"token\\": \\"{}\\"}}', RANDOM),
    ('password = "{}"', "correct-horse!"),
    ("DB_PASSWORD={}\nDB_USER=app", "hunter2"),
    ("https://hooks.slack.com/services/{}", f"T01/B02/{RANDOM}"),
]


@pytest.mark.parametrize(("around", "secret"), SECRETS)
def test_a_secret_is_masked_and_counted_once(around, secret):
    masked = mask(around.format(secret))
    assert masked == (around.format("[secret]"), 1)
    assert mask(masked.text) == (masked.text, 0)


@pytest.mark.parametrize(
    "text",
    [
        "rows.sort(key=itemgetter1(0))",
        "token = self.tokenizer2.next_token",
        "password = request.form['password']",
        'password = "${DB_PASSWORD}"',
        "API_KEY=$OPENAI_API_KEY",
        "API_KEY=os.getenv('API_KEY')",
        "key: /etc/ssl/private/site2024.key",
        "ssh://git@github.com/me/repo",
        "http://localhost:8080/@user",
        "the bearer authentication scheme",
        "task-runner-2024 and sk-learn-style",
        "commit 038384a5f1c2d3e4b5a6978877665544332211ff",
    ],
)
def test_code_and_prose_are_left_alone(text):
    assert mask(text) == (text, 0)


def test_the_values_of_secret_variables_are_masked_whatever_their_shape():
    known = secret_values({"MY_TOKEN": "plain words", "EDITOR": "some editor", "A_KEY": "1"})
    assert mask("plain words, some editor, 1", known) == ("[secret], some editor, 1", 1)


@given(st.text(), st.text())
def test_a_key_is_masked_in_any_surroundings(before, after):
    assert RANDOM not in mask(f"{before} sk-{RANDOM} {after}").text


@pytest.mark.parametrize("piece", ["key=", "sk-", "://a:", "bearer ", "?key", BEGIN, 'secret="'])
def test_repetition_does_not_stall_it(piece):
    assert mask(f"{piece * 50_000} ghp_{RANDOM}").text.endswith("[secret]")
