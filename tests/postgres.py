"""Fixtures for a real PostgreSQL on loopback."""

import pytest

from benchmarks.postgres import running_postgres


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    return postgres_server.new_database()
