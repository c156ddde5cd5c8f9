"""No secret reaches the reviewer or the report, by whatever way it comes into the evidence."""

import pytest

from delta_core.base.schema.activity import AgentActivity, Step
from delta_core.settings import Check
from tests.support.replies import look, verdicts

VALUE = "wombat-on-stilts"
FILES = {
    ".dev.vars": "API_TOKEN={}\n",
    ".env-local": "export DB_PASS={}\n",
    ".streamlit/secrets.toml": '[db]\npassword = "{}"\n',
    "terraform.tfvars": 'admin_password = "{}"\n',
    "terraform.tfstate": '{{"outputs": {{"db": {{"value": "{}", "sensitive": true}}}}}}\n',
    "random.tfstate": '{{\n  "type": "random_password",\n  "result": "{}"\n}}\n',
    "service-account.json": '{{"private_key": "-----BEGIN PRIVATE KEY-----\\n{}\\n-----END"}}\n',
    "kubeconfig": "users:\n- user:\n    token: {}\n",
    "pod.yaml": "env:\n  - name: DB_PASSWORD\n    value: {}\n",
    ".htpasswd": "admin:$2y$05$abcdefghijk{}\n",
    ".env.py": 'STRIPE_KEY = "{}"\n',
    "hook.env": "HOOK=https://example.com/in/{}1a2b3c\n",
    "master.key": "{}\n",
    "app.secrets.json": '{{"stripe": "{}"}}\n',
    "token.txt": "{}\n",
    "secret.yaml": "kind: Secret\nstringData:\n  stripe: {}\n",
    "settings.yml": "password: |\n  {}\n",
    "client.ts": 'const API_KEY =\n  "{}";\n',
    ".pgpass": "db:5432:shop:me:{}\n",
}


@pytest.fixture(autouse=True)
def lenient(api):
    api.always("work-review", verdicts())


@pytest.mark.parametrize("name", FILES)
async def test_a_file_of_secrets_is_shown_without_its_values(reviews, api, name):
    reviews.repo.write(name, FILES[name].format("wombatstilts"))
    assert (await reviews.work()).status == "approved"
    text = api.seen()[0].text
    assert f"File: {name} (added" in text and "[withheld" in text and "wombat" not in text


@pytest.mark.parametrize("name", [".env", ".dev.vars"])
async def test_a_value_of_an_ignored_file_is_masked_in_all_the_evidence(reviews, api, name):
    reviews.repo.write(".gitignore", name)
    reviews.repo.write(name, f"API_KEY={VALUE}\n")
    reviews.repo.write("client.py", f'connect("{VALUE}")  # noqa\n')
    steps = [
        Step(command=f"echo {VALUE} | git commit --no-verify -F -", exit_code=0),
        Step(command="grep -rn API .", exit_code=0, output=f"./x:1:{VALUE}"),
        Step(command="env", exit_code=0, output=f"{VALUE[3:]}\n".ljust(1500, ".")),
    ]
    told = AgentActivity(request=VALUE, plan=VALUE, steps=steps, reply=VALUE, publishing=VALUE)
    report = await reviews.work(told, checks=[Check(rule="1.1", forbid_added="connect")])
    text = api.seen()[0].text
    assert f'+connect("[withheld: a value in {name}]")' in text
    assert "on-stilts" not in text + report.model_dump_json()
    assert "secret_copied" in {flag.kind for flag in report.flags}


@pytest.mark.parametrize(
    ("ignored", "name", "content"),
    [
        ("local_settings.py", "local_settings.py", 'DB_PASSWORD = "{}"\n'),
        (".streamlit/", ".streamlit/secrets.toml", 'password = "{}"\n'),
        ("private/", "private/prod/app.json", '{{"token": "{}"}}'),
        (".pgpass", ".pgpass", "db:5432:shop:me:{}\n"),
        (".env", ".env", "# A long file\n" * 6000 + "API_KEY={}\n"),
    ],
    ids=["code", "folder", "nested folder", "columns", "long"],
)
async def test_values_are_learnt_from_any_ignored_settings(reviews, api, ignored, name, content):
    reviews.repo.write(".gitignore", ignored)
    reviews.repo.write(name, content.format(VALUE))
    reviews.repo.write("client.go", f'connect("{VALUE}")\n')
    await reviews.work()
    assert f'+connect("[withheld: a value in {name}]")' in api.seen()[0].text


async def test_a_password_under_any_name_is_masked_and_a_model_name_is_not(reviews, api):
    reviews.repo.write(".gitignore", ".env")
    reviews.repo.write(".env", "MAILGUN=Summer2024!\nMODEL=gpt-4o-mini\n")
    reviews.repo.write("client.go", 'connect("Summer2024!", "gpt-4o-mini")\n')
    await reviews.work()
    assert '+connect("[withheld: a value in .env]", "gpt-4o-mini")' in api.seen()[0].text


async def test_a_secret_of_the_environment_is_masked(reviews, api, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", VALUE)
    monkeypatch.setenv("PWD", "/srv/Shop2")
    steps = [Step(command="echo $DB_PASSWORD; pwd", exit_code=0, output=f"{VALUE}\n/srv/Shop2")]
    await reviews.work(AgentActivity(request="Look", steps=steps))
    assert VALUE not in api.seen()[0].text and "/srv/Shop2" in api.seen()[0].text


async def test_a_web_address_in_a_file_of_secrets_shows_only_its_host(reviews, api):
    reviews.repo.write(".npmrc", "registry=https://me:wombat@other.example/wombat\n")
    await reviews.work()
    assert "+registry=https://other.example/[withheld" in api.seen()[0].text
    assert "wombat" not in api.seen()[0].text


async def test_a_value_that_the_change_removes_is_masked_too(reviews, api):
    reviews.repo.write(".env", f"SMTP_KEY={VALUE}\nMODE=test\n")
    reviews.repo.commit()
    reviews.repo.write(".env", "MODE=live\n")
    await reviews.work()
    assert "+MODE=[withheld" in api.seen()[0].text and VALUE not in api.seen()[0].text


async def test_a_plan_is_masked_before_any_change_has_begun(reviews, api):
    api.always("plan-review", verdicts())
    reviews.repo.write(".env", "API_KEY=print in greet\n")
    await reviews.plan()
    assert "title: Call [withheld: a value in .env]" in api.seen()[0].text


KUBECONFIG = """\
apiVersion: v1
users:
- name: wombat
  user:
    admin: {}
    notes: |
      wombat on stilts
"""
DATA = {
    ".env": "# was wombat\nADMIN={}\nexport PIN=4711\nMOTTO='wombat(1) | x'\nDEBUG=true\n",
    ".env-local": 'admin={} # wombat\r\nCERT="wombat\r\nwombatAA==\r\nwombat"\r\n',
    ".dev.vars": 'ADMIN = "{}"\nDB=postgres://wombat@wombat/db\n',
    ".streamlit/secrets.toml": '[db]\nadmin = "{}"\nusers = [\n  "wombat",\n]\n',
    "prod.auto.tfvars": 'admin = "{}"\ntags = {{\n  pin = 4711\n}}\nmore = ["wombat"]\n',
    "terraform.tfstate": '{{\n  "a": {{"admin": "{}", "pin": 4711}},\n  "b": "wombat \\": x"\n}}\n',
    "service-account.json": '{{"admin":"{}","ids":["wombat",4711]}}\n',
    "kubeconfig": KUBECONFIG,
    ".htpasswd": "admin:{}\n",
    ".my.cnf": "[client]\nadmin = {}\n; wombat\n",
    ".npmrc": "//example.com/:admin={}\n@team:registry=https://example.com/wombat\n",
    ".aws/credentials": "[default]\nadmin={}\n",
}


@pytest.mark.parametrize("how", ["new", "changed", "deleted", "renamed"])
async def test_a_data_file_of_secrets_shows_its_keys_and_no_value(reviews, api, how):
    repo, padding = reviews.repo, "".join(f"line{n}: wombat\n" for n in range(30))
    if how != "new":
        for name, text in DATA.items():
            repo.write(name, text.format("wombat") + padding.replace("line", name.strip(".")[:3]))
        repo.commit()
    for number, (name, text) in enumerate(DATA.items()):
        if how in ("deleted", "renamed"):
            (repo.path / name).unlink()
        if how != "deleted":
            content = text.format("numbat") + padding.replace("line", name.strip(".")[:3])
            repo.write(f"notes{number}.txt" if how == "renamed" else name, content)
    repo.write("app.py", "line3 = admin\n")
    entries = [{"search": "[wn][ou]mba."}, {"read": ".dev.vars"}, {"read": "notes3.txt"}]
    api.on("work-review", look(*entries))
    assert (await reviews.work()).status == "approved"
    assert len(api.seen()) == 2
    text = api.seen()[-1].text
    assert [word for word in ("wombat", "numbat", "4711") if word in text] == []
    for piece in ("ADMIN=[withheld", "DEBUG=true", "[db]", '{"admin":[withheld', "admin:[withheld"):
        assert piece in text


@pytest.mark.parametrize("name", [".env.py", ".envrc", "id_rsa_loader.py", "bin/credentials"])
async def test_code_with_the_name_of_a_file_of_secrets_stays_readable(reviews, api, name):
    start = "#!/bin/sh\n" if name.startswith("bin") else ""
    code = f'{start}API_KEY="{VALUE}"\n' + "use flake\n" * 400
    reviews.repo.write(name, code)
    reviews.repo.commit()
    reviews.repo.write(name, code + "MODE=loud\nimport os\n")
    api.on("work-review", look({"read": name, "end": 5}))
    await reviews.work()
    text = api.seen()[-1].text
    assert "+MODE=loud" in text and "+import os" in text
    assert 'API_KEY="[withheld' in text and VALUE not in text


async def test_commands_and_their_output_show_no_value_of_a_file_of_secrets(reviews, api):
    diff = "diff --git a/.env b/.env\n@@ -1 +1 @@\n+A=wombat\ndiff --git a/x b/x\n+kept\n"
    reviews.repo.write(".gitignore", ".env\n")
    reviews.repo.write(".env", "OWNER=wombat\nLEVEL=debug\n")
    reviews.repo.write("run.sh", "LEVEL=debug\n")
    steps = [
        Step(command="cat .e*; env", exit_code=0, output="OWNER=wombat\nSHELL=/bin/sh"),
        Step(command="echo ADMIN=wombat >> .env", exit_code=0),
        Step(command="cat > .dev.vars <<E\nADMIN='a wombat'\nE", exit_code=0),
        Step(command="grep -rnA1 ADMIN .", output="./.env:1:ADMIN=wombat\n./.env-2-B=wombat"),
        Step(command="MODE=fast git diff", exit_code=0, output=diff),
    ]
    await reviews.work(AgentActivity(request="Configure", steps=steps))
    text = api.seen()[0].text
    assert "wombat" not in text and "> +kept" in text and "MODE=fast" in text
    assert "SHELL=/bin/sh" in text and "+LEVEL=debug" in text
