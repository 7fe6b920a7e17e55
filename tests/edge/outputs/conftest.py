import pytest

from tests.support.devices import Modem, device
from tests.support.outputs import http_server


@pytest.fixture
def server():
    with http_server() as httpd:
        yield httpd


@pytest.fixture
def modem(_own_folder):
    with device("modem", mock := Modem()):
        yield mock


@pytest.fixture
def pins(monkeypatch):
    from gpiozero import Device
    from gpiozero.pins.mock import MockFactory

    monkeypatch.setattr(Device, "pin_factory", factory := MockFactory())
    yield factory
    factory.reset()
