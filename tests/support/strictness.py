"""What the real Messages API rejects. Where its documentation leaves doubt, so does this."""

import json
import re

from tests.support.seen import blocks, digest

FIELDS = {
    "model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "thinking",
    "output_config", "cache_control", "metadata", "stop_sequences", "service_tier",
}  # fmt: skip
# For each type of block: the roles that may send it, its required fields and its optional ones.
BLOCKS = {
    "text": ("system user assistant", "text", "cache_control citations"),
    "image": ("user", "source", "cache_control"),
    "document": ("user", "source", "cache_control title context citations"),
    "tool_use": ("assistant", "id name input", "cache_control"),
    "tool_result": ("user", "tool_use_id", "content is_error cache_control"),
    "thinking": ("assistant", "thinking signature", ""),
    "redacted_thinking": ("assistant", "data", ""),
}
KEYWORDS = {
    "type", "properties", "required", "additionalProperties", "items", "minItems", "enum", "const",
    "anyOf", "allOf", "$ref", "$defs", "title", "description", "default", "format", "pattern",
}  # fmt: skip
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Invalid(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message):
    if not condition:
        raise Invalid(message)


def thinks(model):
    return "-4-5" not in model


def signature(before, thought):
    return digest(before, thought)


def validate(seen):
    body = seen.body
    check_fields("body", body, {"model", "max_tokens", "messages"}, FIELDS)
    text = json.dumps(body, ensure_ascii=False)
    require(not re.search("[\ud800-\udfff]", text), "The body is not valid JSON: lone surrogate")
    _parameters(body)
    _tools(body.get("tools", []))
    _schemas(body)
    for block in blocks(body.get("system")):
        _block("system", "system", block)
    _messages(body["messages"])
    marks = sum("cache_control" in part.block for part in seen.parts) + ("cache_control" in body)
    require(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
    for part in seen.parts:
        if part.block.get("type") == "thinking":
            require(
                part.block["signature"] == signature(part.before, part.block["thinking"]),
                "messages: Invalid `signature` in `thinking` block: it or its prefix was changed",
            )


def check_fields(where, value, required, optional):
    require(isinstance(value, dict), f"{where}: Input should be an object")
    for name in set(required) - set(value):
        raise Invalid(f"{where}.{name}: Field required")
    for name in set(value) - set(required) - set(optional):
        raise Invalid(f"{where}.{name}: Extra inputs are not permitted")


def _parameters(body):
    modern = thinks(body["model"])
    most = 128_000 if modern else 64_000
    require(0 <= body["max_tokens"] <= most, f"max_tokens: {body['max_tokens']} > {most}")
    if "thinking" in body:
        check_fields("thinking", body["thinking"], {"type"}, {"display"})
        adaptive = body["thinking"]["type"] == "adaptive"
        require(modern and adaptive, "This type of thinking is not supported on this model")
    output = body.get("output_config", {})
    check_fields("output_config", output, (), {"effort", "format"})
    if "effort" in output:
        known = output["effort"] in ("low", "medium", "high", "xhigh", "max")
        require(modern and known, "This model does not support this effort parameter")
    if "tool_choice" in body:
        require(body.get("tools"), "tool_choice may only be given along with tools")
        require(
            body["tool_choice"]["type"] in ("auto", "none"), "Forced tool_choice is not allowed"
        )


def _tools(tools):
    for tool in tools:
        optional = {"description", "strict", "cache_control", "eager_input_streaming"}
        check_fields("tools", tool, {"name", "input_schema"}, optional)
        require(NAME.fullmatch(tool["name"]), f"tools.name: should match {NAME.pattern}")
        schema = tool["input_schema"]
        require(schema.get("type") == "object", "tools.input_schema.type: should be 'object'")
        combined = {"oneOf", "anyOf", "allOf"} & set(schema)
        require(not combined, "tools.input_schema: no oneOf, allOf or anyOf at the top level")
    require(len({tool["name"] for tool in tools}) == len(tools), "tools: Names must be unique")


def _schemas(body):
    schemas = [tool["input_schema"] for tool in body.get("tools", []) if tool.get("strict")]
    require(len(schemas) <= 20, "Too many strict tools")
    if form := body.get("output_config", {}).get("format"):
        check_fields("output_config.format", form, {"type", "schema"}, ())
        require(form["type"] == "json_schema", "output_config.format.type: not 'json_schema'")
        schemas.append(form["schema"])
    optional = unions = 0
    for node in (node for schema in schemas for node in list_schema_nodes(schema, schema, ())):
        for keyword in set(node) - KEYWORDS:
            raise Invalid(f"Invalid schema: '{keyword}' is not supported")
        require(node.get("minItems", 0) <= 1, "Invalid schema: 'minItems' above 1")
        if node.get("type") == "object":
            closed = node.get("additionalProperties") is False
            require(closed, "Invalid schema: 'additionalProperties' must be false")
        properties = node.get("properties", {})
        optional += len(set(properties) - set(node.get("required", ())))
        unions += sum("anyOf" in p or isinstance(p.get("type"), list) for p in properties.values())
    require(optional <= 24, f"Invalid schema: {optional} optional parameters, limit 24")
    require(unions <= 16, f"Invalid schema: {unions} parameters with union types, limit 16")


def list_schema_nodes(node, root, trail):
    yield node
    if reference := node.get("$ref"):
        target = root.get("$defs", {}).get(reference.removeprefix("#/$defs/"))
        require(target is not None, f"Invalid schema: external or unknown $ref {reference}")
        require(reference not in trail, "Invalid schema: recursion is not supported")
        yield from list_schema_nodes(target, root, (*trail, reference))
    children = [
        *node.get("properties", {}).values(),
        *node.get("anyOf", ()),
        *node.get("allOf", ()),
    ]
    for child in children + ([node["items"]] if "items" in node else []):
        yield from list_schema_nodes(child, root, trail)


def _messages(messages):
    require(messages, "messages: at least one message is required")
    used, waiting = set(), []
    for index, message in enumerate(messages):
        where = f"messages.{index}"
        check_fields(where, message, {"role", "content"}, ())
        require(message["role"] in ("user", "assistant"), f"{where}.role: unexpected role")
        require(message["content"], f"{where}: all messages must have non-empty content")
        content = blocks(message["content"])
        for block in content:
            _block(where, message["role"], block)
        results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        leading = [block.get("tool_use_id") for block in content[: len(waiting)]]
        require(
            set(waiting) <= set(leading),
            f"{where}: `tool_use` ids were found without `tool_result` blocks immediately after",
        )
        require(len(results) == len(waiting), f"{where}: unexpected `tool_use_id` in `tool_result`")
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        for call_id in waiting:
            require(call_id not in used, f"{where}: `tool_use` ids must be unique")
            used.add(call_id)
        require(content[-1]["type"] != "thinking", f"{where}: the final block cannot be `thinking`")
    require(messages[0]["role"] == "user", "messages: the first message must be the user's")
    require(messages[-1]["role"] == "user", "This model does not support assistant prefill")


def _block(where, role, block):
    kind = block.get("type")
    require(kind in BLOCKS, f"{where}: unknown block type {kind!r}")
    roles, required, optional = BLOCKS[kind]
    require(role in roles.split(), f"{where}: `{kind}` blocks are not for the {role} role")
    check_fields(f"{where}.{kind}", block, ["type", *required.split()], optional.split())
    if kind == "text":
        require(block["text"].strip(), f"{where}: text content blocks must be non-empty")
    elif kind == "image" and block["source"]["type"] == "base64":
        require(block["source"]["media_type"] in IMAGE_TYPES, f"{where}: unsupported media_type")
    elif kind == "tool_use":
        require(NAME.fullmatch(block["id"]), f"{where}.tool_use.id: should match {NAME.pattern}")
        require(isinstance(block["input"], dict), f"{where}.tool_use.input: should be an object")
    elif kind == "tool_result":
        content = block.get("content")
        require(content or not block.get("is_error"), f"{where}: an error result cannot be empty")
        for inner in content if isinstance(content, list) else ():
            _block(where, role, inner)
