// Making parts of the page. Text only ever becomes text nodes, whoever wrote it.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function button(className, label, onClick) {
  const made = element("button", className, label);
  made.addEventListener("click", onClick);
  return made;
}

/** The nodes of a message, in which backticks enclose commands, as in the runtime's errors. */
export function withCode(message) {
  return message.split(/`([^`]*)`/).map((part, i) => (i % 2 ? element("code", "", part) : part));
}

/** Puts a message into a status line. `tone` is good, doubtful or bad. */
export function say(line, message, tone = "") {
  line.replaceChildren(element("span", tone, ...withCode(message)));
}

export function onFileChosen(input, use) {
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = ""; // so that the same file can be chosen again
    if (file) use(file);
  });
}

/** Opens a dialog, which has a button for each of `choices`, {label: action}, and one to close it. */
export function openSheet({ title, text, choices = {}, closing = "Cancel" }) {
  const sheet = byId("sheet");
  const choice = (label, action) =>
    button("pill", label, () => {
      sheet.close();
      action?.();
    });
  const close = Object.assign(choice(closing), { autofocus: true });
  const actions = Object.entries(choices).map(([label, action]) => choice(label, action));
  byId("sheet-title").textContent = title;
  byId("sheet-text").textContent = text;
  byId("sheet-choices").replaceChildren(...actions, close);
  sheet.showModal();
}
