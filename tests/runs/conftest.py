import pytest
from support.service import TOKEN, Service


@pytest.fixture
def service(monkeypatch, tmp_path):
    """The stand-in for IBM's service, on whose clock the runner waits."""
    stand_in = Service()
    for name, value in stand_in.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("qdecide.experiments.backends.ibm.runner.time", stand_in)
    monkeypatch.setattr("urllib3.util.retry.Retry.sleep", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    yield stand_in
    stand_in.close()
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert TOKEN.encode() not in written
    assert not any(batch.is_open for batch in stand_in.batches.values())
