"""What a JDBC URL names, and that no part of a password gets out of one."""

import itertools
import random

import pytest

import spark_profiler as sp
from spark_profiler.engine.databases import secret_values, shown, shown_by_first_release, without_secrets

ORACLE = "jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST={})(PORT=1521))(CONNECT_DATA=(SERVICE_NAME={})))"
URLS = [
    *(f"jdbc:sqlserver://h;instanceName={name};database=d" for name in ("PROD", "TEST")),
    *(f"jdbc:sqlserver://;serverName={name}" for name in "ab"),
    *(f"jdbc:sqlserver://h;database={{{name}}}" for name in ("x", "y", "x;y")),
    *(f"jdbc:sqlserver://h;portNumber={port}" for port in (1433, 1434)),
    *(ORACLE.format(*pair) for pair in itertools.product("ab", "st")),
    *(f"jdbc:oracle:thin:@tcps://{host}:2484/{service}" for host, service in itertools.product("ab", "st")),
    *(f"jdbc:oracle:thin:/@{alias}" for alias in ("prod_high", "test_high")),
    *(f"jdbc:oracle:thin:@h:1521:{sid}" for sid in "ab"),
    *(f"jdbc:postgresql://a:1,b:2/{name}" for name in ("x", "y", "x%20y", "x$y")),
    *(f"jdbc:postgresql://[::1]:5432/{name}" for name in "xy"),
    *(f"jdbc:postgresql://h/d?ssl=true&currentSchema={name}" for name in "xy"),
    *(f"jdbc:postgresql://h/d?options=-c%20search_path%3D{name}" for name in "xy"),
    *(f"jdbc:mysql://address=(host={host})(port=1)/{name}" for host, name in itertools.product("ab", "xy")),
    *(f"jdbc:snowflake://a.snowflakecomputing.com/?db={name}&warehouse=w" for name in "xy"),
    *(f"jdbc:teradata://h/TMODE=ANSI,DATABASE={name}" for name in "xy"),
    *(f"jdbc:sqlite:/home/me@corp/{name}.db" for name in "xy"),
    "jdbc:postgresql://h/d?sslrootcert=/home/me@corp.com/root.crt",
    "jdbc:hive2://h:10000/d;principal=hive/h@REALM",
]


def test_different_databases_are_shown_apart_and_none_is_refused():
    assert len({shown(url) for url in URLS} - {"the database"}) == len(URLS)
    assert [without_secrets(url) for url in URLS] == [(url, {}) for url in URLS]


def test_settings_that_choose_no_database_are_not_shown():
    plain = "jdbc:sqlserver://h;database=d;instanceName=PROD"
    assert shown("jdbc:sqlserver://h;encrypt=true;instanceName=PROD;password={a;database=b};database=d") == plain
    assert shown("jdbc:sqlserver://h;database=d", {"instanceName": "PROD", "password": "x", "encrypt": "true"}) == plain


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:mysql://u:12/PW@h",
        "jdbc:mysql://u:12?a=PW@h/d",
        "jdbc:mysql://u:PW/d",
        "jdbc:mysql://u:PW%40h/d",
        "jdbc:mysql:u:PW@h",
        "jdbc:mysql://a:1,u:PW@b:2/d",
        "jdbc:mysql://(host=h,user=u,password=PW)/d",
        "jdbc:postgresql://h/d?password=a&PW@b",
        "jdbc:oracle:thin:scott/PW",
        'jdbc:oracle:thin:scott/"PW@x"@//h/s',
    ],
)
def test_a_login_is_refused_and_never_shown(url):
    with pytest.raises(sp.RequestError, match="holds a login") as caught:
        without_secrets(url)
    assert "PW" not in f"{caught.value} {shown(url)}"


def test_no_password_before_a_host_is_shown_whatever_signs_it_has():
    seeded = random.Random(1)
    for _ in range(2000):
        password = "".join(seeded.choices(["12", "Zq", *"/;?&:,@#%()[]\\ "], k=seeded.randint(1, 6)))
        url = f"jdbc:{seeded.choice(['mysql', 'postgresql', 'sqlserver'])}://u:{password}@h{seeded.choice(['', '/d'])}"
        assert shown(url) == "the database"
        with pytest.raises(sp.RequestError):
            without_secrets(url)


@pytest.mark.parametrize("name", ["passwd", "pass", "passphrase", "apiKey", "private_key", "net.wallet_password"])
def test_secrets_under_other_names_leave_the_url(name):
    assert without_secrets(f"jdbc:x://h/d?{name}=PW&bypass=1") == ("jdbc:x://h/d?bypass=1", {name: "PW"})


def test_only_secrets_are_withheld_from_messages():
    properties = {"useSSL": "true", "connectTimeout": "1", "useTokenCache": "true", "accessToken": "t", "sslkey": "k"}
    assert secret_values(properties) == ["t", "k"]


@pytest.mark.parametrize(
    ("url", "text"),
    [
        ("jdbc:sqlserver://h;instanceName=PROD;pwd={;database=x};database=d", "jdbc:sqlserver://h;database=d"),
        ("jdbc:postgresql://a:1,b:2/d?password=x", "jdbc:postgresql://a:1"),
        ("jdbc:postgresql://h/d?currentSchema=s", "jdbc:postgresql://h/d"),
        (ORACLE.format("h", "s"), "jdbc:oracle:thin:@"),
    ],
)
def test_the_text_that_named_the_first_histories(url, text):
    assert shown_by_first_release(url) == text
