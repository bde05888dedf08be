// From messages to the text of a prompt.
#pragma once

#include "text/tables.h"

namespace edgeflow::text {

// The messages' own characters get the flag kInMessage. `content` is room to work in.
Status write_prompt(const Chat& chat, Span<ef_message> messages, List<Character>& content,
                    List<Character>& prompt);

}  // namespace edgeflow::text
