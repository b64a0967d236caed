"""A local server that answers as GitHub's REST API documents, under Enterprise's `/api/v3`."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

REPOSITORY, NUMBER = "shop/pantry", 7
# A job's token, a person's, and the read-only one of a fork's job.
JOB, PERSON, FORK = "ghs_job", "ghp_person", "ghs_fork"
USERS = {
    JOB: {"login": "github-actions[bot]", "type": "Bot"},
    PERSON: {"login": "cook", "type": "User"},
    FORK: {"login": "github-actions[bot]", "type": "Bot"},
}
_CONCLUSIONS = "action_required cancelled failure neutral success skipped timed_out"
_DENIED = 403, {"message": "Resource not accessible by integration"}
_INVALID = 422, {"message": "Validation Failed", "errors": [{"field": "title", "code": "missing"}]}


class LocalGitHub(HTTPServer):
    """`head` is the pull request's commit. `faults` holds replies to give first, by request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/v3"
        self.head = None
        self.requests, self.runs, self.statuses, self.comments = [], [], [], []
        self.faults = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_comment(self, body, user):
        self.comments.append({"id": 100 + len(self.comments), "body": body, "user": user})
        return self.comments[-1]

    def answer(self, method, path, query, token, body):
        call = f"{method} {path.removeprefix('/api/v3').removeprefix(f'/repos/{REPOSITORY}')}"
        self.requests.append(call)
        if self.faults.get(call):
            return self.faults[call].pop(0)
        if token not in USERS:
            return 401, {"message": "Bad credentials"}
        if call == "GET /user":
            return (200, USERS[token]) if token == PERSON else _DENIED
        if not path.startswith(f"/api/v3/repos/{REPOSITORY}/"):
            return 404, {"message": "Not Found"}
        if method == "GET":
            return self._read(call, path, query)
        return _DENIED if token == FORK else self._write(call, token, body)

    def _read(self, call, path, query):
        pull = {"number": NUMBER, "state": "open", "head": {"sha": self.head}}
        if call == f"GET /pulls/{NUMBER}":
            return 200, pull
        if re.fullmatch(r"GET /commits/\w+/pulls", call):
            return 200, [{**pull, "number": 3, "state": "closed"}, pull]
        if call != f"GET /issues/{NUMBER}/comments":
            return 404, {"message": "Not Found"}
        size, page = (int(query.get(k, [usual])[0]) for k, usual in (("per_page", 30), ("page", 1)))
        following = f"{self.url}{path.removeprefix('/api/v3')}?per_page={size}&page={page + 1}"
        link = {"Link": f'<{following}>; rel="next"'} if page * size < len(self.comments) else {}
        return 200, self.comments[(page - 1) * size : page * size], link

    def _write(self, call, token, body):
        if call == "POST /check-runs":
            if token == PERSON:
                return 403, {"message": "You must authenticate via a GitHub App."}
            output = body["output"]
            is_sound = body["name"] and output["title"] and len(output["summary"].encode()) < 2**16
            if not is_sound or body["conclusion"] not in _CONCLUSIONS.split():
                return _INVALID
            self.runs.append(body)
            return 201, body
        if call.startswith("POST /statuses/"):
            is_sound = body["state"] in ("error", "failure", "pending", "success")
            if not is_sound or len(body["description"]) > 140:
                return _INVALID
            self.statuses.append(body | {"sha": call.rpartition("/")[2]})
            return 201, body
        if len(body["body"]) > 2**16:
            return _INVALID
        if call == f"POST /issues/{NUMBER}/comments":
            return 201, self.add_comment(body["body"], USERS[token])
        for comment in self.comments:
            if call == f"PATCH /issues/comments/{comment['id']}":
                comment.update(body)
                return 200, comment
        return 404, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        token = (self.headers["Authorization"] or "").removeprefix("Bearer ")
        status, reply, *headers = self.server.answer(
            self.command, url.path, parse_qs(url.query), token, json.loads(sent or "null")
        )
        self.send_response(status)
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_PATCH = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


def job_env(github, folder, head, token=JOB):
    """The variables of a GitHub Actions job, for a pull request whose commit is `head`."""
    github.head, event = head, folder / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": NUMBER, "head": {"sha": head}}}))
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_API_URL": github.url,
        "GITHUB_SERVER_URL": github.url.removesuffix("/api/v3"),
        "GITHUB_REPOSITORY": REPOSITORY,
        "GITHUB_RUN_ID": "12",
        "GITHUB_EVENT_PATH": str(event),
        "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
        "GITHUB_TOKEN": token,
    }
