"""Reduces a chat template to the text that stands between each two roles.

Those joints are read off short conversations, and each is kept only if the joints then give the
template's own text for every trial conversation that they allow. So a default system prompt is part
of the joint from the start to the user, and a system message that is folded into the first turn
needs nothing special. What cannot be held this way is refused when someone chats.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from typing import TypeAlias

from edgeflow_converter.text import characters
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.tables import code_points, table
from edgeflow_converter.text.templates import Message, Template, TemplateFailure

SYSTEM, USER, ASSISTANT = _ROLES = ("system", "user", "assistant")
# Stands before the first message, and after the last.
_EDGE = ""
_Roles: TypeAlias = tuple[str, ...]

# Each is the shortest conversation with some joint. Every chat needs the first one's joints.
_ALTERNATING = (USER, ASSISTANT, USER)
_FURTHER = [
    (SYSTEM, USER),
    (USER, USER),
    (USER, ASSISTANT),
    (USER, ASSISTANT, ASSISTANT, USER),
    (ASSISTANT, USER),
    (SYSTEM, ASSISTANT, USER),
    (SYSTEM,),
    (SYSTEM, SYSTEM, USER),
    (USER, SYSTEM, USER),
    (USER, ASSISTANT, SYSTEM, USER),
]
_TRIALS = [
    *(roles for length in range(1, 5) for roles in product(_ROLES, repeat=length)),
    *((*start, *(USER, ASSISTANT) * turns, USER) for start in [(), (SYSTEM,)] for turns in (2, 5)),
]
_CONTENTS = ["Message {}", ' \n\tTwo  lines,\n\n\r\n"<b>é</b>" & {{{}}}.\u3000\n ']
# Models that reason aloud close their thoughts with this, and their templates drop old thoughts.
_REASONING_END = "</think>"


@dataclass(frozen=True)
class _Joint:
    text: str
    trims_previous: bool
    trims_next: bool


@dataclass(frozen=True)
class ChatFormat:
    joints: Mapping[tuple[str, str], _Joint] = field(default_factory=dict)
    may_be_empty: _Roles = ()
    # What is dropped after _REASONING_END; None where thoughts are kept.
    reasoning_padding: str | None = None
    # Roles, each with a string that the template acts on in that role's messages.
    keywords: tuple[tuple[str, str], ...] = ()

    @property
    def after_reply(self) -> str:
        return self.joints[ASSISTANT, USER].text

    def allows(self, roles: _Roles) -> bool:
        return all(pair in self.joints for pair in pairwise((_EDGE, *roles, _EDGE)))

    def render(self, messages: Sequence[Message]) -> str:
        """As runtime/src/text/chat.cc does."""
        roles = (_EDGE, *(message.role for message in messages), _EDGE)
        joints = [self.joints[pair] for pair in pairwise(roles)]
        text = joints[0].text
        for (role, content), (before, after) in zip(messages, pairwise(joints), strict=True):
            drops_thoughts = role == ASSISTANT and self.reasoning_padding is not None
            if drops_thoughts and _REASONING_END in content:
                content = content.split(_REASONING_END)[-1].lstrip(self.reasoning_padding)
            content = content.lstrip() if before.trims_next else content
            content = content.rstrip() if after.trims_previous else content
            text += content + after.text
        return text


def _read_joints(template: Template, roles: _Roles) -> dict[tuple[str, str], _Joint]:
    """Each message is a marker between two spaces of a kind that no template writes itself."""
    space = "\u2003"
    markers = [f"\ue000{place}\ue001" for place in range(len(roles))]
    rest = template.render(
        [Message(role, space + marker + space) for role, marker in zip(roles, markers, strict=True)]
    )
    between = []
    for marker in markers:
        before, found, rest = rest.partition(marker)
        if not found:
            raise TemplateFailure("it leaves out a message, or changes their order")
        between.append(before)
    return {
        pair: _Joint(text.strip(space), not text.startswith(space), not text.endswith(space))
        for pair, text in zip(pairwise((_EDGE, *roles, _EDGE)), [*between, rest], strict=True)
    }


def _agrees(
    template: Template,
    form: ChatFormat,
    fixed: Mapping[str, str] | None = None,
    trials: Sequence[_Roles] = _TRIALS,
) -> bool:
    """Whether both give one text for every trial. `fixed` has the content of some roles."""
    for roles, content in product(filter(form.allows, trials), _CONTENTS):
        messages = [
            Message(role, (fixed or {}).get(role, content.format(place)))
            for place, role in enumerate(roles)
        ]
        try:
            if template.render(messages) != form.render(messages):
                return False
        except TemplateFailure:
            return False
    return True


def _keywords(template: Template, form: ChatFormat) -> Iterator[tuple[str, str]]:
    trials = [_ALTERNATING, (SYSTEM, *_ALTERNATING)]
    for role, string in product(_ROLES, template.strings):
        if not _agrees(template, form, {role: f"{string}a{string}a{string}"}, trials):
            yield role, string


def _with_reasoning(template: Template, form: ChatFormat) -> ChatFormat:
    thoughts = {ASSISTANT: f"<think>\nHm.\n{_REASONING_END}Ah.{_REASONING_END}\n\n \tSo. "}
    for padding in None, "", "\n", characters.python_spaces():
        candidate = replace(form, reasoning_padding=padding)
        if _agrees(template, candidate, thoughts):
            return candidate
    raise TemplateFailure("it rewrites the assistant's reasoning")


def reduce_template(template: Template) -> ChatFormat:
    form = ChatFormat(_read_joints(template, _ALTERNATING))
    if not _agrees(template, form):
        raise TemplateFailure("the text around a message depends on more than its neighbours")
    form = _with_reasoning(template, form)
    for roles in _FURTHER:
        try:
            wider = replace(form, joints={**_read_joints(template, roles), **form.joints})
        except TemplateFailure:
            continue
        if _agrees(template, wider):
            form = wider
    may_be_empty = tuple(
        role for role in _ROLES if all(_agrees(template, form, {role: x}) for x in ("", " \n"))
    )
    return replace(form, may_be_empty=may_be_empty, keywords=tuple(_keywords(template, form)))


def _joint_table(joint: _Joint | None) -> schema.JointT:
    if joint is None:
        return schema.JointT()
    return table(
        schema.JointT,
        allowed=True,
        text=code_points(joint.text),
        trimsPrevious=joint.trims_previous,
        trimsNext=joint.trims_next,
    )


def chat_table(form: ChatFormat) -> schema.ChatT:
    roles = (*_ROLES, _EDGE)
    return table(
        schema.ChatT,
        joints=[_joint_table(form.joints.get(pair)) for pair in product(roles, roles)],
        spaces=characters.set_of(characters.python_spaces()),
        mayBeEmpty=[role in form.may_be_empty for role in _ROLES],
        reasoningEnd=None if form.reasoning_padding is None else code_points(_REASONING_END),
        reasoningPadding=characters.set_of(form.reasoning_padding or ""),
        keywords=[
            table(schema.KeywordT, role=_ROLES.index(role), text=code_points(string))
            for role, string in form.keywords
        ],
    )
