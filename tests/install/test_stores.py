from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
import redis


def test_the_stores_answer_with_their_credentials(fresh_stores):
    with psycopg.connect(fresh_stores["GPUAAS_DATABASE_URL"]) as connection:
        assert connection.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (0,)
    with redis.Redis.from_url(fresh_stores["GPUAAS_REDIS_URL"]) as client:
        assert client.dbsize() == 0


def test_the_stores_refuse_a_client_with_no_password(postgres, redis_url):
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(host="127.0.0.1", port=postgres.port, user="gpuaas", dbname="gpuaas")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", urlsplit(redis_url).port, retry=None).ping()


def test_the_stores_listen_on_loopback_only(postgres, redis_url):
    ports = {postgres.port, urlsplit(redis_url).port}
    listeners = [c.laddr for c in psutil.net_connections("tcp") if c.status == "LISTEN" and c.laddr.port in ports]
    assert set(listeners) == {("127.0.0.1", port) for port in ports}
