"""The limits that Slack puts on messages and forms. Each breach raises the error that it gives."""

import json
import re

# Not in Slack's reference, but reported to its maintainers at about 13,200.
LARGEST_BLOCKS = 13_000


class SlackError(Exception):
    pass


def require(condition, error="invalid_blocks"):
    if not condition:
        raise SlackError(error)


def check_message(arguments):
    require(arguments.get("text") or arguments.get("blocks"), "no_text")
    require(len(arguments.get("text", "")) <= 4000, "msg_too_long")
    check_blocks(arguments.get("blocks", []), most=50)
    size = len(json.dumps(arguments.get("blocks", []), ensure_ascii=False))
    require(size <= LARGEST_BLOCKS, "msg_blocks_too_long")


def check_view(view):
    require(view["type"] == "modal", "invalid_arguments")
    require(len(view.get("private_metadata", "")) <= 3000, "invalid_arguments")
    require(len(view.get("callback_id", "")) <= 255, "invalid_arguments")
    for name in view.keys() & {"title", "submit", "close"}:
        check_text(view[name], 24, plain=True)
    has_input = any(block["type"] == "input" for block in view["blocks"])
    require("submit" in view or not has_input, "invalid_arguments")
    check_blocks(view["blocks"], most=100)


def check_text(text, longest, *, plain=False):
    require(text["type"] in (["plain_text"] if plain else ["plain_text", "mrkdwn"]))
    require(1 <= len(text["text"]) <= longest)
    require(("verbatim" if text["type"] == "plain_text" else "emoji") not in text)


def check_blocks(blocks, most):
    require(len(blocks) <= most)
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    require(len(ids) == len(set(ids)) and all(len(one) <= 255 for one in ids))
    for block in blocks:
        require(block["type"] in CHECKS)
        CHECKS[block["type"]](block)


def _section(block):
    require("text" in block or block.get("fields"))
    if "text" in block:
        check_text(block["text"], 3000)
    require(len(block.get("fields", [])) <= 10)
    for field in block.get("fields", []):
        check_text(field, 2000)


def _context(block):
    require(1 <= len(block["elements"]) <= 10)
    for element in block["elements"]:
        check_text(element, 3000)


def _actions(block):
    ids = [button["action_id"] for button in block["elements"]]
    require(1 <= len(ids) == len(set(ids)) <= 25)
    for button in block["elements"]:
        check_text(button["text"], 75, plain=True)
        require(len(button["action_id"]) <= 255 and len(button.get("value", "")) <= 2000)
        require(button.get("style", "primary") in ("primary", "danger"))


def _input(block):
    for name in block.keys() & {"label", "hint"}:
        check_text(block[name], 2000, plain=True)
    require(1 <= block["element"].get("max_length", 1) <= 3000)


CHECKS = {
    "header": lambda block: check_text(block["text"], 150, plain=True),
    "section": _section,
    "context": _context,
    "actions": _actions,
    "input": _input,
}


def texts(value):
    """Each text object in some blocks."""
    if isinstance(value, dict) and value.get("type") in ("plain_text", "mrkdwn"):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)


def live_markup(message):
    """The mentions and links that Slack would make of a message."""
    found = re.findall(r"<[^>]*>", message["text"])
    if message.get("parse") != "none" or message.get("link_names"):
        found += re.findall(r"@\w+", message["text"])
    for text in texts(message["blocks"]):
        found += re.findall(r"<[^>]*>", text["text"])
        if text["type"] == "mrkdwn" and not text.get("verbatim"):
            found += re.findall(r"@\w+|https?://\S+", text["text"])
    return found
