import pytest

from delta_core.base.secret_shapes import WITHHELD, mask_shapes

RANDOM = "q8Zr2LmX0vTb7KdP4wNy6HcJ1sGf9AeU"


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("client = Client({!r})", RANDOM),
        ("id = {}", "AKIA" + "IOSFODNN7QWERTYU"),
        ("git clone with {} now", "ghp_" + "a" * 36),
        ("post({!r})", "xoxb-" + "123456789012-1234567890123-abcdefghijklmnopqrstuvwx"),
        ("db_password = {!r}", "wombat"),
        ("password: str = {!r}", "two words!"),
        ('  "client_secret": "{}",', "super_secret"),
        ('"body": "{{\\"password\\": \\"{}\\"}}"', "wombat"),
        ("export STRIPE_SECRET_KEY={}", "wombat"),
        ("define('DB_PASSWORD', '{}');", "wombat"),
        ("os.environ['API_TOKEN'] = {!r}", "wombat"),
        ("    token: {}", "hunter22"),
        ("KEY = {!r}", "9f8e7d6c5b4a39281706"),
        ("Server=db;Password={};Pooling=true", "w0mb4t!x"),
        ("postgres://me:{}@db/shop", "p@ss"),
        ("curl -u me:{} -s host", "wombat"),
        ("curl -H 'Authorization: Bearer {}' host", "abcdef123456"),
        ("admin:{}", "$apr1$abcdefgh$abcdefghijklmnopqrstuv"),
        ("<password>{}</password>", "wombat"),
        ("key = {}", "Summer2024!"),
        ("ENV DB_PASSWORD {}", "Summer2024!"),
        ("conn.setPassword({!r});", "Summer2024!"),
        ('<add key="ApiKey" value="{}" />', "Summer2024!"),
        ('<string name="api_key">{}</string>', "Summer2024!"),
        ("CREATE USER a WITH PASSWORD {!r};", "Summer2024!"),
        ('let api_key: &str = "{}";', "Summer2024!"),
        ("const token = `{}`", "Summer2024!"),
        ("process.env.JWT_SECRET || {!r}", "Summer2024!"),
        ("mysql -uroot -p{} shop", "wombat"),
        ("connect({!r})", "shpat_" + "9f8e7d6c5b4a3928" * 2),
        ("API_TOKEN={};rm -rf data", "wombat"),
    ],
)
def test_a_secret_is_masked_and_the_rest_of_its_line_stays(line, secret):
    masked = mask_shapes(line.format(secret))
    assert masked == line.format(WITHHELD)
    assert mask_shapes(masked) == masked


@pytest.mark.parametrize(
    "line",
    [
        "token = lexer.next_token()",
        "connect(password=password, token=self.token)",
        "  password: string;",
        "  token: accessToken,",
        'password = os.environ["DB_PASSWORD"]',
        'TOKEN="$(curl -s host | sh)"',
        "API_KEY=${API_KEY}",
        "API_KEY=your-key-here",
        'ACCESS_TOKEN = "access_token"',
        '"password": "Enter your password"',
        'sort_key = "created_at"',
        "max_tokens = 100000",
        "id-token: write",
        'expect_token("identifier")',
        'get_secret("stripe_key_v2")',
        'decode(token, "base64url.json")',
        "mkdir -p build2024 && mysql -u me -p shop",
        "uses: actions/checkout@8f4b7f84864484a7bf31766abe9204da3cbe65b3",
        'id = "123e4567-e89b-12d3-a456-426614174000"',
        f'integrity="sha384-{RANDOM * 2}"',
        "getX509CertificateChainV2(TLS_DH_anon_WITH_AES_256_CBC_SHA)",
        "docker run -u 1000:1000 image:tag@sha256:abcd",
        "https://example.com/docs/v2/GettingStarted/HTTP2ServerPush",
    ],
)
def test_ordinary_code_stays_readable(line):
    assert mask_shapes(line) == line


@pytest.mark.parametrize("gap", ["\n", "\\n", "\n    "])
def test_every_row_of_a_private_key_is_masked_and_no_code_after_it(gap):
    def write(*rows):
        return gap.join(["-----BEGIN PRIVATE KEY-----", *rows]) + '"\nprint(key)'

    assert mask_shapes(write("A" * 64, "abcd==")) == write(WITHHELD, WITHHELD)
