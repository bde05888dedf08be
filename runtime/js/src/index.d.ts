/** The typed array that holds each type. A float16 is held as its bits, and a bool as 0 or 1. */
export interface ArrayOf {
  float32: Float32Array;
  float16: Uint16Array;
  float64: Float64Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
}

export type DType = keyof ArrayOf;

/** Row-major elements, which the caller owns. Testing `dtype` narrows `data`. */
export type Tensor = { [T in DType]: { dtype: T; shape: number[]; data: ArrayOf[T] } }[DType];

/**
 * Flat, row-major elements. `shape` may be left out where at most one size is free.
 * Floats are rounded to the port's precision; any other change of a value is an InputError.
 */
export type TensorLike =
  | ArrayLike<number | bigint | boolean>
  | { data: ArrayLike<number | bigint | boolean>; shape?: readonly number[] };

/** An input, output or state. */
export interface Spec {
  readonly name: string;
  readonly dtype: DType;
  /** A free size is its name, or null if it has none. */
  readonly shape: readonly (number | string | null)[];
  /** If not 0, an integer q stands for (q - zeroPoint) * scale. */
  readonly scale: number;
  readonly zeroPoint: number;
}

/** An entry point. */
export interface Signature {
  readonly inputs: readonly Spec[];
  readonly outputs: readonly Spec[];
  readonly states: readonly Spec[];
  /** A row's results do not depend on its batch. */
  readonly independentRows: boolean;
}

export interface LoadOptions {
  /**
   * How many threads share a run, with the calling one: from 1 to 64. A page that is not
   * cross-origin isolated always gets one. By default an isolated page gets up to 4, and Node 1.
   */
  threads?: number;
  /** If this device has no fused multiply-add, emulates it: the same bytes, much more slowly. */
  sameBits?: boolean;
}

/** Runs a model. The garbage collector frees its memory and its workers, if `dispose` has not. */
export class Interpreter {
  private constructor();

  /** Reads and checks a .eflow file. A string is a URL or, in Node, a path. Bytes are copied. */
  static load(
    source: string | URL | Response | Blob | ArrayBuffer | ArrayBufferView,
    // `sources.map(load)` passes each index here.
    options?: LoadOptions | number,
  ): Promise<Interpreter>;

  /** The default signature's. */
  readonly inputs: readonly Spec[];
  readonly outputs: readonly Spec[];
  readonly states: readonly Spec[];
  readonly signatures: Readonly<Record<string, Signature>>;
  readonly metadata: Readonly<Record<string, string>>;
  /** The names of the classes, in order. Empty where the model has none. */
  readonly labels: readonly string[];
  /**
   * Whether multiply-adds are fused or emulated, which gives the bytes that every other device does.
   * If not, the plain SIMD build runs, whose float results differ by rounding.
   */
  readonly sameBits: boolean;
  /** How many threads it got. The number changes no result. */
  readonly threads: number;

  /** Inputs by name; outputs by name. A run that fails leaves the state as it was. */
  run(feeds: Readonly<Record<string, TensorLike>>, signature?: string): Record<string, Tensor>;

  /** Whether this device gives the bytes stored at conversion. A ModelError if none were. */
  selfTest(): boolean;

  /** Gives every state its initial value. */
  resetState(): void;
  /** A copy of every state, by name. */
  getState(): Record<string, Tensor>;
  /** Sets some or all of the states. If one is wrong, none is changed. */
  setState(values: Readonly<Record<string, TensorLike>>): void;
  /** Every state, such as weights trained here, in the form that C and Python read too. */
  saveState(): Uint8Array;
  /** Takes what `saveState` gave for this model. If it is damaged, nothing is changed. */
  restoreState(saved: ArrayBuffer | ArrayBufferView): void;

  /** Ends its workers and lets go of its memory. It cannot be used afterwards. */
  dispose(): void;
}

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
}

/** How a reply is written. What is left out has the value that the model's makers chose. */
export interface ReplyOptions {
  /** By default, until the model stops or the context is full. */
  maxTokens?: number;
  /** 0 always takes the best token. */
  temperature?: number;
  topK?: number;
  topP?: number;
  minP?: number;
  repetitionPenalty?: number;
  /** 0 by default. The same seed gives the same text on every device. */
  seed?: number | bigint;
  /** The reply ends before any of these. */
  stop?: string | readonly string[];
}

/** Pieces of whole characters, which are written as they are asked for. Other tasks run between. */
export interface Reply extends AsyncIterable<string> {
  /** Null until the reply is over. */
  readonly ending:
    "stop_token" | "stop_string" | "max_tokens" | "context_full" | "cancelled" | null;
  readonly promptTokens: number;
  /** Those of the prompt that were in the cache already. */
  readonly reusedTokens: number;
  readonly writtenTokens: number;
}

/** One conversation with a language model. */
export class Generator {
  private constructor();

  /** As `Interpreter.load`. `context` is 4096 by default, or the model's longest if that is less. */
  static load(
    source: string | URL | Response | Blob | ArrayBuffer | ArrayBufferView,
    options?: LoadOptions & { context?: number },
  ): Promise<Generator>;

  /** The most tokens in a conversation. */
  readonly context: number;
  /** As for `Interpreter`. If false, a seed may give other text than on other devices. */
  readonly sameBits: boolean;
  readonly threads: number;

  /** Begins the reply to a whole conversation, and reuses what the cache holds of it. */
  chat(messages: readonly Message[], options?: ReplyOptions): Reply;
  /** Begins to continue a text, with no chat template. */
  generate(text: string, options?: ReplyOptions): Reply;
  /** Ends the reply in progress. So does any call that changes the conversation. */
  cancel(): void;

  encode(text: string): Int32Array;
  decode(tokens: Iterable<number>): string;
  /** Appends tokens to the conversation, and gives the scores of the one that follows. */
  feed(tokens: Iterable<number>): Float32Array;

  /** Forgets the conversation. */
  reset(): void;
  /** The conversation's tokens and cache, which any device can restore. */
  saveState(): Uint8Array;
  /** Takes what `saveState` gave for this model. If it is damaged, nothing is changed. */
  restoreState(saved: ArrayBuffer | ArrayBufferView): void;

  /** Ends its workers and lets go of its memory. It cannot be used afterwards. */
  dispose(): void;
}

/** Rows from the top, such as an ImageData. The length says if they are grey, RGB or RGBA. */
export interface Pixels {
  readonly data: Uint8Array | Uint8ClampedArray;
  readonly width: number;
  readonly height: number;
}

/** What is used of an AudioBuffer. */
export interface Sound {
  readonly length: number;
  readonly numberOfChannels: number;
  readonly sampleRate: number;
  getChannelData(channel: number): Float32Array;
}

export interface Prediction {
  /** Where the class has no name, its number as text. */
  label: string;
  /** The class's number. */
  index: number;
  score: number;
  /** Of a detection, in the image's pixels. */
  box?: { left: number; top: number; right: number; bottom: number };
}

/** A pipeline's answer for one sample. What the model's task does not use is empty. */
export interface Result {
  /** Every class, or each thing that was detected, best first. */
  predictions: Prediction[];
  /** Row-major: an embedding, or the scores in the classes' order. */
  values: Float32Array;
  /** Of `values`. */
  shape: number[];
  /** A transcript. */
  text: string;
  /** Of a text, with the model's special tokens. */
  readTokens: number;
  /** If not 0, the text was too long for the model, and this many tokens were cut from it. */
  droppedTokens: number;
  /** If not 0, a transcript may lack words: the model reached its length limit this many times. */
  unfinishedWindows: number;
}

/** Runs the task that is stored in a model. */
export class Pipeline {
  private constructor();

  /** As `Interpreter.load`. A ModelError if the model has no pipeline. */
  static load(
    source: string | URL | Response | Blob | ArrayBuffer | ArrayBufferView,
    // `sources.map(load)` passes each index here.
    options?: LoadOptions | number,
  ): Promise<Pipeline>;

  /** What it takes, and what it gives. */
  readonly medium: "image" | "text" | "audio";
  readonly answer: "classes" | "detections" | "values" | "transcript";
  /** As for `Interpreter`. */
  readonly labels: readonly string[];
  readonly sameBits: boolean;
  readonly threads: number;

  run(sample: Pixels | string): Result;
  run(texts: readonly string[]): Result[];
  /** `language`, such as "en", says which is spoken. By default that is left to the model. */
  run(sound: Sound, options?: { language?: string }): Result;
  /** Floats go from -1 to 1. The channels of each frame lie side by side, and are averaged. */
  run(
    samples: Float32Array | Float64Array | Int16Array,
    options: { sampleRate: number; channels?: number; language?: string },
  ): Result;

  /** Ends its workers and lets go of its memory. It cannot be used afterwards. */
  dispose(): void;
}

/** A file that is missing, cut, damaged, foreign, or newer than this runtime. */
export class ModelError extends Error {}

/** A name, type, shape or index that the model cannot take. */
export class InputError extends Error {}
