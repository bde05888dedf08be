"""Edits to bytes, JSON and protocol buffers, each spelled out by a script of bytes.

The fuzzer changes the script rather than the file, so every case starts from a whole seed file.
"""

import copy
import math

from google.protobuf.descriptor import FieldDescriptor

INTEGERS = (
    0, 1, -1, 2, -2, 3, 4, 5, 7, 8, 9, 16, 64, 127, 128, 255, 1000, 65535, 10**6, 10**9,
    2**31 - 1, -(2**31), 2**32, 2**40, 2**62, 2**63 - 1, -(2**63),
)  # fmt: skip
FLOATS = (0.0, -1.0, 0.5, 1.0, 1e-30, 1e6, 1e30, math.inf, -math.inf, math.nan)
_JSON_VALUES = (*INTEGERS, *FLOATS, None, True, False, "", "x", "\0", [], {}, [[]], [None], [0])
_MOST_EDITS = 8


class Script:
    def __init__(self, content):
        self.content, self.place = content, 0

    def below(self, limit):
        """0 once the script has run out."""
        start, self.place = self.place, self.place + (limit.bit_length() + 7) // 8
        return int.from_bytes(self.content[start : self.place], "little") % max(limit, 1)

    def pick(self, options):
        options = list(options)
        return options[self.below(len(options))]

    def edits(self):
        """Mostly few, since the first fault that a reader meets hides the others."""
        return range(self.pick([1, 1, 1, 1, 2, 2, 3, _MOST_EDITS]))


def damaged_bytes(content, script):
    content = bytearray(content)
    for _ in script.edits():
        if not content:
            break
        at, kind = script.below(len(content)), script.below(16)
        word = at - at % 4
        if kind < 4:
            content[at] ^= 1 << script.below(8)
        elif kind < 6:
            content[at] = script.below(256)
        elif kind < 10:
            size = script.pick([4, 4, 4, 8])
            content[word : word + size] = (script.pick(INTEGERS) % 256**size).to_bytes(
                size, "little"
            )
        elif kind < 12:
            content[word] = (content[word] + script.pick([1, -1, 4, -4])) % 256
        elif kind == 12:
            other = script.below(len(content))
            piece = content[other : other + 1 + script.below(16)]
            content[at : at + len(piece)] = piece
        elif kind == 13:
            content[at : at + script.below(16)] = bytes(script.below(16))
        elif kind == 14:
            content[at : at + 512] = bytes(len(content[at : at + 512]))
        else:
            del content[at:]
    return bytes(content)


def _json_places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _json_places(node[key])


def damaged_json(document, script):
    root = [copy.deepcopy(document)]
    for _ in script.edits():
        places = list(_json_places(root))
        (parent, key), kind = script.pick(places), script.below(8)
        if kind == 0 and parent is not root:
            del parent[key]
        elif kind == 1 and isinstance(parent, list):
            parent.append(copy.deepcopy(parent[key]))
        elif kind < 4:
            alike = [other[at] for other, at in places if type(other[at]) is type(parent[key])]
            parent[key] = copy.deepcopy(script.pick(alike))
        elif kind < 6 and type(parent[key]) is int:
            parent[key] = script.pick(INTEGERS)
        else:
            parent[key] = copy.deepcopy(script.pick(_JSON_VALUES))
    return root[0]


def _message_places(message):
    """(message, field, index), where the index is None for a field that does not repeat."""
    for field, value in message.ListFields():
        repeats = hasattr(value, "append")
        # The first few elements of a long list stand for the rest.
        count = len(value) if repeats else 1
        for index in range(count if field.message_type else min(count, 8)):
            yield message, field, index if repeats else None
            if field.message_type:
                yield from _message_places(value[index] if repeats else value)


def _other_value(field, old, others, script):
    if field.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
        return script.pick(FLOATS)
    if isinstance(old, bytes):
        return damaged_bytes(old, script)
    if isinstance(old, str):
        return script.pick(["", *others])
    return script.pick([*INTEGERS, *range(26), old + 1, old - 1, -old])


def damaged_message(message, script, more_values):
    """`more_values` has, by a field's name, other text that it may be given."""
    message = copy.deepcopy(message)
    for _ in script.edits():
        places = list(_message_places(message))
        if not places:
            break
        (owner, field, index), removes = script.pick(places), script.below(6) == 0
        held = getattr(owner, field.name)
        if removes and index is not None:
            del held[index]
        elif removes or (field.message_type and index is None):
            owner.ClearField(field.name)
        elif field.message_type or (index is not None and script.below(6) == 0):
            held.append(held[index])
        else:
            texts = [
                getattr(other, each.name) if at is None else getattr(other, each.name)[at]
                for other, each, at in places
                if each.type == FieldDescriptor.TYPE_STRING
            ]
            old = held if index is None else held[index]
            new = _other_value(field, old, more_values.get(field.name, texts), script)
            try:
                setattr(owner, field.name, new) if index is None else held.__setitem__(index, new)
            except ValueError:  # beyond the field's range
                continue
    return message
