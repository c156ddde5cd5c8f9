import pytest

from tests.support.replies import verdicts

SUM = "0123456789abcdef" * 4
FORMATS = {
    "package-lock.json": (
        '{\n  "packages": {\n    "node_modules/left": {\n      "version": "VERSION",\n'
        '      "resolved": "https://HOST/left/-/left-VERSION.tgz",\n'
        '      "integrity": "sha512-SUM",\n'
        '      "dependencies": {\n        "other": "^1.0.0"\n      }\n    }\n  }\n}\n',
        "node_modules/left: version: 2.0.0, from https://evil.example",
    ),
    "yarn.lock": (
        'left@*:\n  version "VERSION"\n  resolved "https://HOST/left/-/left-VERSION.tgz#abc"\n'
        "  integrity sha512-SUM\n",
        "left@*: version 2.0.0, from https://evil.example",
    ),
    "pnpm-lock.yaml": (
        "packages:\n  left@VERSION:\n    resolution: {integrity: sha512-SUM}\n",
        "left@2.0.0",
    ),
    "Cargo.lock": (
        '[[package]]\nname = "left"\nversion = "VERSION"\nsource = "registry+https://HOST/index"\n'
        'checksum = "SUM"\n',
        "left: version = 2.0.0, source = registry+https://evil.example/index",
    ),
    "uv.lock": (
        '[[package]]\nname = "left"\nversion = "VERSION"\nwheels = [\n'
        + '    { url = "https://HOST/a/left-VERSION-py3.whl", hash = "sha256:SUM" },\n' * 30
        + "]\n",
        "left wheels: from https://evil.example",
    ),
    "go.sum": ("HOST/left vVERSION h1:SUM=\n", "evil.example/left v2.0.0"),
    "Gemfile.lock": (
        "GEM\n  remote: https://HOST/\n  specs:\n    left (VERSION)\n      other (>= 1)\n",
        "specs: left (2.0.0)",
    ),
}


@pytest.fixture
def show(reviews, api):
    async def show(name, before, after):
        api.always("work-review", verdicts())
        reviews.repo.write(name, before)
        reviews.repo.commit()
        reviews.repo.write(name, after)
        await reviews.work()
        return api.seen()[0].text

    return show


def fill(name, version="1.0.0", host="good.example", checksum=SUM):
    return (
        FORMATS[name][0].replace("VERSION", version).replace("HOST", host).replace("SUM", checksum)
    )


@pytest.mark.parametrize("name", FORMATS)
async def test_a_lock_file_is_shown_as_its_packages_versions_and_hosts(show, name):
    text = await show(name, fill(name), fill(name, "2.0.0", "evil.example"))
    assert f" +{FORMATS[name][1]}\n" in text and SUM not in text


async def test_a_change_of_only_a_checksum_is_shown_as_a_diff(show):
    text = await show("Cargo.lock", fill("Cargo.lock"), fill("Cargo.lock", checksum="f" * 64))
    assert f'+checksum = "{"f" * 64}"' in text


async def test_another_packages_archive_is_shown_with_its_whole_address(show):
    before = fill("yarn.lock")
    text = await show("yarn.lock", before, before.replace("left/-/left", "bad/-/bad"))
    assert "https://good.example/bad/-/bad-1.0.0.tgz" in text
