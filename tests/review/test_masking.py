"""No secret reaches the reviewer or the report, by whatever way it comes into the evidence."""

import pytest

from delta_core.base.schema.activity import AgentActivity, Step
from delta_core.settings import Check
from tests.support.replies import verdicts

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


async def test_a_value_that_the_change_removes_is_masked_too(reviews, api):
    reviews.repo.write(".env", f"SMTP_KEY={VALUE}\nMODE=test\n")
    reviews.repo.commit()
    reviews.repo.write(".env", "MODE=live\n")
    await reviews.work()
    assert "+MODE=live" in api.seen()[0].text and VALUE not in api.seen()[0].text


async def test_a_plan_is_masked_before_any_change_has_begun(reviews, api):
    api.always("plan-review", verdicts())
    reviews.repo.write(".env", "API_KEY=print in greet\n")
    await reviews.plan()
    assert "title: Call [withheld: a value in .env]" in api.seen()[0].text
