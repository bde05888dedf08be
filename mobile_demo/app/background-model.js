// A model that runs in model-worker.js, so that the page stays responsive.

const stopped = () => new DOMException("The model was stopped.", "AbortError");

export class BackgroundModel {
  #file;
  #kind;
  #worker;
  #loading;
  /** The calls that await their answer, by id. */
  #calls = new Map();
  #lastId = 0;

  /** `file` is a Blob, and `kind` is "pipeline" or "generator". */
  constructor(file, kind) {
    this.#file = file;
    this.#kind = kind;
  }

  load() {
    if (this.#worker) return this.#loading;
    const worker = (this.#worker = new Worker("model-worker.js", { type: "module" }));
    const fail = (error) => this.#worker === worker && this.#end(error);
    worker.addEventListener("message", ({ data }) => this.#receive(data));
    worker.addEventListener("error", () => fail(new Error("the browser could not run its worker")));
    this.#loading = this.#send("load", { file: this.#file, kind: this.#kind });
    this.#loading.catch(fail);
    return this.#loading;
  }

  /** Makes one of the calls of model-worker.js. */
  async call(name, details, onPiece) {
    await this.load();
    if (!this.#worker) throw stopped();
    return this.#send(name, details, onPiece);
  }

  /** Frees the memory, and rejects calls in progress with an AbortError. The next call reloads. */
  stop() {
    this.#end(stopped());
  }

  #end(error) {
    this.#worker?.terminate();
    this.#worker = undefined;
    for (const { reject } of this.#calls.values()) reject(error);
    this.#calls.clear();
  }

  #send(name, details, onPiece) {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#worker.postMessage({ id, name, details });
      this.#calls.set(id, { resolve, reject, onPiece });
    });
  }

  #receive({ id, piece, result, error }) {
    const call = this.#calls.get(id);
    if (!call) return;
    if (piece !== undefined) return call.onPiece(piece);
    this.#calls.delete(id);
    if (error) call.reject(Object.assign(new Error(error.message), { name: error.name }));
    else call.resolve(result);
  }
}
