import pytest

from tests.shell.permissions.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
