#include "text/chat.h"

namespace edgeflow::text {
namespace {

constexpr const char* kRoleNames[] = {"system", "user", "assistant"};

// The role of a message, or kEdge beyond the last.
Status read_role(Span<ef_message> messages, Index place, Role& role) {
  role = kEdge;
  if (place == messages.size) return {};
  for (const Role known : {kSystem, kUser, kAssistant}) {
    if (std::strcmp(messages[place].role, kRoleNames[known]) == 0) role = known;
  }
  EF_REQUIRE(role != kEdge, R"(a message's role is "system", "user" or "assistant", not "{}")",
             messages[place].role);
  return {};
}

Status check_order(const Chat& chat, Role previous, Role next) {
  if (chat.joints[previous][next].allowed) return {};
  EF_REQUIRE(previous != kEdge, R"(this model's chat cannot begin with the role "{}")",
             kRoleNames[next]);
  EF_REQUIRE(next != kEdge, R"(this model's chat cannot end with the role "{}")",
             kRoleNames[previous]);
  return fail(EF_BAD_INPUT, R"(in this model's chat, the role "{}" cannot follow "{}")",
              kRoleNames[next], kRoleNames[previous]);
}

// -1 where it is not there, or is empty.
Index find_last(Characters text, Characters sought) {
  for (Index at = text.size - sought.size; sought.size && at >= 0; --at) {
    if (starts_with(slice(text, at, text.size), sought)) return at;
  }
  return -1;
}

Characters without_reasoning(const Chat& chat, Characters text) {
  const Index at = find_last(text, chat.reasoning_end);
  if (at < 0) return text;
  return trim_start(slice(text, at + chat.reasoning_end.size, text.size), chat.reasoning_padding);
}

Status check_keywords(const Chat& chat, Role role, Characters text, Heap& heap) {
  for (const Keyword& keyword : chat.keywords) {
    if (keyword.role != role || find_last(text, keyword.text) < 0) continue;
    List<char> spelling(heap);
    for (const Character character : keyword.text) EF_TRY(append_utf8(character, spelling));
    EF_TRY(spelling.append('\0'));
    return fail(EF_BAD_INPUT,
                R"("{}" in a message of the role "{}" is a command to this model's chat template, )"
                "which is not supported",
                spelling.begin(), kRoleNames[role]);
  }
  return {};
}

}  // namespace

Status write_prompt(const Chat& chat, Span<ef_message> messages, List<Character>& content,
                    List<Character>& prompt) {
  EF_REQUIRE(!*chat.refusal, "the model can continue a text, but cannot chat: {}", chat.refusal);
  EF_REQUIRE(messages.size, "a chat needs at least one message");
  Role role = kEdge;
  EF_TRY(read_role(messages, 0, role));
  EF_TRY(check_order(chat, kEdge, role));
  const Joint* before = &chat.joints[kEdge][role];
  prompt.clear();
  EF_TRY(prompt.extend(before->text));
  for (Index i = 0; i < messages.size; ++i) {
    Role next = kEdge;
    EF_TRY(read_role(messages, i + 1, next));
    EF_TRY(check_order(chat, role, next));
    const Joint& after = chat.joints[role][next];

    const ef_text given = messages[i].content;
    content.clear();
    EF_TRY(append_characters({given.data, static_cast<Index>(given.size)}, kInMessage, content));
    Characters text = content.span();
    EF_TRY(check_keywords(chat, role, text, content.heap()));
    if (role == kAssistant) text = without_reasoning(chat, text);
    if (before->trims_next) text = trim_start(text, chat.spaces);
    if (after.trims_previous) text = trim_end(text, chat.spaces);
    EF_REQUIRE(text.size || chat.may_be_empty[role],
               R"(this model's chat takes no empty message with the role "{}")", kRoleNames[role]);
    EF_TRY(prompt.extend(text));
    EF_TRY(prompt.extend(after.text));
    before = &after;
    role = next;
  }
  return {};
}

}  // namespace edgeflow::text
