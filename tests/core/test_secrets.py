import pytest
from hypothesis import given
from hypothesis import strategies as st

from parley.core.secrets import is_secret_variable, mask, secret_values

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
    ("Server=db;User Id=sa;Password={};Encrypt=true", "hunter2"),
    (";Password={};", "x"),
    ('"Password={};Server=db"', "secret"),
    ('"Data Source=db; uid=sa; pwd={}"', "a.b(c"),
    ("psql 'host=db password={} dbname=app'", "swordfish"),
    ("jdbc:mysql://db/app?user=sa&password={}&ssl=1", "abc"),
    ("AccountName=a;AccountKey={};Suffix=net", f"{RANDOM}+/=="),
    ("Server=db;Password={};", "two words!"),
    ("Server=db;Pwd={};", "{a;b}"),
    ("DB_PASS={}", "swordfish"),
    ("DB_PASS={}", "Zq8(x)k"),
    ("DB_PASS={}", "sword.fish"),
    ("[client]\npassword={}\n", "swordfish"),
    ("STRIPE_KEY={}", "abc123def456"),
    ('-H "X-API-Key: {}"', "SWORDFISH"),
    ("-DB_PASS={}\n+DB_PASS=$1", "canary-db-pass"),
    ("MYSQL_PWD={} mysql", "tiger"),
    ("export PGPASSWORD='{}'", "two words"),
    ("SMTP_PW={}", "Pa$$w0rd!"),
    ("API_KEY={}", "abcdefghijkl"),
    ("mysql -u root -p{} app", "X"),
    ("mysqldump -h db -p'{}' app", "two words"),
    ("curl -u {} https://host", "a:b"),
    ("https -a {} host/path", "me:swordfish"),
    ('curl -s \\\n  --user "{}" https://host', "me:swordfish"),
    ("sshpass -p {} ssh host", "swordfish"),
    ("redis-cli -h cache -a {} ping", "swordfish"),
    ("docker login -u me -p {}", "swordfish"),
    ("zip -r -P {} a.zip src", "swordfish"),
    ("openssl rsa -in a.pem -passin pass:{}", "swordfish"),
    ("keytool -list -storepass {}", "swordfish"),
    ("lftp -u me,{} host", "swordfish"),
    ("smbclient -U me%{} //host/share", "swordfish"),
    ("htpasswd -bc users me {}", "swordfish"),
    ("aws configure set aws_secret_access_key {}", "swordfish"),
    ("sqlplus me/{}@db", "swordfish"),
    ("requirepass {}", "swordfish"),
    ("    client-key-data: {}", "ZHVtbXkgZHVtbXkgZHVtbXkgZHVtbXk="),
    ('get(url, auth=("me", "{}"))', "hunter2"),
    ("tool --password {} run", "hunter2"),
    ("tool --api-key={} run", "abcdefghijkl"),
    ("ENV DB_PASSWORD {}", "swordfish"),
    ("    POSTGRES_PASSWORD: {}\n", "swordfish"),
    ("db:\n  password: {}\n", "hunter2"),
    ("spring.datasource.password={}", "s3cr3t!x"),
    ("- name: DB_PASSWORD\n  value: {}\n", "swordfish"),
    ('DB_PASS = "{}"', "swordfish"),
    ('password: str = "{}"', "supersecret"),
    ('password := "{}"', "swordfish"),
    ("'password' => '{}',", "swordfish"),
    ('os.environ["DB_PASSWORD"] = "{}"', "swordfish"),
    ("define('DB_PASSWORD', '{}');", "swordfish"),
    ("<password>{}</password>", "swordfish"),
    ("CREATE USER app WITH PASSWORD '{}';", "swordfish"),
    ("machine host login me password {}", "swordfish"),
    ("root:{}@tcp(db:3306)/app", "swordfish"),
    ("-{}", f"ghp_{RANDOM}"),
    ("İİİ token = '{}'", RANDOM),
    ("join {}", "parley1_" + "abcdefg234567" * 4),
    ("the end of one:\n{}", f"{RANDOM * 2}\n{RANDOM * 2}\nAb==\n{END}"),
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
        'password = form["password"]',
        "KEYCLOAK_REALM=main",
        "KEYCLOAK_REALM=production",
        "MAX_TOKENS=100000000",
        "SORT_KEY=created_at",
        "PWD=/home/me",
        "DB_PASSWORD_FILE=/run/secrets/db",
        "BYPASS=everything",
        "connect(host=host, password=password2, PASSWORD=db_password)",
        "def login(password: str, private_key: Ed25519PrivateKey): ...",
        "password = new_password",
        "    PASSWORD=settings.DB_PASSWORD",
        "--- PASS: TestLogin (0.00s)",
        "if password == 'something':",
        'PASSWORD_FIELD = "password"',
        'CLIENT_SECRET = "client_secret"',
        '{"password": "Enter your password"}',
        'f"postgres://{user}:{password}@db"',
        'f"Server={host};Password={password};"',
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "mysql -p app && mkdir -p build",
        'curl -u "$USER:$PASSWORD" https://host',
        "docker run -u 1000:1000 -p 80:80 image",
        "Give the --password option.",
        'render_pass = "shadows"',
        f"if text.startswith('{BEGIN}'):\n    return parse(text)",
        "commit 038384a5f1c2d3e4b5a6978877665544332211ff",
    ],
)
def test_code_and_prose_are_left_alone(text):
    assert mask(text) == (text, 0)


def test_the_values_of_secret_variables_are_masked_whatever_their_shape():
    known = secret_values({"MY_TOKEN": "plain words", "EDITOR": "some editor", "A_KEY": "1"})
    assert mask("plain words, some editor, 1", known) == ("[secret], some editor, 1", 1)


@pytest.mark.parametrize(
    ("names", "secret"),
    [
        (
            "PGPASSWORD DB_PASS MYSQL_PWD OPENAI_API_KEY API_KEY_2 apiKey AWS_SECRET_ACCESS_KEY",
            True,
        ),
        ("PARLEY_HUB_SECRET GITHUB_PAT ANTHROPIC_CUSTOM_HEADERS SECRET_KEY_BASE APIKEY", True),
        ("KEYCLOAK_REALM MONKEY PWD OLDPWD MAX_TOKENS TOKENIZERS_PARALLELISM SSH_AUTH_SOCK", False),
        ("SSH_KEY_PATH TOKEN_URL GNOME_KEYRING_CONTROL PUBLIC_KEY COMPASS", False),
    ],
)
def test_a_variable_is_judged_by_the_words_of_its_name(names, secret):
    assert [name for name in names.split() if is_secret_variable(name) != secret] == []


@given(st.text(), st.text())
def test_a_key_is_masked_in_any_surroundings(before, after):
    assert RANDOM not in mask(f"{before} sk-{RANDOM} {after}").text


@pytest.mark.parametrize(
    "piece",
    [
        *("key=", "sk-", "://a:", "bearer ", "?key", BEGIN, END, 'secret="', "mysql ", "curl -u"),
        *("eyJ", "-eyJa", "user ", "machine ", "\\nSG.a", "cookie: a", "token=a.", f"{BEGIN} "),
    ],
)
def test_repetition_does_not_stall_it(piece):
    assert mask(f"{piece * 20_000} ghp_{RANDOM}").text.endswith("[secret]")
