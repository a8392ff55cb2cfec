import pytest

from gpuaas.client import Client, NotConfigured
from gpuaas.client.profile import Profile, find_profile, profile_path, save_profile

SAVED = Profile("https://gpu.example", "saved-key")


@pytest.fixture(autouse=True)
def _saved(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    save_profile(SAVED)


def test_the_profile_is_private():
    profile_path().chmod(0o644)
    save_profile(SAVED)
    assert profile_path().stat().st_mode & 0o777 == 0o600
    assert find_profile() == SAVED
    assert "saved-key" not in repr(SAVED)


def test_the_environment_wins_and_arguments_win_over_it(monkeypatch):
    monkeypatch.setenv("GPUAAS_API_KEY", "other\n")
    assert find_profile() == Profile(SAVED.url, "other")
    monkeypatch.setenv("GPUAAS_URL", "https://other.example/api/v1/")
    assert find_profile() == Profile("https://other.example", "other")
    assert find_profile("https://third.example", "third") == Profile("https://third.example", "third")


@pytest.mark.parametrize("url", ["https://other.example", "http://gpu.example", "https://gpu.example:8443"])
def test_the_saved_key_goes_to_no_other_address(monkeypatch, url):
    assert find_profile("https://GPU.example:443/") == SAVED
    monkeypatch.setenv("GPUAAS_URL", url)
    with pytest.raises(NotConfigured, match="is not sent to"):
        find_profile()


def test_bad_settings_are_explained():
    with pytest.raises(NotConfigured, match="must be like https://"):
        find_profile("gpu.example", "key")
    with pytest.raises(NotConfigured, match="Copy it again"):
        find_profile(api_key="key\u200b")
    profile_path().write_text("[]")
    with pytest.raises(NotConfigured, match=r"profile\.json cannot be read"):
        find_profile()
    profile_path().unlink()
    with pytest.raises(NotConfigured, match="gpuaas login"):
        find_profile()


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "all_proxy"])
def test_an_unusable_certificate_or_proxy_is_explained(monkeypatch, variable):
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv(variable, "absent://127.0.0.1")
    with pytest.raises(NotConfigured, match="Check SSL_CERT_FILE and the proxy variables"):
        Client()
