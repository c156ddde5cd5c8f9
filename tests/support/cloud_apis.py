"""The Messages API as Bedrock, Vertex and Foundry serve it, on the loopback interface."""

import base64
import json
import re
import struct
import zlib
from functools import cache

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.api import KEY, FakeApi
from tests.support.strictness import require

AWS_KEY_ID = "AKIATESTNOTAREALKEY0"
AWS_SECRET = "test/not-a-real-aws-secret"
BEDROCK_ERRORS = {
    400: "ValidationException",
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
}


class BedrockApi(FakeApi):
    """Takes a signed request or an API key, and streams in AWS's binary framing."""

    path = re.compile(r"/model/(?P<model>[^/]+)/invoke-with-response-stream")
    stream_type = "application/vnd.amazon.eventstream"

    def __init__(self):
        super().__init__()
        self.models = {f"global.anthropic.{model}" for model in self.models}

    @property
    def environment(self):
        return {
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
            "AWS_ACCESS_KEY_ID": AWS_KEY_ID,
            "AWS_SECRET_ACCESS_KEY": AWS_SECRET,
            "AWS_REGION": "eu-west-1",
        }

    def read_key(self, headers, path, payload):
        given = headers.get("authorization", "")
        if not (signed := re.search(r"SignedHeaders=([^,]+), Signature=(\w+)", given)):
            return given.removeprefix("Bearer ")
        covered = {name: headers[name] for name in signed[1].split(";")}
        request = AWSRequest("POST", self.url + path, headers=covered, data=payload)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials(AWS_KEY_ID, AWS_SECRET), "bedrock", "eu-west-1")
        text = signer.string_to_sign(request, signer.canonical_request(request))
        return KEY if signer.signature(text, request) == signed[2] else "a wrong signature"

    def translate(self, seen):
        require("stream" not in seen.wire, "stream: Extra inputs are not permitted")
        return {**_move_model_to_body(self, seen), "stream": True}

    def describe_failure(self, failure, model):
        return {"message": failure.message}

    def list_failure_headers(self, failure):
        kind = BEDROCK_ERRORS.get(failure.status, "InternalServerException")
        return [*super().list_failure_headers(failure), ("x-amzn-errortype", f"{kind}:internal")]

    def encode_event(self, event):
        if event["type"] == "error":
            headers = {":message-type": "exception", ":exception-type": "throttlingException"}
            return _frame(headers, {"message": event["error"]["message"]})
        chunk = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
        return _frame({":message-type": "event", ":event-type": "chunk"}, chunk)


class VertexApi(FakeApi):
    """Also stands in for Google's token service, which the service account's file points at."""

    path = re.compile(
        r"/v1/projects/shop/locations/europe-west1/publishers/anthropic/models/"
        r"(?P<model>[^/]+):streamRawPredict"
    )

    def __init__(self, folder):
        super().__init__()
        self._account_file = folder / "service-account.json"

    @property
    def environment(self):
        account = {
            "type": "service_account",
            "project_id": "shop",
            "client_email": "delta@example.invalid",
            "private_key": _make_private_key(),
            "token_uri": f"{self.url}/token",
        }
        self._account_file.write_text(json.dumps(account))
        return {
            "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
            "CLOUD_ML_REGION": "europe-west1",
            "GOOGLE_APPLICATION_CREDENTIALS": str(self._account_file),
        }

    def answer_elsewhere(self, path):
        if path == "/token":
            return {"access_token": KEY, "expires_in": 3600, "token_type": "Bearer"}
        return super().answer_elsewhere(path)

    def translate(self, seen):
        return _move_model_to_body(self, seen)

    def describe_failure(self, failure, model):
        return [{"error": {"code": failure.status, "message": failure.message}}]


class FoundryApi(FakeApi):
    path = re.compile(r"/anthropic/v1/messages")

    @property
    def environment(self):
        return {
            "ANTHROPIC_FOUNDRY_BASE_URL": f"{self.url}/anthropic",
            "ANTHROPIC_FOUNDRY_API_KEY": KEY,
        }

    def read_key(self, headers, path, payload):
        return headers.get("x-api-key")


def _move_model_to_body(api, seen):
    """Bedrock and Vertex take the model in the path, and the API's version in the body."""
    require("model" not in seen.wire, "model: Extra inputs are not permitted")
    require("anthropic_version" in seen.wire, "anthropic_version: Field required")
    body = {name: value for name, value in seen.wire.items() if name != "anthropic_version"}
    return {**body, "model": api.path.fullmatch(seen.path)["model"]}


def _frame(headers, value):
    """One message of an AWS event stream: lengths, string headers, a payload and checksums."""
    head = b"".join(
        struct.pack("B", len(name))
        + name.encode()
        + struct.pack(">BH", 7, len(text))
        + text.encode()
        for name, text in {**headers, ":content-type": "application/json"}.items()
    )
    payload = json.dumps(value).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(payload), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + payload
    return message + struct.pack(">I", zlib.crc32(message))


@cache
def _make_private_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()
