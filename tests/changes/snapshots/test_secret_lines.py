import pytest

from delta_core.changes.snapshots.secret_lines import SecretLines

WITHHELD = "[withheld: a value in .env]"


def learn(root, text):
    (root / ".env").write_bytes(f"{text}\r\n".encode())
    secrets = SecretLines(root)
    secrets.learn([".env"])
    return secrets


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("TOKEN={}", "hunter2"),
        ('export DB_PASS="{}"', "two long words"),
        ("DB=postgres://me:{}@host/db", "w0mbat"),
        ('  "private_key": "{}",', "abc, def"),
        ("{}", "0123456789abcdef0123"),
        ("machine host login me password {}", "hunter2"),
        ("SECRET_KEY={}", "k(9#z]q*)x@1!"),
        ("password = {}", "several unquoted words"),
        ("SMTP={} # for mail", "a1b2c3d4"),
    ],
)
def test_a_known_value_is_masked_wherever_it_stands(tmp_path, line, value):
    secrets = learn(tmp_path, line.format(value))
    for text in (line, "connect({!r})", "./notes:3:x{}y"):
        assert secrets.mask(text.format(value)) == text.format(WITHHELD)
    assert not any(value in key for key in secrets.known)


@pytest.mark.parametrize(
    "line",
    [
        "API_URL=http://localhost:3000/api",
        "API_KEY=your-key-here",
        "AUTH_ENABLED=true",
        "AUTH_URL=https://example.com/login",
        "REGION=us-east-1",
        "token = eval(text)",
        'TOKEN="eval(text)"',
        "-----BEGIN PRIVATE KEY-----",
    ],
)
def test_settings_and_code_do_not_become_secrets(tmp_path, line):
    assert learn(tmp_path, line).origin(line) is None


def test_a_common_word_is_masked_only_where_it_is_given_as_a_key(tmp_path):
    secrets = learn(tmp_path, "DB_PASSWORD=postgres")
    assert (
        secrets.mask('import postgres; KEY = "postgres"') == f'import postgres; KEY = "{WITHHELD}"'
    )


def test_a_type_or_a_reference_is_not_masked_elsewhere(tmp_path):
    secrets = SecretLines(tmp_path)
    secrets.learn_text("schema.graphql", "token: String!\npassword: settings.database\n")
    assert secrets.origin("name: String! = load(settings.database)") is None


def test_what_was_learned_outlasts_the_file_and_the_process(tmp_path):
    later = SecretLines(tmp_path)
    later.known |= learn(tmp_path, "TOKEN=hunter2").known
    assert later.mask("f(hunter2)") == f"f({WITHHELD})"
