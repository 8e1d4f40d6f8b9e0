"""The HTTP API, with every answer checked against dogear's own OpenAPI description."""

import http.client
import json
import re
from contextlib import closing
from typing import Any

from openapi_schema_validator import OAS30Validator

from .admin import Json, group_path
from .dogear import Dogear


class Api:
    def __init__(self, dogear: Dogear) -> None:
        self._dogear = dogear
        self.description: Json = json.loads(self._send("GET", "/openapi.json", None)[2])

    def call(self, method: str, path: str, body: Json | bytes | None = None) -> tuple[int, Any]:
        """The status, and the answer as JSON or as text."""
        status, media, text = self._send(method, path, json.dumps(body).encode() if isinstance(body, dict) else body)
        template = re.sub(r"^/v1/groups/[^/]+", "/v1/groups/{group}", path.partition("?")[0])
        responses = self.description["paths"][template][method.lower()]["responses"]
        described = responses.get(str(status), self.description["components"]["responses"]["Error"])
        answer = json.loads(text) if media == "application/json" else text
        schema = described["content"][media]["schema"] | {"components": self.description["components"]}
        OAS30Validator(schema).validate(answer)
        return status, answer

    def ask(self, method: str, path: str, body: Json | bytes | None = None) -> Any:
        status, answer = self.call(method, path, body)
        assert status == 200, answer
        return answer

    def get(self, group: str, what: str) -> Any:
        return self.ask("GET", group_path(group, what))

    def post(self, group: str, what: str, **fields: object) -> Any:
        return self.ask("POST", group_path(group, what), fields)

    def lag(self, group: str) -> Json:
        """Empty until dogear knows of the group."""
        status, answer = self.call("GET", group_path(group, "lag"))
        assert status in (200, 404), answer
        return dict(answer) if status == 200 else {}

    def events(self, group: str) -> list[Json]:
        """The history without its samples."""
        return list(self.get(group, "history?samples=false")["entries"])

    def _send(self, method: str, path: str, body: bytes | None) -> tuple[int, str, str]:
        with closing(http.client.HTTPConnection(*self._dogear.http, timeout=120)) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.headers.get_content_type(), response.read().decode()
