import pytest

from support.servos import start_twin_servos


@pytest.fixture
def twin(tmp_path):
    with start_twin_servos(tmp_path) as twin:
        yield twin
