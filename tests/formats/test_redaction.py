import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.redaction import Redactor


@pytest.mark.parametrize(
    ("kind", "text", "clean"),
    [
        ("text", "https://me:p@ss@host/x.git@main", "https://host/x.git@main"),
        ("text", "https://ghp_abc@host/x ssh://git@host/x", "https://host/x ssh://git@host/x"),
        ("text", "https://h/a.tgz?v=1&sig=abc#sha256=0", "https://h/a.tgz?v=1&sig=_#sha256=0"),
        ("text", "unknown variable 'report_password=abc'", "unknown variable 'report_password=_'"),
        ("text", "-DAPI_TOKEN=abc MYSQL_PWD=abc PWD=/x", "-DAPI_TOKEN=_ MYSQL_PWD=_ PWD=/x"),
        ("text", "IDENTIFIED WITH ed BY 'it''s'", "IDENTIFIED WITH ed BY '_'"),
        ("text", "SET PASSWORD = PASSWORD('a b')", "SET PASSWORD = PASSWORD('_')"),
        ("options", "password = a b&c\r\nport = 1", "password = _\r\nport = 1"),
        ("options", "# wsrep_sst_auth=root:abc", "# wsrep_sst_auth=_"),
        ("options", 'loose-password2 = "a#b" # old', 'loose-password2 = "_" # old'),
        ("options", '{% set pw = "abc" %}\npass = {{ pw }}', '{% set pw = "_" %}\npass = {{ pw }}'),
        ("code", 'user "test"; pass "abc";', 'user "test"; pass "_";'),
        ("code", "local db_password = 'abc'", "local db_password = '_'"),
        ("code", 'sql = "CREATE USER a IDENTIFIED BY \\"abc\\""', None),
        ("code", "+export GITHUB_TOKEN=abc", "+export GITHUB_TOKEN=_"),
    ],
)
def test_a_credential_is_known_by_where_it_stands(kind, text, clean):
    found = Redactor().text(text, kind).replace("REDACTED-1", "_")
    assert found == (clean or text.replace("abc", "_"))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("options", "secure_auth = ON\nmysql_native_password=FORCE\ninnodb_ft_min_token_size = 33"),
        ("options", "password =\nkey_buffer_size = 8M\nbypass = fast\nold_passwords = 2"),
        ("text", "Access denied for user 'a'@'localhost' (using password: YES)"),
        ("code", "+  token= next_token(lex);\n+  password=thd->password;"),
        ("code", "con:query(\"SELECT 1 FROM t WHERE token = 'abc' AND password='%s'\")"),
    ],
)
def test_what_only_looks_like_one_is_left_alone(kind, text):
    assert Redactor().text(text, kind) == text


@pytest.mark.parametrize(
    "setting",
    [
        "x=me:HUSH",
        "x=me:HUSH@tcp(host)/db",
        "x=mysql://me:HUSH@host/db",
        "x=h=host,u=me,p=HUSH",
        "x=Server=host;Pwd=HUSH",
        "encrypt-key=$HUSH",
        "init_sql=CREATE SERVER s FOREIGN DATA WRAPPER mysql OPTIONS (PASSWORD 'HUSH')",
        "init_sql=CREATE TABLE t (a INT) CONNECTION='mysql://me:HUSH@host/db/t'",
        "init_sql=ALTER USER a IDENTIFIED BY 'HUSH1' REPLACE 'HUSH2'",
    ],
)
def test_a_credential_in_a_server_options_value_is_hidden(setting):
    hidden = Redactor().argument(setting)
    assert "HUSH" not in hidden
    assert Redactor().argument(hidden) == hidden


@pytest.mark.parametrize(
    "setting",
    [
        "innodb_data_file_path=ibdata1:12M:autoextend",
        "ssl_cipher=AES128-SHA:AES256-SHA",
        "default_time_zone=+01:00",
        "mysql_native_password=ON",
        "file_key_management_filekey=FILE:/etc/key",
        "init_sql=SELECT @a:=@b, 1 AS p FROM t WHERE a=1,p=2",
    ],
)
def test_a_server_options_ordinary_value_stays(setting):
    assert Redactor().argument(setting) == setting


@given(st.text("abcXYZ019 !#&'\"=$-", min_size=8, max_size=20).map("x{}x".format))
def test_a_value_that_was_set_is_removed_wherever_it_turns_up(secret):
    redactor = Redactor()
    manifest = {
        "command": ["bench", "--set", f"report_password={secret}"],
        "pins": [{"settings": [["report-password", secret], ["bare", None]]}],
        "variables": {"report_password": secret, "port": "0"},
    }
    assert redactor.json(manifest) == {
        "command": ["bench", "--set", "report_password=REDACTED-1"],
        "pins": [{"settings": [["report-password", "REDACTED-1"], ["bare", None]]}],
        "variables": {"report_password": "REDACTED-1", "port": "0"},
    }
    assert redactor.text(f"cannot use {secret}.") == "cannot use REDACTED-1."


def test_a_password_that_is_a_common_word_spoils_no_record():
    redactor = Redactor()
    record = {"password": "sysbench", "token": "measure", "suite": "sysbench", "purpose": "measure"}
    assert list(redactor.json(record).values()) == [
        "REDACTED-1",
        "REDACTED-2",
        "sysbench",
        "measure",
    ]


@pytest.mark.parametrize("key", ["subject", "reason"])
def test_prose_teaches_no_credential(key):
    redactor = Redactor()
    redactor.json({"build": {key: "unexpected token 'SELECT'"}})
    assert redactor.text("SELECT 1", "code") == "SELECT 1"
