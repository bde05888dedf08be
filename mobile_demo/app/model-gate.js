// Stands in for a page until its model is here: it offers, downloads, keeps, loads and removes it.
import { BackgroundModel } from "./background-model.js";
import { CATALOG } from "./catalog.js";
import { byId, openSheet, say } from "./elements.js";
import { sizeText } from "./measuring.js";
import { discard, download, keep, kept } from "./model-store.js";

const FULL_STORAGE = "Not kept for offline use: the storage is full. Remove a model, or free some space.";
const NO_STORAGE = "Not kept for offline use: this browser gives the page no storage.";

export class ModelGate {
  /** A BackgroundModel, once the page's workspace is shown. */
  model;
  #entry;
  #kind;
  #onRemove;
  #page;
  #file;
  #isKept = false;
  #hasOpened = false;

  /** `id` is the page's, `kind` is for BackgroundModel, and `onRemove` ends the page's work. */
  constructor(id, kind, onRemove) {
    this.#entry = CATALOG[id];
    this.#kind = kind;
    this.#onRemove = onRemove;
    this.#page = byId(id);
    this.#part(".gate").append(byId("gate-controls").content.cloneNode(true));
    this.#page.append(byId("model-footer").content.cloneNode(true));
    this.#part(".remove").addEventListener("click", () => this.#askToRemove());
    this.#part(".keep").addEventListener("click", () => this.#keep());
  }

  /** Loads the model if it was kept. Nothing is downloaded until the visitor asks. */
  async open() {
    if (this.#hasOpened) return;
    this.#hasOpened = true;
    const { name, missing } = this.#entry;
    if (missing) return this.#show(`This page needs ${name}, which is missing. ${missing}`, "doubtful");
    this.#file = await kept(this.#entry);
    if (!this.#file) return this.#offer();
    this.#showKeeping();
    await this.#load();
  }

  #part(selector) {
    return this.#page.querySelector(selector);
  }

  /** Shows the gate, with a button if there is an `action`. */
  #show(message, tone, label, action) {
    say(this.#part(".gate .status"), message, tone);
    Object.assign(this.#part(".gate button"), { hidden: !action, textContent: label, onclick: action });
    this.#part(".gate").hidden = false;
    this.#part(".progress").hidden = this.#part(".workspace").hidden = true;
  }

  #offer(message = `${this.#entry.name} is downloaded once, and then works offline.`) {
    this.#show(message, "", `Download ${sizeText(this.#entry.size)}`, () => this.#download());
  }

  #showProgress(received) {
    const { size } = this.#entry;
    this.#part(".progress").hidden = false;
    this.#part("progress").value = received / size;
    this.#part(".progress span").textContent = `${sizeText(received)} of ${sizeText(size)}`;
  }

  async #download() {
    const request = new AbortController();
    this.#show(`Downloading ${this.#entry.name}…`, "", "Cancel", () => request.abort());
    this.#showProgress(0);
    try {
      this.#file = await download(this.#entry, (bytes) => this.#showProgress(bytes), request.signal);
    } catch (error) {
      if (request.signal.aborted) return this.#offer("The download was cancelled.");
      return this.#show(error.message, "bad", "Try again", () => this.#download());
    }
    this.#show("Storing it…");
    await this.#keep();
    await this.#load();
  }

  /** A model that cannot be kept still runs, until the app is closed. */
  async #keep() {
    try {
      await keep(this.#entry, this.#file);
      this.#showKeeping();
    } catch (error) {
      this.#showKeeping(error.name === "QuotaExceededError" ? FULL_STORAGE : NO_STORAGE);
    }
  }

  #showKeeping(problem) {
    const { name, size } = this.#entry;
    this.#isKept = !problem;
    const message = problem ?? `${name} · ${sizeText(size)} · kept offline`;
    say(this.#part("footer .status"), message, problem && "doubtful");
    this.#part("footer").hidden = false;
    this.#part(".keep").hidden = this.#isKept;
    this.#part(".remove").hidden = !this.#isKept;
  }

  async #load() {
    this.#show(`Starting ${this.#entry.name}…`);
    this.model = new BackgroundModel(this.#file, this.#kind);
    try {
      await this.model.load();
      this.#part(".gate").hidden = true;
      this.#part(".workspace").hidden = false;
    } catch (error) {
      if (error.name === "AbortError") return; // it was removed meanwhile
      const message = `It could not start: ${error.message}.`;
      if (error.name !== "ModelError") return this.#show(message, "bad", "Try again", () => this.#load());
      await this.#remove();
      this.#show(message, "bad", "Download again", () => this.#download());
    }
  }

  #askToRemove() {
    const { name, size } = this.#entry;
    openSheet({
      title: `Remove ${name}?`,
      text: `This frees ${sizeText(size)}. The page then needs a connection to download it again.`,
      choices: { "Remove it": () => this.#remove() },
    });
  }

  async #remove() {
    try {
      if (this.#isKept) await discard(this.#entry);
    } catch (error) {
      return say(this.#part("footer .status"), `It could not be removed: ${error.message}`, "bad");
    }
    this.#onRemove();
    this.model?.stop();
    this.#file = this.model = undefined;
    this.#part("footer").hidden = true;
    this.#offer(`${this.#entry.name} was removed from this device.`);
  }
}
