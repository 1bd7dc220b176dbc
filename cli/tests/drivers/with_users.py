"""Who gets in, what they may do, and how far a name reaches."""

import socket
import subprocess

import pymongo
import pytest

PASSWORD = "pass wörd"


@pytest.fixture
def users(tmp_path):
    file = tmp_path / "users.jsonl"
    for name, role in [("ada", "readWrite"), ("b=o,b", "read")]:
        command = ["aggrow", "user", "add", name, "--role", role, "--users", file]
        subprocess.run(command, input=PASSWORD + "\n", text=True, check=True)
    return file


def writes(db):
    """A call for each way to write."""
    return [
        lambda: db.orders.insert_one({}),
        lambda: db.orders.update_one({}, {"$set": {"a": 1}}),
        lambda: db.orders.delete_many({}),
        lambda: db.orders.create_index("a"),
        lambda: db.orders.rename("other"),
        lambda: db.orders.aggregate([{"$out": "other"}]),
        lambda: db.orders.aggregate([{"$merge": "other"}]),
        lambda: db.create_collection("other"),
        lambda: db.orders.drop(),
        lambda: db.client.drop_database(db),
    ]


def test_the_users_file_is_private_and_holds_no_password(users):
    assert users.stat().st_mode & 0o077 == 0
    assert PASSWORD not in users.read_text()
    subprocess.run(["aggrow", "user", "remove", "ada", "--users", users], check=True)
    assert len(users.read_text().splitlines()) == 1


def test_another_address_needs_users(tmp_path):
    done = subprocess.run(
        ["aggrow", "serve", tmp_path, "--port", "0", "--bind", "192.0.2.1"], capture_output=True, text=True
    )
    assert done.returncode == 1 and "--users" in done.stderr


def test_roles(serve, users, tmp_path, code_of):
    server = serve("--users", users, tmp_path / "root")
    with (
        server.connect(username="ada", password=PASSWORD) as writer,
        server.connect(username="b=o,b", password=PASSWORD) as reader,
    ):
        writer.shop.orders.insert_many({"_id": n} for n in range(3))
        cursor = writer.shop.command("find", "orders", batchSize=1)["cursor"]["id"]
        assert {code_of(write) for write in writes(reader.shop)} == {13}
        assert reader.shop.orders.count_documents({}) == 3
        assert code_of(reader.shop.command, "getMore", cursor, collection="orders") == 13
    with server.connect() as stranger:
        assert stranger.admin.command("ping")["ok"]
        assert code_of(stranger.shop.orders.find_one) == 13
        assert code_of(stranger.list_database_names) == 13
        assert code_of(stranger.shop.orders.insert_one, {"text": "x" * 100_000}) == 13
    for name, password in [("ada", "wrong"), ("nobody", PASSWORD)]:
        with server.connect(username=name, password=password, authMechanism="SCRAM-SHA-256") as client:
            assert code_of(client.shop.orders.find_one) == 18


def test_tls(serve, users, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    subprocess.run([*request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    server = serve("--users", users, "--tls-cert", certificate, "--tls-key", key, tmp_path / "root")
    document = {"_id": 1, "text": "x" * 5_000_000}
    with server.connect(tlsCAFile=str(certificate), username="ada", password=PASSWORD) as client:
        client.shop.orders.insert_one(document)
        assert client.shop.orders.find_one() == document
    with pymongo.MongoClient("127.0.0.1", server.port, serverSelectionTimeoutMS=300) as plain:
        with pytest.raises(pymongo.errors.ServerSelectionTimeoutError):
            plain.admin.command("ping")


def test_read_only(serve, tmp_path, code_of):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "orders.jsonl").write_text('{"_id": 1}')
    with serve("--read-only", tmp_path).connect() as client:
        assert {code_of(write) for write in writes(client.shop)} <= {13, 20}
        assert client.shop.orders.find_one() == {"_id": 1}
    assert [path.name for path in tmp_path.rglob("*")] == ["shop", "orders.jsonl"]


def test_connections_are_bounded(serve, tmp_path):
    address = ("127.0.0.1", serve("--max-connections", 1, tmp_path).port)
    with socket.create_connection(address), socket.create_connection(address) as second:
        assert second.recv(1) == b""


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "secret.jsonl").write_text('{"_id": "secret"}')
    (tmp_path / "root" / "shop" / "parts").mkdir(parents=True)
    (tmp_path / "root" / "shop" / "orders.jsonl").write_text('{"_id": 1}')
    return tmp_path / "outside"


def answer(db, command):
    """The reply, without the message that may repeat a name."""
    return str({name: value for name, value in db.command(command, check=False).items() if name != "errmsg"})


def reaching(name):
    return [
        {"find": name},
        {"find": name, "filter": {"_id": "secret"}},
        *(
            {"aggregate": "orders", "pipeline": [stage], "cursor": {}}
            for stage in [
                {"$unionWith": name},
                {"$lookup": {"from": name, "pipeline": [], "as": "all"}},
                {"$out": name},
                {"$out": {"db": name, "coll": "new"}},
                {"$merge": {"into": {"db": name, "coll": "new"}}},
            ]
        ),
        {"insert": name, "documents": [{}]},
        {"drop": name},
    ]


def test_no_name_or_link_leaves_the_served_folder(serve, outside):
    root = outside.parent / "root"
    (root / "elsewhere").symlink_to(outside)
    (root / "shop" / "folder").symlink_to(outside)
    (root / "shop" / "file.jsonl").symlink_to(outside / "secret.jsonl")
    (root / "shop" / "parts" / "part.jsonl").symlink_to(outside / "secret.jsonl")
    names = ["elsewhere", "folder", "file", "parts", "..", "../../outside", "../../outside/secret", str(outside), "*"]
    with serve(root).connect() as client:
        replies = [answer(client.shop, command) for name in names for command in reaching(name)]
        replies += [answer(client.elsewhere, command) for command in reaching("secret") + reaching("new")]
        assert not [reply for reply in replies if "'_id': 'secret'" in reply]
        assert "elsewhere" not in client.list_database_names()
    assert [path.name for path in outside.iterdir()] == ["secret.jsonl"]
    assert sorted(path.name for path in outside.parent.iterdir()) == ["outside", "root"]


def test_one_database_has_no_siblings(serve, outside, code_of):
    (outside.parent / "root" / "sibling").mkdir()
    (outside.parent / "root" / "sibling" / "orders.jsonl").write_text('{"_id": 2}')
    with serve("--db", outside.parent / "root" / "shop").connect() as client:
        assert client.list_database_names() == ["shop"]
        assert client.shop.orders.find_one() == {"_id": 1}
        assert client.sibling.orders.find_one() is None
        assert client.sibling.list_collection_names() == []
        assert {code_of(write) for write in writes(client.sibling)} == {13}
        assert code_of(client.shop.orders.aggregate, [{"$out": {"db": "sibling", "coll": "new"}}]) == 13


def test_strangers_cannot_keep_users_out(serve, users, tmp_path):
    server = serve("--users", users, "--max-connections", 4, tmp_path / "root")
    strangers = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(4)]
    with server.connect(username="ada", password=PASSWORD) as client:
        assert client.list_database_names() == []
    assert strangers[0].recv(1) == b""
