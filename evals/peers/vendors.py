"""A stand-in for each kind of model server, which refuses what its vendor's docs or SDK say that it refuses.

The answers are scripted: a dict is a structured answer, `(tool, arguments)` a call, and a string plain text. So these
test the wire, and say nothing about any real model.
"""

import json
from collections import deque
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from evals.peers.web import JsonServer

KEY = "the-shops-own-key"


class Refuse(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


@dataclass
class Wait:
    """A scripted 429."""

    seconds: int


@dataclass
class Said:
    text: str | None
    call: tuple | None
    is_cut_off: bool
    read: int
    written: int


class Vendor(JsonServer):
    reasoning = 0  # The tokens that the model thinks for, which count against its limit.
    key = KEY

    def __init__(self, *replies):
        self.replies, self.requests = deque(replies), []

    def answer(self, method, path, headers, body):
        self.requests.append(request := json.loads(body))
        try:
            if self.replies and isinstance(self.replies[0], Wait):
                return self.throttle(self.replies.popleft().seconds)
            return 200, self.serve(urlsplit(path), headers, request)
        except Refuse as refusal:
            return refusal.status, self.error(refusal)

    def throttle(self, seconds):
        return 429, self.error(Refuse("Rate limit reached.", 429)), ("Retry-After", str(seconds))

    def say(self, prompt, limit, tools):
        """A structured answer comes as a call where a tool was offered for it."""
        read = len(json.dumps(prompt)) // 4
        if limit and limit <= self.reasoning:
            return Said("", None, True, read, limit)
        reply = self.replies.popleft()
        if isinstance(reply, dict) and tools:
            reply = (tools[0], reply)
        if isinstance(reply, tuple):
            return Said(None, reply, False, read, self.reasoning + 20)
        return Said(reply if isinstance(reply, str) else json.dumps(reply), None, False, read, self.reasoning + 40)


def require(condition, message, status=400):
    if not condition:
        raise Refuse(message, status)


def objects_in(schema):
    if isinstance(schema, dict) and schema.get("type") == "object":
        yield schema
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from objects_in(part)


def check_strict(schema):
    for each in objects_in(schema):
        require(each.get("additionalProperties") is False, "'additionalProperties' is required to be false.")
        require(
            {*each.get("required", [])} == {*each["properties"]}, "'required' must include every key in properties."
        )


class OpenAI(Vendor):
    """Chat completions and the Responses API, for a model that reasons."""

    name = "gpt-6.2-sol"

    @property
    def environ(self):
        return {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.url}/v1"}

    def error(self, refusal):
        return {"error": {"message": refusal.message, "type": "invalid_request_error", "param": None, "code": None}}

    def serve(self, url, headers, request):
        require(headers["Authorization"] == f"Bearer {self.key}", f"Incorrect API key provided: {KEY}", 401)
        require(url.path in ("/v1/chat/completions", "/v1/responses"), "Invalid URL.", 404)
        return self.respond(request) if url.path.endswith("responses") else self.complete(request)

    def check(self, request):
        require(
            "max_tokens" not in request, "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        )
        require(
            "tools" not in request or request.get("reasoning_effort") == "none",
            f"Function tools with reasoning_effort are not supported for {request['model']} in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        )

    def complete(self, request):
        self.check(request)
        shape = request.get("response_format", {})
        if shape.get("json_schema", {}).get("strict"):
            check_strict(shape["json_schema"]["schema"])
        if shape.get("type") == "json_object":
            require("json" in json.dumps(request["messages"]).lower(), "'messages' must contain the word 'json'.")
        tools = [tool["function"]["name"] for tool in request.get("tools", [])]
        said = self.say(request["messages"], request.get("max_completion_tokens") or request.get("max_tokens"), tools)
        message = {"role": "assistant", "content": said.text}
        if said.call:
            function = {"name": said.call[0], "arguments": json.dumps(said.call[1])}
            message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
        ending = "length" if said.is_cut_off else "tool_calls" if said.call else "stop"
        usage = {
            "prompt_tokens": said.read,
            "completion_tokens": said.written,
            "total_tokens": said.read + said.written,
        }
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": request["model"]}
        return head | {"usage": usage, "choices": [{"index": 0, "finish_reason": ending, "message": message}]}

    def respond(self, request):
        require("messages" not in request and "response_format" not in request, "Unsupported parameter.")
        if (shape := request.get("text", {}).get("format", {})).get("strict"):
            check_strict(shape["schema"])
        said = self.say(
            request["input"], request.get("max_output_tokens"), [t["name"] for t in request.get("tools", [])]
        )
        output = [{"type": "reasoning", "id": "rs_1", "summary": []}]
        if said.call:
            call = {"name": said.call[0], "arguments": json.dumps(said.call[1]), "call_id": "call_1"}
            output.append({"type": "function_call", "id": "fc_1", "status": "completed"} | call)
        elif said.text:
            content = [{"type": "output_text", "text": said.text, "annotations": []}]
            output.append(
                {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
            )
        usage = {"input_tokens": said.read, "output_tokens": said.written, "total_tokens": said.read + said.written}
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": request["model"],
            "status": "incomplete" if said.is_cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if said.is_cut_off else None,
            "output": output,
            "usage": usage,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }


class Azure(OpenAI):
    name = "azure_openai:our-deployment"

    @property
    def environ(self):
        return {"AZURE_OPENAI_API_KEY": KEY, "AZURE_OPENAI_ENDPOINT": self.url, "OPENAI_API_VERSION": "2024-10-21"}

    def serve(self, url, headers, request):
        require(headers["api-key"] == self.key, "Access denied due to invalid subscription key.", 401)
        is_ours = url.path == "/openai/deployments/our-deployment/chat/completions"
        require(is_ours and "api-version" in parse_qs(url.query), "Resource not found", 404)
        return self.complete(request)

    def check(self, request):
        require("max_tokens" not in request, "'max_tokens' is not supported with this model.")


class DeepSeek(OpenAI):
    name = "deepseek:deepseek-flash"

    @property
    def environ(self):
        return {"DEEPSEEK_API_KEY": KEY, "DEEPSEEK_API_BASE": f"{self.url}/v1"}

    def check(self, request):
        is_schema = request.get("response_format", {}).get("type") == "json_schema"
        require(not is_schema, "This response_format type is unavailable now")
        thinks = request.get("thinking", {}).get("type") != "disabled"
        is_forced = request.get("tool_choice", "auto") not in ("auto", "none")
        require(not (thinks and is_forced), "Thinking mode does not support this tool_choice")


class Anthropic(Vendor):
    """Its current Sonnet can't be made to call a tool."""

    name = "anthropic:claude-sonnet-5-6"

    @property
    def environ(self):
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url}

    def error(self, refusal):
        kind = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}[refusal.status]
        return {"type": "error", "error": {"type": kind, "message": refusal.message}}

    def serve(self, url, headers, request):
        key = headers["x-api-key"] or headers.get("Authorization", "").removeprefix("Bearer ")
        require(key == self.key, "invalid x-api-key", 401)
        require(url.path == "/v1/messages" and headers["anthropic-version"], "anthropic-version: header is required")
        require("max_tokens" in request, "max_tokens: Field required")
        require(all(each["role"] != "system" for each in request["messages"]), 'Unexpected role "system".')
        require(
            request.get("tool_choice", {}).get("type", "auto") == "auto", "This model can't be forced to use a tool."
        )
        for each in objects_in(request.get("output_config", {}).get("format", {}).get("schema")):
            require(each.get("additionalProperties") is False, "'additionalProperties' must be explicitly set to false")
        tools = [tool["name"] for tool in request.get("tools", [])]
        said = self.say([request.get("system"), request["messages"]], request["max_tokens"], tools)
        block = {"type": "text", "text": said.text}
        if said.call:
            block = {"type": "tool_use", "id": "toolu_1", "name": said.call[0], "input": said.call[1]}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [{"type": "thinking", "thinking": "", "signature": "c2ln"}, block],
            "stop_reason": "max_tokens" if said.is_cut_off else "tool_use" if said.call else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": said.read, "output_tokens": said.written},
        }


class Gemini(Vendor):
    name = "google_genai:gemini-3.8-flash"

    @property
    def environ(self):
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.url}

    def error(self, refusal):
        status = "RESOURCE_EXHAUSTED" if refusal.status == 429 else "INVALID_ARGUMENT"
        return {"error": {"code": refusal.status, "message": refusal.message, "status": status}}

    def throttle(self, seconds):
        body = self.error(Refuse("You exceeded your current quota.", 429))
        body["error"]["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}]
        return 429, body

    def serve(self, url, headers, request):
        require(headers["x-goog-api-key"] == self.key, "API key expired. Please renew the API key.")
        require(url.path == "/v1beta/models/gemini-3.8-flash:generateContent", "The model is not found.", 404)
        tools = [each["name"] for tool in request.get("tools", []) for each in tool["functionDeclarations"]]
        prompt = [request.get("systemInstruction"), request["contents"]]
        said = self.say(prompt, request["generationConfig"].get("maxOutputTokens"), tools)
        part = {"functionCall": {"name": said.call[0], "args": said.call[1]}} if said.call else {"text": said.text}
        thought = min(self.reasoning, said.written)
        usage = {"promptTokenCount": said.read, "candidatesTokenCount": said.written - thought}
        usage |= {"thoughtsTokenCount": thought, "totalTokenCount": said.read + said.written}
        ending = "MAX_TOKENS" if said.is_cut_off else "STOP"
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": ending}],
            "usageMetadata": usage,
        }


class Ollama(Vendor):
    """It has no key and no `tool_choice`, and cuts a prompt that its window can't hold."""

    name = "ollama:qwen3:8b"
    keeps_half = True  # Earlier versions kept a whole window's worth.

    @property
    def environ(self):
        return {"OLLAMA_HOST": self.url}

    def error(self, refusal):
        return {"error": refusal.message}

    def serve(self, url, headers, request):
        require(url.path == "/api/chat" and request["model"] == "qwen3:8b", "model not found", 404)
        options, tools = request.get("options", {}), [tool["function"]["name"] for tool in request.get("tools") or []]
        said, window = self.say(request["messages"], options.get("num_predict"), tools), options.get("num_ctx", 4096)
        message = {"role": "assistant", "content": said.text or ""}
        if said.call:
            message["tool_calls"] = [{"function": {"name": said.call[0], "arguments": said.call[1]}}]
        read = said.read if said.read <= window else window // 2 + 2 if self.keeps_half else window
        done = {"done": True, "done_reason": "length" if said.is_cut_off else "stop"}
        return done | {
            "model": request["model"],
            "message": message,
            "prompt_eval_count": read,
            "eval_count": said.written,
        }


VENDORS = [OpenAI, Azure, Anthropic, Gemini, DeepSeek, Ollama]
