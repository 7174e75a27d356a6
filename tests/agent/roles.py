"""Calls every route and RPC as each role and as nobody, and prints who was let in: roles.py URL TOKEN…

The routes come from the OpenAPI file, the console's router and the contract, so none can be left out.
"""

import json
import re
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import grpc

REPOSITORY = Path(__file__).parents[2]
ROLES = ["nobody", "viewer", "operator", "admin"]
HOST = urlsplit(sys.argv[1]).netloc
TOKENS = dict(zip(ROLES, ["eltra_wrong", *sys.argv[2:]], strict=True))
FIELDS = urlencode({"name": "stamp", "schema": "dw", "context": "dev", "next": "/"})
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def request(method: str, path: str, body: str | None, headers: dict[str, str]) -> tuple[int, dict[str, str]]:
    connection = HTTPConnection(HOST)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, dict(response.getheaders())


def cookie(role: str) -> str:
    login = urlencode({"name": role, "password": f"{role}-password"})
    return request("POST", "/sign-in", login, FORM)[1].get("set-cookie", "").split(";")[0]


def api_admits(method: str, path: str, role: str) -> bool:
    body = '{"scenario": "stamp"}' if (method, path) == ("POST", "/api/sessions") else None
    headers = {} if role == "nobody" else {"Authorization": f"Bearer {TOKENS[role]}"}
    return request(method, path.replace("{id}", "1"), body, headers)[0] not in (401, 403)


def page_admits(method: str, path: str, session: str, origin: str = f"http://{HOST}") -> bool:
    path = path.replace("tokens/{id}", "tokens/999").replace("{id}", "1")
    headers = {"Cookie": session, "Origin": origin, **FORM}
    status, answer = request(method, f"{path}?{FIELDS}", FIELDS if method == "POST" else None, headers)
    assert status < 500, (path, status)
    return status != 403 and "sign-in?" not in answer.get("location", "")


def rpc_admits(name: str, role: str) -> bool:
    with grpc.insecure_channel(HOST) as channel:
        try:
            channel.unary_unary(f"/eltra.agent.v1.Agent/{name}")(
                b"", metadata=[("authorization", f"Bearer {TOKENS[role]}")]
            )
        except grpc.RpcError as error:
            assert error.code() != grpc.StatusCode.UNIMPLEMENTED, name
            return error.code() not in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED)
    return True


def lowest(admitted: list[bool]) -> str:
    assert admitted == sorted(admitted), admitted
    return ROLES[admitted.index(True)]


def main() -> None:
    found: dict[str, list[str]] = {role: [] for role in ROLES}
    described = json.loads((REPOSITORY / "host/agent/openapi.json").read_text())["paths"]
    served = re.findall(r'route\("([^"*]+)"', (REPOSITORY / "host/agent/src/api.rs").read_text())
    assert sorted(served) == sorted(described), served
    for path, operations in described.items():
        for method, operation in operations.items():
            role = lowest([api_admits(method.upper(), path, role) for role in ROLES])
            assert role == operation.get("x-role", "nobody"), (method, path, role)
            found[role].append(f"{method.upper()} {path}")
    for name in re.findall(r"rpc (\w+)", (REPOSITORY / "proto/eltra/agent/v1/agent.proto").read_text()):
        found[lowest([rpc_admits(name, role) for role in ROLES])].append(f"rpc {name}")
    cookies = [cookie(role) for role in ROLES]
    for path, handlers in re.findall(r'route\("([^"]+)", (.*)', (REPOSITORY / "host/console/src/lib.rs").read_text()):
        for method in [word.upper() for word in re.findall(r"\b(get|post)\(", handlers)] or ["GET"]:
            assert method == "GET" or not page_admits(method, path, cookies[-1], "http://127.0.0.1:1"), path
            # That ends a cookie's life.
            sessions = [cookie(role) for role in ROLES] if path == "/sign-out" else cookies
            found[lowest([page_admits(method, path, session) for session in sessions])].append(f"{method} {path}")
    for role in ROLES:
        print(f"{role}: {', '.join(found[role])}")
    assert request("GET", "/api/sessions", None, {"Cookie": cookies[-1]})[0] == 401
    assert not page_admits("GET", "/", f"{cookies[-1].split('=')[0]}={TOKENS['admin']}")


if __name__ == "__main__":
    main()
