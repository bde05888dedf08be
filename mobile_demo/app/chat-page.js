// A conversation with a language model. Its replies are shown as plain text.
import { byId, element, say } from "./elements.js";
import { ModelGate } from "./model-gate.js";

// A model this small tends to repeat itself.
const REPLY_OPTIONS = { maxTokens: 400, repetitionPenalty: 1.1 };
/** By the reply's ending, where the model did not choose it. */
const ENDINGS = {
  cancelled: "Stopped. You can ask something else.",
  max_tokens: "The reply reached its longest length. You can ask it to go on.",
  context_full: "The conversation is full. Tap New chat to go on.",
};
// Within this many pixels of the end, the conversation scrolls along with the reply.
const FOLLOWING_DISTANCE = 48;

const report = (message, tone) => say(byId("chat-status"), message, tone);

function reportEnding({ ending, tokensPerSecond }) {
  if (ending in ENDINGS) report(ENDINGS[ending], "doubtful");
  else report(tokensPerSecond ? `${Math.round(tokensPerSecond)} tokens a second on this device.` : "");
}

function reportFailure({ name, message }) {
  const advice = name === "InputError" ? "Shorten the message, or tap New chat." : "Try again.";
  // What follows a semicolon is the runtime's advice, which is for programmers.
  report(`No reply: ${message.split(";")[0]}. ${advice}`, "bad");
}

export function startChatPage() {
  const gate = new ModelGate("chat", "generator", () => {});
  const [log, draft] = [byId("conversation"), byId("draft")];
  let messages = [];
  let isReplying = false;
  let wasStopped = false;

  function setReplying(value) {
    isReplying = value;
    log.setAttribute("aria-busy", value); // a screen reader waits for the whole reply
    byId("send").textContent = value ? "Stop" : "Send";
    byId("new-chat").hidden = value || !messages.length;
  }

  function write(bubble, piece) {
    if (wasStopped) return; // it was already on its way
    const isFollowing = log.scrollHeight - log.scrollTop - log.clientHeight < FOLLOWING_DISTANCE;
    bubble.append(piece);
    if (isFollowing) log.scrollTop = log.scrollHeight;
  }

  async function ask(content) {
    const [question, answer] = [element("p", "user", content), element("p", "assistant")];
    log.append(question, answer);
    log.scrollTop = log.scrollHeight;
    draft.value = "";
    wasStopped = false;
    setReplying(true);
    report("Writing…");
    const asked = [...messages, { role: "user", content }];
    try {
      const details = { messages: asked, options: REPLY_OPTIONS };
      const outcome = await gate.model.call("chat", details, (piece) => write(answer, piece));
      reportEnding(wasStopped ? { ending: "cancelled" } : outcome);
    } catch (error) {
      if (error.name === "AbortError") reportEnding({ ending: "cancelled" });
      else reportFailure(error);
    }
    if (answer.textContent) {
      messages = [...asked, { role: "assistant", content: answer.textContent }];
    } else {
      question.remove();
      answer.remove();
      draft.value ||= content; // so that it can be changed, or sent again
    }
    setReplying(false);
  }

  function stopReply() {
    wasStopped = true;
    // Until the first piece the worker is busy with the prompt, and would not hear a request.
    if (log.lastChild.textContent) gate.model.call("cancel").catch(() => {});
    else gate.model.stop();
  }

  function send() {
    if (!isReplying && draft.value.trim()) ask(draft.value.trim());
  }

  byId("send").addEventListener("click", () => (isReplying ? stopReply() : send()));
  draft.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) send();
  });
  byId("new-chat").addEventListener("click", () => {
    messages = [];
    log.replaceChildren();
    setReplying(false);
    report("");
    draft.focus();
  });
  return { enter: () => gate.open() };
}
