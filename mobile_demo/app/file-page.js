// The last page: what the worker finds out about a file. All that a file says is shown as text.
import { byId, element, onFileChosen, withCode } from "./elements.js";
import { sizeText, timeText } from "./measuring.js";

const LONGEST_TEXT = 80;
const MOST_ROWS = 24;

const shortened = (text) => (text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text);
const card = (title, ...parts) =>
  element("section", "card", element("h2", "", shortened(title)), ...parts);
const tile = (label, value, tone = "") =>
  element("p", "tile", element("span", "", label), element("b", tone, value));
const tiles = (...parts) => element("div", "tiles", ...parts);

/** The items of a JSON list or object, with commas between them. */
function listed(value) {
  if (value === null || typeof value !== "object") return String(value);
  const named = ([name, item]) => `${name}: ${listed(item)}`;
  const items = Array.isArray(value) ? value.map(listed) : Object.entries(value).map(named);
  return items.join(", ") || "none";
}

/** An entry of metadata is text, but often holds JSON. */
function readable(text) {
  try {
    return /^\s*[[{]/.test(text) ? listed(JSON.parse(text)) : text;
  } catch {
    return text;
  }
}

function table(rows) {
  const shown = rows.slice(0, MOST_ROWS);
  if (rows.length > MOST_ROWS) shown.push(["…", `${rows.length - MOST_ROWS} more`]);
  const cells = shown.flatMap(([name, value]) => [
    element("dt", "", shortened(name)),
    element("dd", "", shortened(value)),
  ]);
  return cells.length ? element("dl", "", ...cells) : "";
}

/** By the kind of the worker's message. */
const CARDS = {
  model: (file, { verdict, metadata }) =>
    card(
      file.name,
      tiles(tile("Size", sizeText(file.size)), tile("Self-test", verdict.word, verdict.tone)),
      element("p", "", verdict.reason),
      table(metadata.map(([name, text]) => [name, readable(text)])),
    ),
  signature: (_, { name, ports, latency, failure }) =>
    card(
      name,
      failure
        ? element("p", "doubtful", "It does not run on made-up inputs: ", ...withCode(failure))
        : tiles(tile("Latency, one thread", timeText(latency))),
      table(ports),
    ),
  error: (file, { message }) => card(file.name, element("p", "bad", ...withCode(message))),
};

export function startFilePage() {
  const report = byId("report");
  let worker;

  function examine(file) {
    if (!file) return;
    worker?.terminate();
    const own = (worker = new Worker("file-worker.js", { type: "module" }));
    const waiting = element("p", "credit", "Measuring…");
    report.replaceChildren(waiting);
    const receive = (message) => {
      if (message.kind !== "end") return waiting.before(CARDS[message.kind](file, message));
      waiting.remove();
      own.terminate();
    };
    own.addEventListener("message", ({ data }) => receive(data));
    own.addEventListener("error", () => {
      receive({ kind: "error", message: "The browser could not run the test." });
      receive({ kind: "end" });
    });
    own.postMessage(file);
  }

  onFileChosen(byId("file"), examine);
  const page = byId("test");
  page.addEventListener("dragover", (event) => event.preventDefault());
  page.addEventListener("drop", (event) => {
    event.preventDefault();
    examine(event.dataTransfer.files[0]);
  });
}
